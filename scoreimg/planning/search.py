"""Search a wide field for peaks, with matched filters for round sources of every size."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from scoreimg.instrument.source import Source
from scoreimg.parabola import vertex
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import ROUGH, back_project

_SMALLEST, _QUICK, _THOROUGH = 16, 768, 2560  # pixels on a side
_BLUR_PIXELS = 0.7
_FEWEST_ROWS = 20
_OUTSKIRTS = 0.15  # by which the threshold is higher there
_MOST_PEAKS, _AROUND = 20, 48


class Box(NamedTuple):
    """A square on the sky, in radians."""

    centre: tuple[float, float]
    half_width: float


class Peak(NamedTuple):
    source: Source
    """Its `sigmas` are by the weights."""
    floor: float
    """The `sigmas` below which it may be noise, a sidelobe, or the work of calibration errors."""


class Search(NamedTuple):
    peaks: list[Peak]
    """Outside the known boxes, from the strongest down. Several may be of one source."""
    extreme: Peak
    """The peak or hole outside them that most exceeds what noise of the weights' size gives."""
    inside: float
    """The highest peak or hole within them, in `sigmas`."""
    stands_out: bool
    """Whether anything within them does, from the rest."""


def search(
    vis: Visibilities, pixel_rad: float, area: Box, known: Sequence[Box] = (), quick: bool = False
) -> Search:
    """Each filter is twice as wide as the last, from a point's on pixels of `pixel_rad`.

    The narrowest cover only the middle of a large area: less of it, if the search is `quick`.
    """
    vis, baseline = vis.centred_on(vis.target.moved(*area.centre)), vis.baseline
    found, variance = [Search([], Peak(Source(area.centre, 0), 1), 0.0, False)], 0.0
    quietest, half = math.inf, area.half_width / 2
    while (size := 2 * math.ceil(area.half_width / pixel_rad)) >= _SMALLEST:
        envelope = np.exp(-2 * np.pi**2 * variance * baseline**2)
        if len(rows := np.flatnonzero(envelope > 0.02)) < _FEWEST_ROWS:
            break
        sky, weight = (
            Sky(min(size, _QUICK if quick else _THOROUGH), pixel_rad),
            vis.weight[rows] * envelope[rows],
        )
        noise_jy = (weight @ envelope[rows]) ** -0.5
        image = back_project(
            noise_jy * weight * vis.vis[rows], sky, vis.u[rows], vis.v[rows], ROUGH
        )
        quietest = min(quietest, _rms(image))
        unit = Source(area.centre, noise_jy, variance)
        found.append(_searched(image, sky, unit, known, quietest))
        quick |= 3 * sky.size > size
        pixel_rad *= 2
        variance = (_BLUR_PIXELS * pixel_rad) ** 2
    # Most of the area lies in its outskirts, where a primary beam lets few sources through.
    peaks = [
        Peak(source, floor * (1 + _OUTSKIRTS * (math.dist(source.place, area.centre) > half)))
        for each in found
        for source, floor in each.peaks
    ]
    return Search(
        sorted(peaks, key=lambda peak: -peak.source.sigmas),
        max((each.extreme for each in found), key=lambda x: abs(x.source.sigmas) / x.floor),
        max(each.inside for each in found),
        any(each.stands_out for each in found),
    )


def _searched(
    image: np.ndarray, sky: Sky, unit: Source, known: Sequence[Box], noise: float
) -> Search:
    """`image` and its true `noise` are in σ. `unit` is the source that gives 1σ at its centre."""
    # Noise exceeds this somewhere in one image of 500.
    chance = math.sqrt(2 * math.log(150 * image.size))
    free, inner = image.copy(), 0.0
    for centre, half_width in known:
        middle = sky.pixel_at(*np.subtract(centre, unit.place))
        half = half_width / sky.pixel_rad + 1
        box = tuple(slice(max(0, round(x - half)), max(0, round(x + half) + 1)) for x in middle)
        inner, free[box] = max(inner, float(np.abs(image[box]).max(initial=0))), 0
    rms = _rms(free) or _rms(image)
    low, high = (
        np.unravel_index(free.argmin(), free.shape),
        np.unravel_index(free.argmax(), free.shape),
    )
    hole, top = -float(free[low]), float(free[high])
    # Calibration errors make false peaks about as high as the false holes are deep.
    false = min(1.5 * hole, 3 * hole - 2 * (chance - 0.5) * noise)
    # What is left in a known box may have sidelobes nearly as high as itself.
    floor = max(chance * rms, false, 1.2 * inner)

    def source_at(pixel: ArrayLike, sigmas: float) -> Source:
        row, column = (np.asarray(pixel) - sky.size // 2) * sky.pixel_rad
        place = unit.place[0] - float(column), unit.place[1] + float(row)
        return Source(place, sigmas * unit.flux_jy, unit.variance, sigmas=sigmas)

    peaks = []
    if top > 0.7 * floor:
        high_enough = free > max(0.7 * floor, 0.4 * top)
        tops = np.argwhere((high_enough & (image == ndimage.maximum_filter(image, 3)))[1:-1, 1:-1])
        for row, column in sorted(tops + 1, key=lambda x: -image[*x])[:_MOST_PEAKS]:
            lines = np.array(
                [image[row - 1 : row + 2, column], image[row, column - 1 : column + 2]]
            )
            steps = vertex(*lines.T)
            sigmas = float(image[row, column] + steps @ (lines[:, 2] - lines[:, 0]) / 4)
            around = free[tuple(slice(max(0, x - _AROUND), x + _AROUND) for x in (row, column))]
            # Sidelobes come in crowds. The rms of so few pixels errs by some per cent.
            own = max(floor, 0.95 * chance * _rms(around))
            if sigmas > 0.9 * own:
                peaks.append(Peak(source_at(np.add(steps, (row, column)), sigmas), own))
    extreme = source_at(high, top) if top > hole else source_at(low, -hole)
    return Search(peaks, Peak(extreme, chance), inner, inner > chance * rms)


def _rms(image: np.ndarray) -> float:
    """Robust, and of the pixels that are not blanked."""
    step = 1 + len(image) // 300
    some = np.abs(image[::step, ::step])
    return 1.4826 * float(np.median(some[some > 0])) if some.any() else 0.0
