"""Stokes I from the parallel hands."""

from functools import reduce

import numpy as np


def stokes_i(hands: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean over the last axis, and its weight. One good hand is enough."""
    good = (weight > 0) & np.isfinite(weight) & np.isfinite(hands)
    if not good.all():
        weight, hands = np.where(good, weight, 0), np.where(good, hands, 0)
    # NumPy is slow to reduce a short last axis, and to divide complex numbers.
    total, summed = (reduce(np.add, np.moveaxis(x, -1, 0)) for x in (weight, weight * hands))
    total = total.astype(float)
    return summed * (1 / np.where(total > 0, total, 1)), total
