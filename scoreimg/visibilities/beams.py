"""Several primary beams on one sky: of pointings, of dishes and of frequencies.

Each group of rows, a term, sees the sky through its own beam B. The image is the sky times
S = √(Σ share·B²), which keeps its noise flat, and so a term sees the image times B/S.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from scoreimg.sky import Sky
from scoreimg.visibilities.target import Target

_ALIKE = 0.01  # Where no term's gain is further from 1, one transform serves them all.
_CUT = 0.01  # of a term's highest gain


class Term(NamedTuple):
    """A Gaussian, whose pointing is in radians from the data's phase centre."""

    east: float
    north: float
    fwhm_rad: float
    share: float
    """Of the weight."""


class View(NamedTuple):
    """The square of an image that a term sees."""

    row: int
    column: int
    gain: np.ndarray

    @property
    def size(self) -> int:
        return len(self.gain)

    @property
    def pixels(self) -> tuple:
        return np.s_[..., self.row : self.row + self.size, self.column : self.column + self.size]


@dataclass(frozen=True)
class Beams:
    centre: Target
    """The data's phase centre."""
    terms: tuple[Term, ...]

    @cached_property
    def pointings(self) -> np.ndarray:
        """(term, 2)."""
        return np.array(self.terms)[:, :2]

    @property
    def is_mosaic(self) -> bool:
        return bool(np.ptp(self.pointings, 0).any())

    def joint(self, east: np.ndarray | float, north: np.ndarray | float) -> np.ndarray:
        """S, which is 1 at the deepest pointing."""
        return np.exp(self._log_depth(east, north) - self._deepest)

    def relative(self, east: float, north: float) -> np.ndarray:
        """B/S of each term."""
        logs = np.array([_log_gain(term, east, north) for term in self.terms])
        return np.exp(logs - self._log_depth(east, north) + self._deepest)

    @lru_cache(8)  # noqa: B019
    def views(self, sky: Sky) -> tuple[View, ...]:
        """Each term's; or none, where the terms hardly differ across the image."""
        centre = self.centre.offset_rad(Target("", sky.ra_deg, sky.dec_deg))
        east, north = sky.east_rad + centre[0], sky.north_rad[:, None] + centre[1]
        joint, views = self._log_depth(east, north) - self._deepest, []
        for term in self.terms:
            views.append(_cropped(np.exp(_log_gain(term, east, north) - joint)))
        alike = all(x.size == sky.size and np.abs(x.gain - 1).max() < _ALIKE for x in views)
        return () if alike else tuple(views)

    @property
    def depth(self) -> float:
        """The share of the weight that sees the deepest pointing."""
        return math.exp(2 * self._deepest)

    @cached_property
    def _deepest(self) -> float:
        return float(self._log_depth(*self.pointings.T).max())

    def _log_depth(self, east: np.ndarray | float, north: np.ndarray | float) -> np.ndarray:
        logs = [math.log(term.share) + 2 * _log_gain(term, east, north) for term in self.terms]
        return np.asarray(special.logsumexp(logs, 0) / 2)


def _log_gain(term: Term, east: np.ndarray | float, north: np.ndarray | float) -> np.ndarray:
    squared = np.square(east - term.east) + np.square(north - term.north)
    return -math.log(16) * squared / term.fwhm_rad**2


def _cropped(gain: np.ndarray) -> View:
    """To a square whose side the FFT likes."""
    seen = gain >= _CUT * max(gain.max(), 1)
    spans = [np.flatnonzero(seen.any(axis)) if seen.any() else [0] for axis in (1, 0)]
    needed = max(span[-1] - span[0] + 1 for span in spans)
    sides = (base << n for n in range(2, 12) for base in (4, 5, 6, 7))
    size = min(len(gain), next(side for side in sides if side >= needed))
    row, column = (int(np.clip((x[0] + x[-1] - size + 1) // 2, 0, len(gain) - size)) for x in spans)
    return View(row, column, gain[row : row + size, column : column + size].copy())
