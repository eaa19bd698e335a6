"""One noise model for all channels, from differences between neighbours in the uv plane.

They see nearly the same sky, and long baselines see little of it, so no image is needed.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from scoreimg.instrument.noise import OUTLIER_CHI2
from scoreimg.lines.planes import Planes

LONGEST_LAG = 3
_PAIRS, _FEWEST_PAIRS = 10_000, 30
_SIGNIFICANT = 3.5  # σ


@dataclass(frozen=True, eq=False)
class ChannelNoise:
    variance: np.ndarray
    """Of each channel, over what its weights say."""
    correlation: np.ndarray
    """Of channels that are 0, 1, … apart."""
    free_variance: float
    """Of a mean over the free channels, over what its weight says."""

    @classmethod
    def of(cls, planes: Planes, line: np.ndarray, scale: float | None) -> Self:
        """`scale` is the user's."""
        pairs, count = _neighbours(planes), planes.axis.length
        variance, errors, products = (
            np.ones(count),
            np.full(count, np.inf),
            np.zeros((count, 1 + LONGEST_LAG)),
        )
        recent: list[np.ndarray] = []
        for channel in range(count):
            white = _differences(planes, channel, pairs)
            if (measured := np.count_nonzero(white)) >= _FEWEST_PAIRS:
                chi2 = np.abs(white) ** 2
                white *= chi2 < OUTLIER_CHI2 * np.median(chi2[chi2 > 0]) / math.log(4)
                variance[channel] = np.vdot(white, white).real / (2 * measured)
                errors[channel] = math.sqrt(1.5 / measured)  # Some rows are in two pairs.
            recent = [white / (np.linalg.norm(white) or 1), *recent[:LONGEST_LAG]]
            products[channel, : len(recent)] = [np.vdot(recent[0], each).real for each in recent]
        if not (known := np.isfinite(errors)).any():
            return cls(variance * (scale or 1) ** 2, np.eye(1 + LONGEST_LAG)[0], (scale or 1) ** 2)
        # A bright line adds to the differences, so the free channels set the scale if they can.
        clean = known & ~line if (known & ~line).sum() > 2 * LONGEST_LAG else known
        usual = float(np.median(variance[clean]))
        odd = known & (np.abs(np.log(variance / usual)) > _SIGNIFICANT * errors)
        variance = np.full(count, scale**2) if scale else np.where(odd, variance, usual)
        correlation = np.array(
            [
                np.median(products[clean & (np.arange(count) >= lag), lag])
                if lag < count and clean[lag:].any()
                else 0
                for lag in range(1 + LONGEST_LAG)
            ]
        )
        doubt = _SIGNIFICANT * np.median(errors[clean]) / math.sqrt(clean.sum())
        correlation *= np.cumprod(correlation > max(doubt, 0.02))
        return cls(
            variance, correlation, (scale**2 if scale else usual) * _in_a_mean(correlation, ~line)
        )


def _in_a_mean(correlation: np.ndarray, free: np.ndarray) -> float:
    """By how much it raises the variance. With no free channel in sight, they lie in long runs."""
    pairs = [(free[lag:] & free[:-lag]).sum() for lag in range(1, len(correlation))]
    return 1 + 2 * float(correlation[1:] @ ((np.array(pairs) + 1e-9) / (free.sum() + 1e-9)))


def _neighbours(planes: Planes) -> np.ndarray:
    """(2, pair), among the longer half of the baselines."""
    heads = planes.heads
    long = np.flatnonzero(heads.baseline >= np.median(heads.baseline))
    # Other pointings see another sky.
    term = 0 * heads.u if heads.term is None else heads.term * heads.baseline.max()
    places = np.column_stack([heads.u, heads.v, term])[long]
    some = np.arange(0, len(long), 1 + len(long) // _PAIRS)
    others = KDTree(places).query(places[some], [2])[1][:, 0].clip(max=len(long) - 1)
    return long[np.unique(np.sort([some, others], 0), axis=1)]


def _differences(planes: Planes, channel: int, pairs: np.ndarray) -> np.ndarray:
    """In units of the noise that the weights say; zero where either row is missing."""
    vis, weight = (each[pairs] for each in planes.column(channel, with_offsets=True))
    return (vis[0] - vis[1]) * np.sqrt(weight.prod(0) / (weight.sum(0) + 1e-300))
