"""The exact visibility likelihood, at a cost that does not depend on the number of visibilities.

χ²(x) = xᵀHx − 2bᵀx + c, with H = Re(AᴴWA), b = Re(AᴴWy) and c = yᴴWy. H is a convolution with
the naturally weighted dirty beam, exact on a grid of twice the size. H and b are kept as sums
over bands of baseline length, so that a solver can weigh the bands anew without the data.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scoreimg.cg import dot
from scoreimg.sky import Sky
from scoreimg.visibilities.averaging import averaged
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import back_project

FIRST_BAND_CYCLES = 7
"""The first band ends at this many cycles across the field; each further band is an octave."""


@dataclass(frozen=True, eq=False)
class Likelihood:
    beams: Tensor
    """Each band's kernel of H, (band, 2n, 2n), with zero offset at [n, n]."""
    images: Tensor
    """Each band's b, (band, n, n)."""
    c: float
    count: int
    """The number of real data: two for each visibility."""

    @classmethod
    def of(cls, chunks: Iterable[Visibilities], sky: Sky) -> Self:
        """One pass over the data, which need not fit in memory."""
        offsets = Sky(2 * sky.size, sky.pixel_rad)
        edges = [FIRST_BAND_CYCLES << k for k in range(12) if FIRST_BAND_CYCLES << k < sky.size / 2]
        beams = np.zeros((len(edges) + 1, offsets.size, offsets.size))
        images = np.zeros((len(edges) + 1, sky.size, sky.size))
        c, count = 0.0, 0

        def counted(chunk: Visibilities) -> Visibilities:
            nonlocal c, count
            c, count = c + chunk.power, count + 2 * len(chunk)
            return chunk

        for chunk in averaged(map(counted, chunks), sky.field_rad):
            cycles = np.maximum(np.abs(chunk.u), np.abs(chunk.v)) * sky.field_rad
            bands = np.digitize(cycles, edges)
            for band in np.flatnonzero(np.bincount(bands)):
                part = chunk[bands == band]
                beams[band] += back_project(part.weight, offsets, part.u, part.v)
                images[band] += back_project(part.weight * part.vis, sky, part.u, part.v)
        return cls(torch.from_numpy(beams), torch.from_numpy(images), c, count)

    @property
    def size(self) -> int:
        return self.images.shape[-1]

    @cached_property
    def b(self) -> Tensor:
        return self.images.sum(0)

    @cached_property
    def spectra(self) -> Tensor:
        """Each band's kernel in the form that `convolve` takes."""
        return torch.fft.rfft2(torch.fft.ifftshift(self.beams, (1, 2))).real.contiguous()

    @property
    def total_weight(self) -> float:
        """H's diagonal: the precision with which a point source's flux is known."""
        return float(self.beams[:, self.size, self.size].sum())

    def in_units_of(self, flux: float) -> Self:
        """The likelihood of images whose pixels count in units of `flux`."""
        return replace(self, beams=self.beams * flux**2, images=self.images * flux)

    def to(self, device: torch.device) -> Self:
        return replace(self, beams=self.beams.to(device), images=self.images.to(device))

    def hessian(self, x: Tensor) -> Tensor:
        """Hx for images (..., n, n)."""
        return convolve(x.to(self.b), self.spectra.sum(0))

    def chi2(self, images: Tensor) -> Tensor:
        """χ² per real datum for each of (batch, n, n); near 1 for a good fit."""
        parts = (dot(x, self.hessian(x) - 2 * self.b) for x in images.to(self.b).split(4))
        return (torch.cat(list(parts)).flatten() + self.c) / self.count

    def dirty_image(self, model: Tensor | None = None) -> Tensor:
        """The naturally weighted image of the data, less a model, in flux per dirty beam."""
        return (self.b if model is None else self.b - self.hessian(model)) / self.total_weight


def convolve(x: Tensor, spectrum: Tensor) -> Tensor:
    """Convolve images (..., n, n), without wrapping, by a kernel's real FFT (2n, n + 1)."""
    n = x.shape[-1]
    return torch.fft.irfft2(torch.fft.rfft2(x, (2 * n, 2 * n)).mul_(spectrum))[..., :n, :n]
