"""Amplitude spectra as integrated Wiener processes in log–log space (equations 16 to 20)."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

Moments = tuple[float, float]
"""The mean and standard deviation of a quantity itself, also where it is log-normal."""

_WIENER_TERMS = 16
PARAMETERS = 3 + _WIENER_TERMS
"""Latent numbers of a spectrum: fluctuations, slope, flexibility, then the Wiener process."""


class SpectrumPrior(NamedTuple):
    fluctuations: Moments
    slope: Moments
    flexibility: Moments


def log_moments(moments: Moments) -> Moments:
    """The mean and standard deviation of a log-normal quantity's logarithm."""
    mean, std = moments
    variance = math.log1p((std / mean) ** 2)
    return math.log(mean) - variance / 2, math.sqrt(variance)


class Spectrum:
    """The log amplitude at each distinct non-zero wavenumber of a grid."""

    def __init__(self, prior: SpectrumPrior, wavenumbers: np.ndarray, like: Tensor) -> None:
        """`wavenumbers` holds |k| of every mode, in cycles across the grid."""
        distinct, counts = np.unique(wavenumbers[wavenumbers > 0], return_counts=True)
        self.prior, self.wavenumbers = prior, distinct
        log_k = np.log(distinct)
        span = max(log_k.max(initial=0), 1e-6)
        # The Karhunen–Loève series of a twice-integrated white noise, less its end-to-end slope.
        # Its terms fall as 1/n², so sixteen hold all but 1e-4 of the variance on any grid.
        rate = math.pi * np.arange(1, _WIENER_TERMS + 1)[:, None] / span
        self._wiener = like.new_tensor(math.sqrt(2 / span) * np.sin(rate * log_k) / rate**2)
        self._log_k, self._log_counts = like.new_tensor(log_k), like.new_tensor(np.log(counts))

    def __call__(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        """Log amplitudes (batch, k), and their derivatives (batch, parameter, k)."""
        fluctuations, flexibility = map(log_moments, self.prior[::2])
        slope = self.prior.slope
        wiener = (flexibility[0] + flexibility[1] * latent[:, 2, None, None]).exp() * self._wiener
        bends = (latent[:, None, 3:] @ wiener)[:, 0]
        gamma = (slope[0] + slope[1] * latent[:, 1:2]) * self._log_k + bends
        power = 2 * gamma + self._log_counts
        scale = fluctuations[0] + fluctuations[1] * latent[:, :1] - power.logsumexp(1, True) / 2
        by_slope = (slope[1] * self._log_k).expand_as(bends)
        shape = torch.cat([torch.stack([by_slope, flexibility[1] * bends], 1), wiener], 1)
        shape = shape - shape @ power.softmax(1)[..., None]
        by_fluctuations = torch.full_like(bends, fluctuations[1])[:, None]
        return gamma + scale, torch.cat([by_fluctuations, shape], 1)
