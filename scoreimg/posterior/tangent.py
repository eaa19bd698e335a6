"""A likelihood that is not linear in the image, replaced by its tangent at each sample's estimate.

With few stations the gains and the sky trade freely, so no one tangent serves all the samples. The
data are few too, so each tangent is diagonalised, and capped mode by mode.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from scoreimg.posterior.guided import GuidedDenoiser
from scoreimg.posterior.prolates import analysed, synthesised
from scoreimg.posterior.sampler import levels_below
from scoreimg.posterior.solver import Solvable
from scoreimg.priors.diffusion import Noise, Tick, reverse_diffusion
from scoreimg.priors.prior import Prior
from scoreimg.priors.turned import Turned

SPACING = 1.4
"""The step between levels, over the prior's."""
_FITTING, _SETTLED = 0.12, 0.002
"""Of the start's norm: the levels between which estimates fit the data, and still change."""


class Curved(Protocol):
    """One sample's likelihood, for an image with a peak near 1."""

    start: Tensor
    """An image that fits the data."""
    basis: Tensor
    """Products of two of its rows span all that the data see."""

    def linear(self) -> tuple[Tensor, Tensor]:
        """The tangent: white data, and the rows that predict them from a sky's coefficients."""

    def follow(self, image: Tensor) -> bool:
        """Move the tangent towards `image`, unless it holds there already."""


@dataclass(frozen=True)
class TangentSystem(Solvable):
    s: float
    b: Tensor
    basis: Tensor
    rows: Tensor
    """(sample, mode, coefficient). They are orthogonal, and their outer products sum to H."""
    eigenvalues: Tensor
    kept: Tensor
    """The share of each mode's weight that capping leaves."""
    circulant_inverse: Tensor

    def hessian(self, x: Tensor) -> Tensor:
        return self._through(x, self.kept)

    def guess(self, r: Tensor) -> Tensor:
        weights = self.s * self.kept
        return r - self._through(r, weights / (1 + weights * self.eigenvalues))

    def _through(self, x: Tensor, weights: Tensor) -> Tensor:
        """`x` may hold the batch several times over."""
        each = analysed(x, self.basis).unflatten(0, (-1, len(self.rows))).transpose(0, 1)
        each = (each @ self.rows.mT * weights[:, None]) @ self.rows
        return synthesised(each.transpose(0, 1).flatten(0, 1), self.basis)


class Tangents:
    """Gives the `TangentSystem` of a batch at any s and cap."""

    def __init__(self, likelihoods: Sequence[Curved]) -> None:
        self.likelihoods, start = likelihoods, likelihoods[0].start
        self.size, self.basis = len(start), likelihoods[0].basis
        self.norm = float(start.norm())
        self._each = [_diagonalised(each) for each in likelihoods]
        self._stack()
        first = self.eigenvalues[0]
        self.count, self.largest = int((first > 0).sum()), float(first.max())
        spectra = (torch.fft.rfft2(synthesised(x, self.basis)) for x in self.rows[0].split(64))
        powers = [each.abs().square().sum(0) for each in spectra]
        self.circulant = torch.stack(powers).sum(0) / self.size**2

    def follow(self, images: Tensor) -> None:
        for index, (likelihood, image) in enumerate(zip(self.likelihoods, images, strict=True)):
            if likelihood.follow(image):
                self._each[index] = _diagonalised(likelihood)
        self._stack()

    def _stack(self) -> None:
        parts = (pad_sequence(list(x), batch_first=True) for x in zip(*self._each, strict=True))
        self.rows, self.eigenvalues, self.data = parts

    def at(self, s: float, cap: float) -> TangentSystem:
        kept = 1 / (1 + self.eigenvalues * (s / cap))
        b = synthesised(((kept * self.data)[:, None] @ self.rows)[:, 0], self.basis)
        left = 1 / (1 + s * self.circulant / (1 + self.circulant * (s / cap)))
        return TangentSystem(s, b, self.basis, self.rows, self.eigenvalues, kept, left)


def _diagonalised(likelihood: Curved) -> tuple[Tensor, Tensor, Tensor]:
    data, rows = likelihood.linear()
    eigenvalues, turn = torch.linalg.eigh(rows.double() @ rows.double().T)
    turn = turn.to(rows)
    return turn.T @ rows, eigenvalues.clamp(min=0).to(rows), data @ turn


class TangentDenoiser(GuidedDenoiser):
    """Moves the tangents to its estimates, as soon as those fit the data."""

    def __init__(self, prior: Prior, tangents: Tangents) -> None:
        super().__init__(prior, tangents)
        self.tangents = tangents

    def __call__(self, x: Tensor, sigma: float) -> Tensor:
        estimate = super().__call__(x, sigma)
        if _SETTLED < sigma / self.tangents.norm < _FITTING:
            self.tangents.follow(estimate)
        return estimate

    def levels(self, steps: int | None = None, spacing: float = 1.0) -> list[float]:
        # No mode exceeds the norm. Far above it, rich data can lock a negative haze into the sky.
        top = self.tangents.norm
        return levels_below(top, self.prior, self.tangents, steps, SPACING * spacing)


def drawn(
    likelihoods: Sequence[Curved],
    prior: Prior,
    noise: Noise,
    steps: int | None = None,
    tick: Tick = lambda: None,
) -> Tensor:
    """One sample under each likelihood."""
    denoise = TangentDenoiser(Turned(prior, noise.samples), Tangents(likelihoods))
    return reverse_diffusion(denoise, denoise.levels(steps), noise, tick, prior.routine.heat)
