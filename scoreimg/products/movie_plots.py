"""Line plots of a movie: ring parameters, light curves, spectra and residuals."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from scoreimg.analysis.movie import MovieAnalysis
from scoreimg.products.panels import angle_unit, draw_panels, sky_panels
from scoreimg.vlbi.scans import DAY_S, columns

_RING_LABELS = ("Diameter d (µas)", "Width w (µas)", "Angle η (°)", "Asymmetry A", "Contrast f_C")


def ring_parameters(movie: MovieAnalysis) -> Figure:
    found = [(night.mjd, night.ring.estimates()) for night in movie.nights if night.ring]
    days, label = _days(movie, np.array([mjd for mjd, _ in found]))
    table = np.array([list(estimates.values()) for _, estimates in found])
    figure, panels = _row(len(_RING_LABELS))
    for axes, title, values in zip(panels, _RING_LABELS, table.transpose(1, 2, 0), strict=True):
        axes.errorbar(days, values[1], values[2], fmt="o", capsize=3)
        axes.plot(days, values[0], "x")
        axes.set(title=title, xlabel=label)
    return figure


def light_curves(movie: MovieAnalysis) -> Figure:
    figure = draw_panels(sky_panels({"Regions": movie.mean.mean(0)}, movie.sky), movie.sky)
    figure.set_size_inches(13, 5)
    chart, unit = figure.axes[0], angle_unit(movie.sky)[1]
    grid = figure.add_gridspec(2, 4, width_ratios=[1.7, 1, 1, 1])
    chart.set_subplotspec(grid[:, 0])
    days, label = _days(movie, movie.mjd)
    for index, region in enumerate(movie.features):
        east, north, radius = (
            np.array([region.east_rad, region.north_rad, region.radius_rad]) / unit
        )
        chart.add_patch(Circle((east, north), radius, fill=False, color="c"))
        chart.text(east, north + 1.1 * radius, str(index + 1), color="c", ha="center")
        axes = figure.add_subplot(grid[index // 3, 1 + index % 3])
        curves = 1e3 * movie.light_curve(region)
        axes.plot(days, curves.T, color="C0", alpha=0.25, linewidth=0.7)
        axes.plot(days, curves.mean(0), "k-|", markevery=np.unique(movie.layout.frame).tolist())
        axes.set(title=f"Region {index + 1}", xlabel=label, ylabel="mJy")
    return figure


def spectra(movie: MovieAnalysis) -> Figure:
    figure, (space, time) = _row(2, width=5)
    name, unit = angle_unit(movie.sky)
    for axes, spectrum, scale, label in (
        (space, movie.posterior.space_spectrum, unit, f"Cycles per {name}"),
        (time, movie.posterior.time_spectrum, DAY_S, "Cycles per day"),
    ):
        low, middle, high = np.percentile(spectrum.amplitude, [16, 50, 84], axis=0)
        axes.fill_between(spectrum.wavenumber * scale, low, high, alpha=0.3)
        axes.loglog(spectrum.wavenumber * scale, middle)
        axes.set(xlabel=label, ylabel="Amplitude")
        axes.tick_params("x", which="minor", labelbottom=False)
    space.axvline(unit / movie.layout.resolution_rad, color="k", ls=":", label="Longest baseline")
    space.legend()
    return figure


def residuals(movie: MovieAnalysis) -> Figure:
    closures, posterior = movie.closures, movie.posterior
    figure, (by_length, by_time, histogram) = _row(3, width=4.4)
    days, label = _days(movie, columns(closures.vis)[0])
    edges = np.linspace(-5, 5, 41)
    for name, kind, values in (
        ("Log closure amplitude", closures.amplitude, posterior.amplitude_residuals),
        ("Closure phase", closures.phase, posterior.phase_residuals),
    ):
        if len(kind):
            by_length.plot(closures.vis.baseline[kind.row] / 1e9, values[0], ".", ms=3, label=name)
            by_time.plot(days[kind.row], values[0], ".", ms=3)
            histogram.hist(
                values.ravel().clip(-5, 5), edges.tolist(), density=True, histtype="step"
            )
    histogram.plot(edges, np.exp(-(edges**2) / 2) / math.sqrt(2 * math.pi), "k:")
    by_length.set(xlabel="Weakest baseline of the closure (Gλ)", ylabel="Residual (σ)")
    by_length.legend()
    by_time.set(xlabel=label)
    histogram.set(xlabel="Residual (σ)")
    return figure


def _row(count: int, width: float = 2.8) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width * count, 3.2), layout="constrained")
    return figure, list(figure.subplots(1, count))


def _days(movie: MovieAnalysis, mjd: np.ndarray) -> tuple[np.ndarray, str]:
    first = math.floor(movie.mjd[0])
    return mjd - first, f"MJD − {first}"
