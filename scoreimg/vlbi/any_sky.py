"""Closures as a likelihood of one image, for a prior other than the field's.

Each plane is the image times the exponential of a variation, which is marginalised.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.linalg import solve_triangular

from scoreimg.posterior.prolates import analysed
from scoreimg.vlbi.linear import Linearised
from scoreimg.vlbi.metric import Metric
from scoreimg.vlbi.transforms import Transform
from scoreimg.vlbi.variation import steady

_PIXELS_AT_ONCE = 2**20
_PINNED = (0.02, 0.2, 0.2)  # the share by which the scale may move, and the pixels along y and x
_STRAIGHT, _TOO_BENT = 0.2, 10.0
"""What a tangent misses, in χ² a datum: too little to matter, and too much to correct in a step."""
_DECISIVE = 500
"""So many measured directions leave a still image no room to stray from its first tangent."""
_HALVINGS, _SETTLING_STEPS = 4, 4


class Touch(NamedTuple):
    """The residuals at one sky and variation, and their derivatives."""

    image: Tensor
    excitation: Tensor
    residuals: Tensor
    by_sky: Tensor
    """Along products of two rows of the basis."""
    by_variation: Tensor
    root: Tensor
    """Of the covariance that noise and variation give the residuals."""


class AnySky:
    """One sample's likelihood. Closures fix neither scale nor position, so both are `start`'s."""

    def __init__(
        self,
        transform: Transform,
        residuals: Callable[[Tensor], Linearised],
        basis: Tensor,
        start: Tensor,
        generator: torch.Generator,
        varying: tuple[Callable[[Tensor], Linearised], Tensor] | None = None,
        sums: Tensor | None = None,
    ) -> None:
        """`varying` is a variation and its excitations. `sums` may be those of a similar sky."""
        self._transform, self._residuals = transform, residuals
        self.basis, self.start = basis, start
        self._variation, excitation = varying or (steady, start.new_zeros(0))
        self.sums = self._informative(excitation, generator) if sums is None else sums
        """(datum, residual): the few combinations that a sky near this one can change."""
        self._prior, self._noise = (
            torch.randn(len(x), generator=generator).to(start) for x in (excitation, self.sums)
        )
        self._pins, self._touch = self._pinning(excitation), self._touching(start, excitation)

    def linear(self) -> tuple[Tensor, Tensor]:
        """White data, and the rows that predict them from a sky's coefficients."""
        at = self._touch
        data = at.by_sky @ analysed(at.image, self.basis) + at.by_variation @ at.excitation
        both = torch.cat([(data - at.residuals)[:, None], at.by_sky], 1)
        white = solve_triangular(at.root, both.double(), upper=False).to(both)
        pinned = (self._pins * self.start).sum((1, 2))
        pins = analysed(self._pins, self.basis)
        return torch.cat([white[:, 0], pinned]), torch.cat([white[:, 1:], pins])

    def follow(self, image: Tensor) -> bool:
        """Touch at `image` instead, or as far towards it as is safe. False if there is no need."""
        at = self._touch
        if len(self.sums) > _DECISIVE and not len(self._prior):
            return False
        excitation, predicted = self._given(image)
        for share in 0.5 ** np.arange(_HALVINGS + 1):
            nearer = at.image.lerp(image, share), at.excitation.lerp(excitation, share)
            found = self.sums @ self._about(*nearer)[2].value[0]
            bend = float((found - at.residuals.lerp(predicted, share)).square().mean())
            if share == 1 and bend < _STRAIGHT:
                return False
            if bend < _TOO_BENT:
                break
        self._touch = self._touching(*nearer)
        return True

    def varied(self, image: Tensor) -> Tensor:
        """The excitations that go with a finished image."""
        for _ in range(_SETTLING_STEPS * bool(len(self._prior))):
            if not self.follow(image):
                break
        return self._given(image)[0]

    def _given(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """A draw of the excitations, by fitting fixed draws of them and of the noise; and the
        residuals that the tangent then predicts.
        """
        at = self._touch
        free, left = (
            at.by_variation,
            at.residuals + at.by_sky @ analysed(image - at.image, self.basis),
        )
        missed = (self._noise - left - free @ (self._prior - at.excitation))[:, None]
        excitation = (
            self._prior + torch.cholesky_solve(missed.double(), at.root)[:, 0].to(free) @ free
        )
        return excitation, left + free @ (excitation - at.excitation)

    def _touching(self, image: Tensor, excitation: Tensor) -> Touch:
        log, factor, seen = self._about(image, excitation)
        by_sky, by_variation = [], []
        for some in self.sums.split(max(1, _PIXELS_AT_ONCE // (factor.shape[1] * image.numel()))):
            planes = seen.pull(some).mul_(factor)
            by_sky.append(analysed(planes.sum(1), self.basis))
            by_variation.append(log.pull(planes.mul_(image)))
        free = torch.cat(by_variation)
        square = free.double() @ free.double().T
        root = torch.linalg.cholesky(square + torch.eye(len(free)).to(square))
        return Touch(image, excitation, self.sums @ seen.value[0], torch.cat(by_sky), free, root)

    def _about(self, image: Tensor, excitation: Tensor) -> tuple[Linearised, Tensor, Linearised]:
        log = self._variation(excitation)
        factor = log.value.exp()
        return log, factor, self._transform(image * factor).then(self._residuals)

    def _informative(self, excitation: Tensor, generator: torch.Generator) -> Tensor:
        sky, pixels = self.start, self.start.numel()
        log, factor, seen = self._about(sky, excitation)

        def push(v: Tensor) -> Tensor:
            change = v[:, None, :pixels].unflatten(2, sky.shape)
            return seen.push(factor * (change + sky * log.push(v[:, pixels:])))

        def pull(w: Tensor) -> Tensor:
            planes = factor * seen.pull(w)
            return torch.cat([planes.sum(1).flatten(1), log.pull(sky * planes)], 1)

        joint = Linearised(seen.value, push, pull)
        return Metric(joint, pixels + len(excitation), generator).constrained

    def _pinning(self, excitation: Tensor) -> Tensor:
        """Images whose products with a sky give its mean amplitude and its place, in σ."""
        factor = self._variation(excitation).value.exp()
        vis = self._transform(self.start * factor)
        matched = (vis.pull(vis.value.sgn()) * factor).sum((0, 1))
        pins, moves = (torch.stack([x, *torch.gradient(x)]) for x in (matched, self.start))
        return pins / ((pins * moves).sum((1, 2)).abs() * pins.new_tensor(_PINNED))[:, None, None]
