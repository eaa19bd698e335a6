"""H as a sum of convolutions, each seen through a primary beam."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import back_project, views_of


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


def kernels_of(spectra: Tensor) -> Tensor:
    return torch.fft.fftshift(torch.fft.irfft2(spectra.mT), (-2, -1))


class TermSums:
    """Adds up each term's dirty beam, by band."""

    def __init__(self, rows: Visibilities, sky: Sky, bands: int) -> None:
        assert rows.beams
        self._sky, self._beams, self._views = sky, rows.beams, views_of(rows, sky)
        self._kernels = [np.zeros((bands, 2 * x.size, 2 * x.size)) for x in self._views]

    def add(self, band: int, rows: Visibilities) -> None:
        for term, kernels in enumerate(self._kernels):
            if len(own := rows[np.flatnonzero(rows.term == term)]):
                offsets = Sky(kernels.shape[-1], self._sky.pixel_rad)
                kernels[band] += back_project(own.weight, offsets, own.u, own.v)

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
