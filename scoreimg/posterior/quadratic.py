"""The exact visibility likelihood, at a cost that does not depend on the number of visibilities.

χ²(x) = xᵀHx − 2bᵀx + c, with H = Re(AᴴWA), b = Re(AᴴWy) and c = yᴴWy. H is a convolution with
the naturally weighted dirty beam, exact on a grid of twice the size. H and b are kept as sums
over bands of baseline length, so that a solver can weigh the bands anew without the data.

Where there is a `Nuisance`, χ² is minimised over it, which for a linear one marginalises it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scoreimg.cg import dot
from scoreimg.posterior.nuisance import Nuisance
from scoreimg.posterior.prolates import analysed, prolates, synthesised
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import back_project

FIRST_BAND_CYCLES = 7
"""The first band ends at this many cycles across the field; each further band is an octave."""


@dataclass(frozen=True, eq=False)
class Quadratic:
    beams: Tensor
    """Each band's kernel of H, (band, 2n, 2n), with zero offset at [n, n]."""
    images: Tensor
    """Each band's b, (band, n, n)."""
    c: float
    count: int
    """The number of real data: two for each row."""
    nuisance: Nuisance | None = None
    total: Tensor | None = None
    """The row of a single dish's datum, over its error. It belongs to the first band."""

    @classmethod
    def of(cls, chunks: Iterable[Visibilities], sky: Sky) -> Self:
        """One pass over the data, which need not fit in memory."""
        offsets = Sky(2 * sky.size, sky.pixel_rad)
        beams = np.zeros((band_count(sky), offsets.size, offsets.size))
        images = np.zeros((band_count(sky), sky.size, sky.size))
        c, count = 0.0, 0
        for chunk in chunks:
            c, count = c + chunk.power, count + 2 * len(chunk)
            for band, rows in by_band(chunk, sky):
                u, v, weight = chunk.u[rows], chunk.v[rows], chunk.weight[rows]
                beams[band] += back_project(weight, offsets, u, v)
                images[band] += back_project(weight * chunk.vis[rows], sky, u, v)
        return cls(torch.from_numpy(beams), torch.from_numpy(images), c, count)

    def __add__(self, other: Self) -> Self:
        """That of both sets of data."""
        sums = self.beams + other.beams, self.images + other.images
        return type(self)(*sums, self.c + other.c, self.count + other.count)

    def with_total(self, gain: np.ndarray | float, flux_jy: float, error_jy: float) -> Self:
        """With a measurement of the sum of the pixels, each over the primary beam's `gain`."""
        basis = prolates(self.size, FIRST_BAND_CYCLES)
        row = torch.ones_like(self.b) / torch.as_tensor(gain) / error_jy
        row, images = synthesised(analysed(row, basis), basis), self.images.clone()
        images[0] += row * flux_jy / error_jy
        c, count = self.c + (flux_jy / error_jy) ** 2, self.count + 1
        return replace(self, beams=self.beams.clone(), images=images, c=c, count=count, total=row)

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

    def hessian(self, x: Tensor) -> Tensor:
        """Hx for images (..., n, n), with any nuisance held fixed."""
        blurred = convolve(x := x.to(self.b), self.spectra.sum(0))
        if self.total is None:
            return blurred
        return blurred + self.total * (self.total * x).sum((-2, -1), keepdim=True)

    def chi2(self, images: Tensor) -> Tensor:
        """χ² per real datum for each of (batch, n, n); near 1 for a good fit."""
        parts = (dot(x, self.hessian(x) - 2 * self.b) for x in images.to(self.b).split(4))
        chi2 = torch.cat(list(parts)).flatten() + self.c
        if self.nuisance:
            chi2 -= self.nuisance.best(images).square().sum(1)
        return chi2 / self.count

    def dirty_image(self, model: Tensor | None = None) -> Tensor:
        """The naturally weighted image of the data, less a model, in flux per dirty beam."""
        if model is None:
            return self.b / self.total_weight
        left = self.b - self.hessian(model)
        if self.nuisance:
            left -= self.nuisance.image_of(self.nuisance.best(model[None]))[0]
        return left / self.total_weight


def band_count(sky: Sky) -> int:
    return 1 + sum(FIRST_BAND_CYCLES << k < sky.size / 2 for k in range(12))


def cycles_of(rows: Visibilities, sky: Sky) -> np.ndarray:
    """Across the field, along whichever axis has more."""
    return np.maximum(np.abs(rows.u), np.abs(rows.v)) * sky.field_rad


def bands_of(rows: Visibilities, sky: Sky) -> np.ndarray:
    return np.digitize(cycles_of(rows, sky), FIRST_BAND_CYCLES << np.arange(band_count(sky) - 1))


def by_band(rows: Visibilities, sky: Sky) -> Iterator[tuple[int, np.ndarray]]:
    """Each band that holds any of the rows, and which those are."""
    bands = bands_of(rows, sky)
    for band in np.flatnonzero(np.bincount(bands)).tolist():
        yield band, np.flatnonzero(bands == band)


def convolve(x: Tensor, spectrum: Tensor) -> Tensor:
    """Convolve images (..., n, n), without wrapping, by a kernel's real FFT (2n, n + 1)."""
    n = x.shape[-1]
    return torch.fft.irfft2(torch.fft.rfft2(x, (2 * n, 2 * n)).mul_(spectrum))[..., :n, :n]
