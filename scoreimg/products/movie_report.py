"""The pictures of a movie's report."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from astropy.time import Time
from matplotlib.animation import PillowWriter

from scoreimg.analysis.movie import MovieAnalysis
from scoreimg.products import movie_plots
from scoreimg.products.panels import Panel, brightness_unit, draw_panels, mode_sections, sky_panels
from scoreimg.products.report import Section

ANIMATION = "movie.gif"
_MOST_SHOWN, _MOST_ANIMATED = 8, 120


def movie_sections(movie: MovieAnalysis, folder: Path) -> list[Section]:
    """Write the animation into `folder`, and draw everything else."""
    shown, sky = _frames_to_show(movie), movie.sky
    dates = Time(movie.mjd, format="mjd").to_value("iso", "date_hm")
    _animate(folder / ANIMATION, movie, dates)
    examples = {f"Sample {n}": x for n, x in enumerate(movie.samples[:4, shown[0]], 1)}
    sections = [
        Section(
            "The movie",
            "The posterior mean. Frames without data follow from the correlation in time.",
            folder / ANIMATION,
        ),
        Section(
            "Frames",
            "The posterior mean at times with data (UTC), on a square-root scale.",
            draw_panels(sky_panels({dates[n]: movie.mean[n] for n in shown}, sky), sky),
        ),
        Section(
            "Uncertainty",
            "The standard deviation of the aligned samples, at the same times.",
            draw_panels(sky_panels({dates[n]: movie.std[n] for n in shown}, sky), sky),
        ),
        Section(
            "Samples",
            f"Single posterior samples at {dates[shown[0]]}. Trust what they share.",
            draw_panels(sky_panels(examples, sky), sky),
        ),
    ]
    sections += mode_sections(movie.steady, movie.modes, sky)
    if len(shown) > 1:
        sections.append(_differences(movie, shown, dates))
    if any(night.ring for night in movie.nights):
        caption = "Mean and standard deviation over samples; crosses mark the mean image's values."
        sections.append(Section("The ring", caption, movie_plots.ring_parameters(movie)))
    return [
        *sections,
        Section(
            "Light curves",
            "The flux around the brightest spots, for each sample and on average, with the total "
            "held constant. Ticks mark frames with data.",
            movie_plots.light_curves(movie),
        ),
        Section(
            "Spectra",
            "The learned amplitude spectra of the log brightness, with 68% bands. That in time is "
            "relative to the unchanging part.",
            movie_plots.spectra(movie),
        ),
        Section(
            "Closure residuals",
            "Whitened residuals of one sample, and the histogram of all samples beside a unit "
            f"Gaussian. χ² per closure is {movie.chi2:.2f}.",
            movie_plots.residuals(movie),
        ),
    ]


def _spread_evenly(items: np.ndarray, most: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)]


def _frames_to_show(movie: MovieAnalysis) -> np.ndarray:
    """The middle of each night, or four moments of the only one."""
    if len(movie.nights) == 1:
        return _spread_evenly(movie.nights[0].frames, 4)
    middles = [n.frames[np.abs(movie.mjd[n.frames] - n.mjd).argmin()] for n in movie.nights]
    return _spread_evenly(np.unique(middles), _MOST_SHOWN)


def _differences(movie: MovieAnalysis, shown: np.ndarray, dates: np.ndarray) -> Section:
    changes, scores = [], []
    unit, scale = brightness_unit(movie.sky, movie.mean.max())
    for before, after in pairwise(shown):
        change = scale * (movie.samples[:, after] - movie.samples[:, before])
        title, score = f"{dates[before][5:]} to {dates[after][5:]}", change.mean(0) / change.std(0)
        changes.append(Panel(title, change.mean(0), unit, signed=True))
        scores.append(Panel(title, score, "σ", peak=5, signed=True))
    return Section(
        "Changes",
        "The difference between those frames, then the same over its standard deviation.",
        draw_panels(changes + scores, movie.sky, min(len(changes), 4)),
    )


def _animate(path: Path, movie: MovieAnalysis, dates: np.ndarray) -> None:
    unit, scale = brightness_unit(movie.sky, movie.mean.max())
    mean = scale * movie.mean
    figure = draw_panels([Panel(dates[0], mean[0], unit, float(mean.max()))], movie.sky)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    axes, writer = figure.axes[0], PillowWriter(fps=6)
    with writer.saving(figure, path, dpi=120):
        for frame in _spread_evenly(np.arange(len(mean)), _MOST_ANIMATED):
            axes.images[0].set_data(mean[frame])
            axes.title.set_text(dates[frame])
            writer.grab_frame()
