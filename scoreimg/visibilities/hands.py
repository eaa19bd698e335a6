"""Stokes I from the parallel hands."""

import numpy as np


def stokes_i(hands: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean over the last axis, and its weight. One good hand is enough."""
    good = (weight > 0) & np.isfinite(weight) & np.isfinite(hands)
    weight, hands = np.where(good, weight, 0), np.where(good, hands, 0)
    # NumPy is slow to reduce a short last axis.
    each = range(hands.shape[-1])
    total = np.add.reduce([weight[..., hand] for hand in each], dtype=float)
    summed = np.add.reduce([weight[..., hand] * hands[..., hand] for hand in each])
    return summed / np.where(total > 0, total, 1), total
