"""Maps that sum a cube over its channels, for each sample."""

from collections.abc import Iterable

import numpy as np

UNITS = {"moment0": "Jy/pixel km/s", "moment1": "km/s", "moment2": "km/s", "peak": "Jy/pixel"}


def moment_maps(
    planes: Iterable[np.ndarray], kms: np.ndarray, width_kms: float, seen: np.ndarray
) -> dict[str, np.ndarray]:
    """(sample, y, x) of each of `UNITS`, from planes of that shape at these velocities.

    Moments 1 and 2 weigh by the line's strength, in emission or absorption. They are blank where it
    is not `seen`.
    """
    sums, peak, middle = np.zeros(4), np.zeros(1), kms.mean()
    for plane, offset in zip(planes, kms - middle, strict=True):
        strength = np.abs(plane, dtype=float)
        sums = np.stack([plane, strength, strength * offset, strength * offset**2], -1) + sums
        peak = np.where(strength > np.abs(peak), plane, peak)
    flux, total, first, second = (sums[..., n] for n in range(4))
    total = np.where(seen, total, np.nan)
    spread = np.sqrt((second / total - (first / total) ** 2).clip(0))
    return dict(zip(UNITS, (flux * width_kms, middle + first / total, spread, peak), strict=True))
