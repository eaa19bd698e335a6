"""All that the data say of each channel of a line."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft

from scoreimg.instrument.field import Field
from scoreimg.instrument.model import Instrument
from scoreimg.lines.linked import COMMON
from scoreimg.lines.noise import ChannelNoise
from scoreimg.lines.planes import Planes
from scoreimg.lines.sharing import REACH, Sharing
from scoreimg.posterior.quadratic import bands_of
from scoreimg.visibilities.table import Visibilities

_ABSORBED_SIGMAS, _ROOM = 4.0, 3.0  # The line may be this many times deeper than on average.


@dataclass(frozen=True, eq=False)
class Channels:
    planes: Planes
    noise: ChannelNoise
    line: np.ndarray
    """A mask of those that may hold it."""

    def alone(self, channel: int) -> Visibilities:
        """With true weights, about the data's phase centre."""
        return self.planes.rows(channel, *self._column(channel))

    def summed(self, channels: np.ndarray) -> Visibilities:
        """Their mean."""
        sums, total = 0j * self.planes.heads.u, 0 * self.planes.heads.u
        for vis, weight in map(self._column, channels):
            sums, total = sums + weight * vis, total + weight
        return self.planes.rows(int(np.median(channels)), sums / (total + 1e-300), total)

    def sharing(self, field: Field) -> Sharing:
        half = np.random.default_rng(0).random(len(self.planes.heads)) < 0.5

        def rows_of(channel: int) -> tuple[Visibilities, np.ndarray]:
            vis, weight = self._column(channel)
            return Instrument().of_image(
                field, replace(self.planes.heads, vis=vis, weight=weight)
            ), half

        channels = np.flatnonzero(self.line & (self.planes.weight > 0))
        return Sharing.of(rows_of, channels, field.sky, self.noise.correlation)

    def shared(self, channel: int, field: Field, sharing: Sharing) -> Visibilities:
        """`alone`, with what its neighbours say of it."""
        taps, precision = self._taps(channel, sharing)
        band, (own, weight) = bands_of(self.planes.heads, field.sky), self.planes.column(channel)
        vis, whole = np.zeros_like(own), np.ones(len(own), bool)
        for tap, other in zip(taps.T, range(channel - REACH, channel + REACH + 1), strict=True):
            if tap.any():
                values, weights = self.planes.column(other)
                vis, whole = vis + tap[band] * values, whole & (weights > 0)
        weight *= precision[band] / self.noise.variance[channel]
        return self.planes.rows(
            channel, np.where(whole, vis, own), np.where(whole, weight, self._column(channel)[1])
        )

    def streams(self, channel: int, sharing: Sharing) -> dict[int, float]:
        """The shares of `LinkedNoise` that give it the correlations of the channel's errors."""
        taps, common = self._taps(channel, sharing)[0], self._common(channel)
        mean = taps[np.abs(np.log(sharing.strength)).argmin()]
        lags = np.r_[self.noise.correlation, np.zeros(25), self.noise.correlation[:0:-1]]
        root = np.sqrt(fft.rfft(lags).real.clip(0)) * np.abs(fft.rfft(mean, len(lags)))
        shares = np.roll(fft.irfft(root), REACH)[: 2 * REACH + 1]
        shares = np.append(shares, np.sqrt(common) * mean.sum())
        shares *= np.abs(shares) > 0.05 * np.abs(shares).max()
        numbers = [*range(channel + 1, channel + 2 * REACH + 2), COMMON]
        return {
            n: float(x) for n, x in zip(numbers, shares / np.linalg.norm(shares), strict=True) if x
        }

    def absorbed(self, channel: int) -> float:
        """The share of the continuum that the line may take. Emission about it shows least on long
        baselines.
        """
        (vis, weight), model, shares = self._column(channel), self.planes.continuum, [0.0]
        length = self.planes.heads.baseline
        for chosen in (weight, weight * (length > np.median(length))):
            pull, power = np.vdot(model, chosen * vis).real, chosen @ np.abs(model) ** 2
            if pull < -_ABSORBED_SIGMAS * np.sqrt(power):
                shares.append(-_ROOM * pull / power)
        return min(max(shares), 1.0)

    def _column(self, channel: int) -> tuple[np.ndarray, np.ndarray]:
        vis, weight = self.planes.column(channel)
        return vis, weight / self.noise.variance[channel] / (1 + self._common(channel))

    def _common(self, channel: int) -> float:
        """The variance of the continuum that was taken out, over the channel's own."""
        free = self.planes.free_weight.sum() / self.noise.free_variance
        return self._precision[channel] / free if free and self.line[channel] else 0.0

    @cached_property
    def _precision(self) -> np.ndarray:
        return self.planes.weight / self.noise.variance

    def _taps(self, channel: int, sharing: Sharing) -> tuple[np.ndarray, np.ndarray]:
        around = np.pad(self._precision, REACH)[channel : channel + 2 * REACH + 1]
        variances = np.divide(
            around[REACH], around, out=np.full(len(around), np.inf), where=around > 0
        )
        return sharing.taps(variances, self._common(channel))
