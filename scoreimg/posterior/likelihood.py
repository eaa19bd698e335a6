"""The exact visibility likelihood, at a cost that does not depend on the number of visibilities.

χ²(x) = xᵀHx − 2bᵀx + c, with H = Re(AᴴWA), b = Re(AᴴWy) and c = yᴴWy. H is a convolution with
the naturally weighted dirty beam, exact on a grid of twice the size.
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
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import back_project


@dataclass(frozen=True, eq=False)
class Likelihood:
    beam: Tensor
    """H's kernel, (2n, 2n), with zero offset at [n, n]."""
    b: Tensor
    c: float
    count: int
    """The number of real data: two for each visibility."""

    @classmethod
    def of(cls, chunks: Iterable[Visibilities], sky: Sky) -> Self:
        """One pass over the data, which need not fit in memory."""
        offsets = Sky(2 * sky.size, sky.pixel_rad)
        beam, b = np.zeros((offsets.size,) * 2), np.zeros((sky.size,) * 2)
        c, count = 0.0, 0
        for chunk in chunks:
            beam += back_project(chunk.weight, offsets, chunk.u, chunk.v)
            b += back_project(chunk.weight * chunk.vis, sky, chunk.u, chunk.v)
            c += float(chunk.weight @ np.abs(chunk.vis) ** 2)
            count += 2 * len(chunk)
        return cls(torch.from_numpy(beam), torch.from_numpy(b), c, count)

    @property
    def size(self) -> int:
        return self.b.shape[-1]

    @property
    def total_weight(self) -> float:
        """H's diagonal: the precision with which a point source's flux is known."""
        return float(self.beam[self.size, self.size])

    def in_units_of(self, flux: float) -> Self:
        """The likelihood of images whose pixels count in units of `flux`."""
        return replace(self, beam=self.beam * flux**2, b=self.b * flux)

    def hessian(self, x: Tensor) -> Tensor:
        """Hx for images (..., n, n), in their precision."""
        n = self.size
        key = (x.dtype, x.device)
        if key not in self._spectra:
            spectrum = torch.fft.rfft2(torch.fft.ifftshift(self.beam)).real
            self._spectra[key] = spectrum.contiguous().to(x)
        product = torch.fft.rfft2(x, (2 * n, 2 * n)).mul_(self._spectra[key])
        return torch.fft.irfft2(product)[..., :n, :n]

    def chi2(self, images: Tensor) -> Tensor:
        """χ² per real datum for each of (batch, n, n); near 1 for a good fit."""
        x = images.to(self.b)
        return (dot(x, self.hessian(x) - 2 * self.b).flatten() + self.c) / self.count

    def dirty_image(self, model: Tensor | None = None) -> Tensor:
        """The naturally weighted image of the data, less a model, in flux per dirty beam."""
        left = self.b if model is None else self.b - self.hessian(model.to(self.b))
        return left / self.total_weight

    @cached_property
    def _spectra(self) -> dict[tuple[torch.dtype, torch.device], Tensor]:
        return {}
