"""The movie's pixels, frames and bands, as the data suggest them."""

import math
from dataclasses import dataclass

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.sky import UAS, Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.vlbi.scans import DAY_S, columns

_SPACINGS_MIN = (1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 360, 720, 1440)
_MOST_FRAMES = 32
_FRINGES = (6, 24)
"""The narrowest and widest default field, in fringes of the longest baseline."""


@dataclass(frozen=True, eq=False)
class Layout:
    sky: Sky
    resolution_rad: float
    """The fringe spacing of the longest baseline."""
    mjd: np.ndarray
    """The time of each frame."""
    frequency_hz: np.ndarray
    """The frequency of each band."""
    frame: np.ndarray
    """The frame of each visibility."""
    band: np.ndarray
    """The band of each visibility."""

    @property
    def fringes(self) -> float:
        """Across the field."""
        return self.sky.field_rad / self.resolution_rad

    @property
    def blur(self) -> float:
        """In pixels. Samples are aligned by what the data resolve, not by their speckle."""
        return 0.15 * self.resolution_rad / self.sky.pixel_rad

    def any_size_for(self, pixels_per_fringe: float) -> int:
        """The size of a grid on the same field."""
        return _round_up(pixels_per_fringe * self.fringes)

    def size_for(self, pixels_per_fringe: float) -> int:
        """Likewise, but never finer than the movie's."""
        return min(self.any_size_for(pixels_per_fringe), self.sky.size)


def choose_frame_s(vis: Visibilities) -> float:
    """The shortest round spacing that spans the observation in about thirty frames."""
    least_min = np.ptp(columns(vis)[0]) * 1440 / (_MOST_FRAMES - 1)
    days = 1440 * math.ceil(least_min / 1440)
    return 60.0 * next((each for each in _SPACINGS_MIN if each >= least_min), days)


def choose_sky(
    vis: Visibilities, pixel_rad: float | None, size: int | None, widening: float = 1.0
) -> Sky:
    """The field is one fringe of the shortest baseline: the array is blind to anything larger."""
    fringe_rad = 1 / vis.baseline.max()
    fringes = widening * float(np.clip(vis.baseline.max() / max(vis.baseline.min(), 1), *_FRINGES))
    field_rad = fringes * fringe_rad
    if size is None and pixel_rad is not None:
        size = _round_up(field_rad / pixel_rad)
    size = size or max(64, _round_up(4 * fringes))
    pixel_rad = pixel_rad or field_rad / size
    if pixel_rad > fringe_rad / 2:
        raise ScoreimgError(
            f"pixels of {pixel_rad / UAS:.3g} µas cannot hold the finest fringe; choose a --pixel "
            f"under {fringe_rad / 2 / UAS:.3g}uas, or a larger --size"
        )
    if size * pixel_rad < 2 * fringe_rad:
        raise ScoreimgError(
            f"a field of {size * pixel_rad / UAS:.3g} µas is under twice the resolution of "
            f"{fringe_rad / UAS:.3g} µas; choose a larger --size or --pixel"
        )
    return Sky(size, float(pixel_rad), vis.target.ra_deg, vis.target.dec_deg)


def lay_out(vis: Visibilities, sky: Sky, frame_s: float, band: np.ndarray) -> Layout:
    time_mjd, frequency_hz, _ = columns(vis)
    frame = np.rint((time_mjd - time_mjd.min()) * DAY_S / frame_s).astype(int)
    return Layout(
        sky=sky,
        resolution_rad=float(1 / vis.baseline.max()),
        mjd=time_mjd.min() + np.arange(frame.max() + 1) * frame_s / DAY_S,
        frequency_hz=np.bincount(band, frequency_hz) / np.bincount(band),
        frame=frame,
        band=band,
    )


def _round_up(size: float) -> int:
    return max(8 * math.ceil(size / 8 - 1e-9), 16)
