"""Draw images of the sky side by side."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.colors import CenteredNorm, PowerNorm
from matplotlib.figure import Figure

from scoreimg.products.report import Section
from scoreimg.sky import ARCSEC, MAS, UAS, Sky


@dataclass(frozen=True)
class Panel:
    title: str
    image: np.ndarray
    unit: str
    peak: float | None = None
    """The top of the colour scale, for panels that share one."""
    signed: bool = False


def angle_unit(sky: Sky) -> tuple[str, float]:
    """The name, and size in radians, of a unit that suits the field."""
    units = (("arcsec", ARCSEC), ("mas", MAS))
    return next((unit for unit in units if sky.field_rad > unit[1]), ("µas", UAS))


def brightness_unit(sky: Sky, peak_jy: float) -> tuple[str, float]:
    """The name of a unit that suits the field and its peak, and how many are 1 Jy/pixel."""
    angle, size = ("arcsec", ARCSEC) if sky.field_rad > 30 * MAS else ("mas", MAS)
    scale = (size / sky.pixel_rad) ** 2
    prefixes = (("", 1.0), ("m", 1e3))
    prefix, times = next((x for x in prefixes if peak_jy * scale * x[1] > 0.3), ("µ", 1e6))
    return f"{prefix}Jy/{angle}²", scale * times


def sky_panels(images: Mapping[str, np.ndarray], sky: Sky, suffix: str = "") -> list[Panel]:
    """Of images in Jy/pixel, by their titles, on one scale."""
    values = np.nan_to_num([*images.values()])
    unit, scale = brightness_unit(sky, peak := float(np.abs(values).max()))
    signed = bool(-values.min() > 0.2 * peak)
    return [
        Panel(x, scale * each, unit + suffix, scale * peak, signed) for x, each in images.items()
    ]


def draw_panels(panels: Sequence[Panel], sky: Sky, columns: int = 4) -> Figure:
    """East is left and North up. Brightness has a square-root stretch."""
    columns = min(columns, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(4.3 * columns, 3.3 * rows))

    def place(index: int, start: float, width: float) -> tuple[float, float, float, float]:
        """In shares of a panel's cell. A layout engine would take as long as the drawing."""
        row, column = divmod(index, columns)
        return (column + start) / columns, (rows - row - 0.85) / rows, width / columns, 0.75 / rows

    name, unit = angle_unit(sky)
    left, right, bottom, top = (edge / unit for edge in sky.extent_rad)
    for index, panel in enumerate(panels):
        axes = figure.add_axes(place(index, 0.16, 0.576), title=panel.title)
        peak = panel.peak or float(np.abs(np.nan_to_num(panel.image)).max())
        drawn = axes.imshow(
            panel.image,
            origin="lower",
            extent=(left, right, bottom, top),
            cmap="RdBu_r" if panel.signed else "inferno",
            norm=CenteredNorm(0, peak) if panel.signed else PowerNorm(0.5, 0, peak),
        )
        axes.set_xlabel(f"East ({name})")
        if index % columns == 0:
            axes.set_ylabel(f"North ({name})")
        figure.colorbar(drawn, figure.add_axes(place(index, 0.755, 0.025)), label=panel.unit)
    return figure


def mode_sections(samples: np.ndarray, modes: int, sky: Sky) -> list[Section]:
    """Of samples that take several modes in turn."""
    if modes == 1:
        return []
    means = {f"Image {n + 1}": samples[n::modes].mean(0) for n in range(min(modes, len(samples)))}
    caption = "The starts found these, and the data cannot choose. Each has as many samples."
    return [Section("Images that fit alike", caption, draw_panels(sky_panels(means, sky), sky))]
