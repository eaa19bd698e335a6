"""Credible intervals from few samples."""

from collections.abc import Sequence

import numpy as np


def percentiles(samples: np.ndarray, shares: Sequence[float] = (0.16, 0.5, 0.84)) -> np.ndarray:
    """Along the first axis. With Weibull's plotting positions a range holds what it claims."""
    return np.quantile(samples, shares, axis=0, method="weibull")


def mean_and_std(samples: np.ndarray) -> dict[str, float]:
    return {"mean": float(np.mean(samples)), "std": float(np.std(samples, ddof=1))}
