"""What a channel's neighbours say of it.

Along the spectrum the prior is Gaussian. In each band of baseline length, a neighbour holds the
channel's own sky times their correlation, and a sky of its own, which counts as noise. Generalised
least squares then gives one measurement of the channel. The strength and correlation of the sky
are measured where it shines, from products of two halves of the data, whose noise is independent.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, ndimage

from scoreimg.posterior.quadratic import band_count, by_band
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import ROUGH, dirty

REACH = 3  # channels to each side
_LAGS = np.arange(-REACH, REACH + 1)
_SMOOTHNESS = 1.8  # A correlation falls as exp(−lag to this power); 2 is a Gaussian's.
_DETECTED = 4.0  # σ


@dataclass(frozen=True, eq=False)
class Sharing:
    strength: np.ndarray
    """By band: the sky's power over the noise's."""
    correlation: np.ndarray
    """By band: of the sky in neighbouring channels."""
    noise: np.ndarray
    """The noise's correlation, by lag."""

    @classmethod
    def of(
        cls,
        rows_of: Callable[[int], tuple[Visibilities, np.ndarray]],
        channels: Iterable[int],
        sky: Sky,
        noise: np.ndarray,
    ) -> Self:
        """`rows_of` gives a channel's rows, and to which half each belongs."""
        sums, recent = [], deque[tuple[int, np.ndarray]](maxlen=2)
        for channel in channels:
            recent.append((channel, _halves(*rows_of(channel), sky)))
            if len(recent) == 2 and recent[0][0] == channel - 1:
                sums.append(_products(recent[0][1], recent[1][1]))
        strength, correlation = np.full(band_count(sky), np.inf), np.zeros(band_count(sky))
        own, crossed, variance, weight = np.sum(sums, 0) if sums else np.zeros((4, 0))
        for band in np.flatnonzero(variance):
            error = np.sqrt(variance[band])
            strength[band] = (max(own[band], 0) + error) / weight[band]
            if own[band] > _DETECTED * error:
                correlation[band] = np.clip(crossed[band] / (own[band] + error), 0, 1)
            elif band:  # Detail that is twice as fine changes twice as fast.
                correlation[band] = correlation[band - 1] ** 2**_SMOOTHNESS
        return cls(strength, correlation, noise)

    def taps(self, variances: np.ndarray, common: float) -> tuple[np.ndarray, np.ndarray]:
        """The weights (band, neighbour) of the mean, and by band its precision over the channel's.

        The neighbours' `variances` and that which is `common` to all are over the channel's own.
        """
        taps, precision = np.zeros((len(self.strength), len(_LAGS))), np.zeros(len(self.strength))
        noise = self.covariance(np.where(known := np.isfinite(variances), variances, 1), common)
        for band, (strength, rho) in enumerate(zip(self.strength, self.correlation, strict=True)):
            sky = rho ** (np.abs(_LAGS[:, None] - _LAGS) ** _SMOOTHNESS)
            used, own = known if rho else _LAGS == 0, sky[REACH]
            covariance = noise + (strength if rho else 0) * (sky - np.outer(own, own))
            taps[band, used] = np.linalg.solve(covariance[used][:, used], own[used])
            precision[band] = taps[band] @ own
        return taps / precision[:, None], precision

    def covariance(self, variances: np.ndarray, common: float) -> np.ndarray:
        correlation = linalg.toeplitz(np.pad(self.noise, (0, len(_LAGS) - len(self.noise))))
        # Smoothing leaves some patterns nearly free of noise, but rounding and rebinning do not.
        correlation = 0.95 * correlation + 0.05 * np.eye(len(_LAGS))
        return correlation * np.sqrt(np.outer(variances, variances)) + common


def _halves(rows: Visibilities, half: np.ndarray, sky: Sky) -> np.ndarray:
    """Dirty images (half, band, y, x), in units of the noise of both halves together."""
    images = np.zeros((2, band_count(sky), sky.size, sky.size))
    for band, chosen in by_band(rows, sky):
        some = rows.lean[chosen]
        values = 2 * some.weight * some.vis * np.array([half[chosen], ~half[chosen]])
        images[:, band] = dirty(values, sky, some, ROUGH) / np.sqrt(some.weight.sum())
    return images


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """By band: the power in two channels, that which they share, its variance, and the weight."""
    bright = ndimage.gaussian_filter((first + second).sum((0, 1)), 2).clip(0) ** 2
    own = np.tensordot(first[0] * first[1] + second[0] * second[1], bright) / 2
    crossed = np.tensordot(first[0] * second[1] + first[1] * second[0], bright) / 2
    noise = np.stack([first[0] - first[1], second[0] - second[1]])
    # The same product, of images that hold only noise, is a draw of its error.
    chance = np.tensordot(noise[0] * noise[1][:, ::-1, ::-1], bright) / 3
    return np.array([own, crossed, chance**2, np.full(len(own), bright.sum())])
