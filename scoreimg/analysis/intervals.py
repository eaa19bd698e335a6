"""Credible intervals from few samples."""

import math
from collections.abc import Sequence

import numpy as np


def percentiles(samples: np.ndarray, shares: Sequence[float] = (0.16, 0.5, 0.84)) -> np.ndarray:
    """Along the first axis. With Weibull's plotting positions a range holds what it claims."""
    return np.quantile(samples, shares, axis=0, method="weibull")


def median_of(samples: np.ndarray) -> np.ndarray:
    return np.median(samples, 0)


def spread_of(samples: np.ndarray) -> np.ndarray:
    """The 84th minus the 16th percentile."""
    return np.subtract(*percentiles(samples, (0.84, 0.16)))


def with_error(value: float, error: float) -> str:
    """Both to the second digit of the error."""
    if not error > 0:
        return f"{value:.5g}"
    digits = 1 - math.floor(math.log10(error))
    return " ± ".join(f"{round(x, digits) + 0:.{max(digits, 0)}f}" for x in (value, error))


def mean_and_std(samples: np.ndarray) -> dict[str, float]:
    return {"mean": float(np.mean(samples)), "std": float(np.std(samples, ddof=1))}
