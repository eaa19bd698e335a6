"""Separable prolate functions: few of them hold any image of limited spatial frequency."""

import math
from dataclasses import dataclass
from functools import lru_cache

import torch
from scipy.signal.windows import dpss
from torch import Tensor

_SPARE = 10  # beyond two for each cycle; all but 1e-9 of the power is then held


@lru_cache(16)
def prolates(size: int, cycles: int) -> Tensor:
    """(function, pixel), for up to so many cycles across the field."""
    if size <= 2 * cycles + _SPARE:
        return torch.eye(size, dtype=torch.float64)
    return torch.from_numpy(dpss(size, cycles, 2 * cycles + _SPARE).copy())


@dataclass(frozen=True)
class LowModes:
    """The eigenvectors of the first band's H, as combinations of separable prolate functions."""

    prolates: Tensor
    vectors: Tensor

    def coefficients(self, x: Tensor) -> Tensor:
        return analysed(x, self.prolates) @ self.vectors

    def image(self, coefficients: Tensor) -> Tensor:
        return synthesised(coefficients @ self.vectors.T, self.prolates)

    def removed(self, x: Tensor) -> Tensor:
        return x - synthesised(analysed(x, self.prolates), self.prolates)


def analysed(x: Tensor, basis: Tensor | None) -> Tensor:
    """The coefficients of images (..., n, n); with no basis, their pixels."""
    return (x if basis is None else basis @ x @ basis.T).flatten(-2)


def synthesised(coefficients: Tensor, basis: Tensor | None) -> Tensor:
    square = coefficients.unflatten(-1, (math.isqrt(coefficients.shape[-1]), -1))
    return square if basis is None else basis.T @ square @ basis


def projected(beam: Tensor, basis: Tensor) -> Tensor:
    """H on the products of two rows of `basis`, from the rows' cross-correlations."""
    count, n = basis.shape
    spectra = torch.fft.rfft(basis, 2 * n)
    overlap = torch.fft.fftshift(torch.fft.irfft(spectra[:, None] * spectra.conj()), -1)
    overlap = overlap.flatten(0, 1)
    return (overlap @ beam @ overlap.T).view([count] * 4).transpose(1, 2).reshape(count**2, -1)
