"""Linear unknowns δ beside the image: z = Ax + Jδ + noise, with a Gaussian prior on δ.

Taking real parts, U = JᴴWA, G = JᴴWJ + the prior's precision, and q = JᴴWz + the prior's pull.
Given an image, δ ~ N(G⁻¹(q − Ux), G⁻¹). Marginalising it leaves H − UᵀG⁻¹U and b − UᵀG⁻¹q.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from scoreimg.posterior.prolates import analysed, synthesised


class Coupling(NamedTuple):
    """One band's U = mix · rows, in few rows and on few prolate functions."""

    band: int
    basis: Tensor | None
    rows: Tensor
    mix: Tensor

    def times(self, x: Tensor) -> Tensor:
        return analysed(x, self.basis) @ self.rows.T @ self.mix.T

    def transposed(self, values: Tensor) -> Tensor:
        return synthesised(values @ self.mix @ self.rows, self.basis)

    def to(self, device: torch.device, dtype: torch.dtype | None = None) -> Self:
        basis = None if self.basis is None else self.basis.to(device, dtype)
        return type(self)(self.band, basis, self.rows.to(device, dtype), self.mix.to(device, dtype))


@dataclass(frozen=True, eq=False)
class Nuisance:
    """By band, so that it can be capped as the data are; in units that make G the identity."""

    couplings: Sequence[Coupling]
    """The first band's is in double precision, which its capping needs."""
    precisions: Tensor
    """JᴴWJ, (band, mode, mode)."""
    pulls: Tensor
    """JᴴWz, (band, mode)."""
    prior: Tensor
    prior_pull: Tensor
    whitening: Tensor
    """δ times this gives the unknowns in their own units."""

    def __len__(self) -> int:
        return len(self.prior)

    def in_units_of(self, flux: float) -> Self:
        return replace(self, couplings=[x._replace(mix=x.mix * flux) for x in self.couplings])

    def to(self, device: torch.device) -> Self:
        tensors = self.precisions, self.pulls, self.prior, self.prior_pull, self.whitening
        return type(self)([x.to(device) for x in self.couplings], *(x.to(device) for x in tensors))

    def best(self, images: Tensor) -> Tensor:
        """The mean of δ given each image, (batch, mode)."""
        taken = (each.times(images.to(each.rows)).double() for each in self.couplings)
        return (self.prior_pull + self.pulls.sum(0)).expand(len(images), -1) - sum(taken)

    def image_of(self, values: Tensor) -> Tensor:
        """Uᵀδ: what each of (batch, mode) adds to b."""
        return torch.stack([x.transposed(values.to(x.rows)).double() for x in self.couplings]).sum(
            0
        )
