"""The figure for a paper: the posterior mean and its error, with all that a referee asks for."""

import io
import math
from typing import NamedTuple

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.colors import AsinhNorm
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from scoreimg.analysis.flux import kelvin_a_jansky
from scoreimg.analysis.resolution import Beam, effective_resolution
from scoreimg.errors import ScoreimgError
from scoreimg.products.panels import angle_unit, brightness_unit
from scoreimg.sky import Sky, shown_angle

CAPTION = (
    "The posterior mean and its standard deviation. Contours are at 3, 10 and 30σ in the naturally "
    "weighted beam, the open ellipse. The filled circle is the resolution that the samples reach."
)
_CONTOURS = (3, 10, 30)
_MOST_BLURRED = 32  # samples
_EDGED = [patheffects.withStroke(linewidth=1.8, foreground="black")]


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png")
        return png.getvalue()


class View(NamedTuple):
    samples: np.ndarray
    """(sample, y, x), in Jy/pixel times any `suffix`."""
    sky: Sky
    frequency_hz: float | None
    title: str
    beam: Beam | None = None
    noise_jy: np.ndarray | float = 0.0
    """In the beam. No contour claims a smaller error."""
    suffix: str = ""


def journal_figure(view: View, unit: str = "jansky") -> Picture:
    """Two columns wide. The colour scales span all the values."""
    sky, samples = view.sky, view.samples
    name, scale = brightness_unit(sky, float(np.abs(samples[0]).max()))
    if unit == "kelvin" and view.frequency_hz:
        name, scale = "K", kelvin_a_jansky(view.frequency_hz) / sky.pixel_rad**2
        if scale * samples[0].max() > 1e7:
            name, scale = "10⁹ K", scale / 1e9
    elif unit != "jansky":
        raise ScoreimgError("the unit must be jansky or, for data with a frequency, kelvin")
    mean = samples.mean(0, dtype=float)
    error = np.sqrt(sum((each - mean) ** 2 for each in samples) / (len(samples) - 1))
    figure, (angle, size) = Picture(figsize=(7.2, 3.9), dpi=150), angle_unit(sky)
    left, right, bottom, top = extent = [edge / size for edge in sky.extent_rad]
    panels = {"Mean": (mean, "inferno", 0.095), "Standard deviation": (error, "cividis", 0.565)}
    for title, (image, colours, start) in panels.items():
        axes = figure.add_axes((start, 0.115, 0.395, 0.73), xlabel=f"East ({angle})")
        low, high = scale * min(image.min(), 0), scale * max(image.max(), 1e-30)
        drawn = axes.imshow(
            scale * image,
            colours,
            norm := AsinhNorm((high - low) / 8, low, high),
            interpolation="none",
            origin="lower",
            extent=(left, right, bottom, top),
        )
        bar = figure.add_axes((start, 0.855, 0.395, 0.025))
        ticks = [float(f"{x:.1g}") for x in norm.inverse(np.array([0.3, 0.6, 0.87]))]
        figure.colorbar(drawn, bar, location="top", ticks=[0, *ticks], format="%g")
        bar.set_xlabel(f"{title} ({name}{view.suffix})")
        bar.minorticks_off()
    axes, some = figure.axes[0], np.asarray(samples[:_MOST_BLURRED], float)
    axes.set_ylabel(f"North ({angle})")
    _label(axes, view.title, 0.04, 0.92, "left")
    _scale_bar(axes, sky)
    fine = effective_resolution(some) * sky.pixel_rad / size
    wide, corner = fine, np.array([left, bottom])
    if beam := view.beam:
        blurred = beam.blur(some)
        sigmas = blurred.mean(0) / np.maximum(blurred.std(0, ddof=1), view.noise_jy)
        if levels := [level for level in _CONTOURS if level < sigmas.max()]:
            axes.contour(
                sigmas, levels, colors="white", linewidths=0.35, origin="lower", extent=extent
            )
        wide, narrow = (x * sky.pixel_rad / size for x in (beam.major, beam.minor))
    corner += np.array([-1, 1]) * (0.04 * (top - bottom) + max(wide, fine) / 2)
    if beam:
        axes.add_patch(
            Ellipse(
                (corner[0], corner[1]), narrow, wide, angle=-beam.angle_deg, ec="white", fc="none"
            )
        )
    axes.add_patch(Ellipse((corner[0], corner[1]), fine, fine, fc="white"))
    return figure


def outline(figure: Figure, sky: Sky, weights: np.ndarray, name: str) -> None:
    """Draw a region on the mean, with its name above it."""
    axes, size = figure.axes[0], angle_unit(sky)[1]
    east, north, half = sky.east_rad / size, sky.north_rad / size, weights.max() / 2
    if weights.min() < half:
        axes.contour(east, north, weights, [half], colors="cyan", linewidths=0.7)
    rows, columns = np.nonzero(weights > half)
    x, y = (columns.mean() + 0.5) / sky.size, min((rows.max() + 1) / sky.size + 0.01, 0.94)
    _label(axes, name, x, y, "center", "cyan")


def _scale_bar(axes: Axes, sky: Sky) -> None:
    unit = angle_unit(sky)[1]
    decade = unit * 10 ** math.floor(math.log10(sky.field_rad / 4 / unit))
    length = max(x * decade for x in (1, 2, 5) if x * decade <= sky.field_rad / 3.99)
    start = 0.95 - length / sky.field_rad
    axes.plot([start, 0.95], [0.05] * 2, "white", transform=axes.transAxes, path_effects=_EDGED)
    _label(axes, shown_angle(length), (start + 0.95) / 2, 0.07, "center")


def _label(axes: Axes, text: str, x: float, y: float, side: str, colour: str = "white") -> None:
    style = {"color": colour, "ha": side, "size": 8, "parse_math": False, "path_effects": _EDGED}
    axes.text(x, y, text, style, transform=axes.transAxes)
