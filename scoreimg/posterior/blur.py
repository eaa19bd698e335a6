"""H as a sum of convolutions, each seen through a primary beam."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from scoreimg.sky import Sky
from scoreimg.visibilities.beams import View
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import back_project, views_of

_ROWS_AT_ONCE = 4096
_SEPARABLE = 1e-8  # of a gain: what its separable parts may leave


class Blur(NamedTuple):
    spectra: Tensor
    """Of its kernel, as `convolve` takes them: one, or one for each band."""
    gain: Tensor | None = None
    pixels: Any = ...
    """Those of the image that `gain` covers."""


def blurred(x: Tensor, blurs: Sequence[Blur]) -> Tensor:
    if blurs[0].gain is None:
        return convolve(x, blurs[0].spectra)
    total = torch.zeros_like(x)
    for spectra, gain, pixels in blurs:
        assert gain is not None
        total[pixels].addcmul_(gain, convolve(x[pixels] * gain, spectra))
    return total


def convolve(x: Tensor, spectrum: Tensor) -> Tensor:
    """Convolve images (..., n, n), without wrapping. The padding's rows are never transformed."""
    n, fft = x.shape[-1], torch.fft
    modes = fft.fft(fft.rfft(x, 2 * n).mT, 2 * n).mul_(spectrum)
    return fft.irfft(fft.ifft(modes)[..., :n].mT, 2 * n)[..., :n]


def spectra_of(kernels: Tensor) -> Tensor:
    """(..., n + 1, 2n), of even kernels (..., 2n, 2n) with zero offset at [n, n]."""
    return torch.fft.rfft2(torch.fft.ifftshift(kernels, (-2, -1))).real.mT.contiguous()


class TermSums:
    """Adds up each term's dirty beam, by band; and `first`, the first band's H on a basis."""

    def __init__(self, rows: Visibilities, sky: Sky, bands: int, basis: Tensor) -> None:
        assert rows.beams
        self._sky, self._beams, self._views = sky, rows.beams, views_of(rows, sky)
        self._kernels = [np.zeros((bands, 2 * x.size, 2 * x.size)) for x in self._views]
        self._basis, self.first = basis, basis.new_zeros(len(basis) ** 2, len(basis) ** 2)

    def add(self, band: int, rows: Visibilities) -> None:
        for term, kernels in enumerate(self._kernels):
            if len(own := rows[np.flatnonzero(rows.term == term)]):
                offsets = Sky(kernels.shape[-1], self._sky.pixel_rad)
                kernels[band] += back_project(own.weight, offsets, own.u, own.v)
                for start in range(0, 0 if band else len(own), _ROWS_AT_ONCE):
                    seen = self._basis_seen(self._views[term], own[start : start + _ROWS_AT_ONCE])
                    self.first.addmm_(seen.T, seen)

    def _basis_seen(self, view: View, rows: Visibilities) -> Tensor:
        """(real datum, function), in σ. The gain is a sum of a few separable ones."""
        left, values, right = torch.linalg.svd(torch.from_numpy(view.gain))
        rank, sides = int((values > _SEPARABLE * values[0]).sum()), []
        parts = zip(
            ((left * values).T, right), view[:2], self._sky.phase_steps(rows.u, rows.v), strict=True
        )
        for gains, start, steps in parts:
            pixels = start + torch.arange(view.size)
            fringes = torch.exp(
                1j * torch.outer(torch.from_numpy(steps), pixels - self._sky.size // 2)
            )
            functions = (gains[:rank, None] * self._basis[:, pixels]).to(fringes)
            sides.append(torch.einsum("rp,kfp->rkf", fringes, functions))
        seen = (sides[0].mT @ sides[1]).flatten(1) * torch.from_numpy(rows.weight).sqrt()[:, None]
        return torch.cat([seen.real, seen.imag])

    def finished(self) -> tuple[Tensor, tuple[Blur, ...]]:
        """The kernels of the nearest convolution, and the terms.

        Within a mosaic, two pixels are seen together by as much as the beams at both overlap.
        """
        n, blurs = self._sky.size, []
        nearest = torch.zeros(len(self._kernels[0]), 2 * n, 2 * n, dtype=torch.float64)
        for term, view in zip(self._beams.terms, self._views, strict=True):
            kernels, gain = torch.from_numpy(self._kernels.pop(0)), torch.from_numpy(view.gain)
            blurs.append(Blur(spectra_of(kernels), gain, view.pixels))
            if self._beams.is_mosaic:
                lags = torch.arange(-view.size, view.size, dtype=torch.float64)
                width = min(term.fwhm_rad / self._sky.pixel_rad, view.size / 2.5)
                taper = torch.exp(-math.log(4) * (lags / width) ** 2)
                kernels *= torch.outer(taper, taper)
            middle = slice(n - view.size, n + view.size)
            nearest[:, middle, middle] += kernels * gain.square().sum() / n**2
        return nearest, tuple(blurs)
