"""Draw skies under a score prior, from the closures that a fit of the field has solved."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scoreimg.errors import ScoreimgError
from scoreimg.posterior.prolates import prolates
from scoreimg.posterior.tangent import drawn
from scoreimg.priors.diffusion import Noise, Tick
from scoreimg.priors.prior import LearnedPrior
from scoreimg.vlbi.align import normalised, resized
from scoreimg.vlbi.amplitudes import with_amplitudes
from scoreimg.vlbi.any_sky import AnySky
from scoreimg.vlbi.field import HYPERPARAMETERS
from scoreimg.vlbi.fit import Mode, generator
from scoreimg.vlbi.model import Problem
from scoreimg.vlbi.variation import Variation

BATCH = 4
"""The first of each sets what they share, so the samples do not depend on the machine."""
_VARYING_PIXELS = 3  # a fringe; finer variation is not drawn
_SIZE, _PIXELS = 64, (4, 11)  # of the grids that closures are rehearsed on: a side, and a fringe
_HEAT = 1.22
"""Times the prior's. Sparse data leave most detail to the network, whose draws are too alike."""
_STREAM = 3  # after the search's, the fit's and the spectra's


class Redrawn(NamedTuple):
    sky: Tensor
    variation: Variation
    excitation: Tensor

    def planes(self, frame: np.ndarray, band: np.ndarray) -> Tensor:
        return self.sky * self.variation.at(frame, band, self.excitation).exp()


class Redrawer:
    """The samples take the modes in turn."""

    def __init__(
        self,
        problem: Problem,
        modes: Sequence[Mode],
        prior: LearnedPrior,
        seed: int,
        steps: int | None = None,
    ) -> None:
        layout = problem.layout
        self._modes, self._seed, self._steps = modes, seed, steps
        self._prior = prior.with_routine(heat=_HEAT * prior.routine.heat)
        pixels = np.clip(_SIZE / layout.fringes, *_PIXELS)
        size, self._size = max(_SIZE // 2, layout.any_size_for(pixels)), layout.sky.size
        self._transform = problem.transform_on(size)
        self._basis = prolates(size, math.ceil(layout.fringes)).to(problem.like)
        coarse = problem.model(layout.size_for(_VARYING_PIXELS)).field
        self._varying = replace(coarse, pixels=size)
        field, best = modes[0]
        mean = normalised(field(best.samples).value).mean(0, keepdim=True)
        first = problem.model(field.shape[2]).transform(mean).value[0]
        self._residuals = with_amplitudes(problem.closures, layout.frame, first)
        self._sums: dict[int, Tensor] = {}
        for number in range(len(modes)):
            self._sums[number] = self._likelihood(number)[0].sums

    @torch.inference_mode()
    def __call__(self, indices: range, tick: Tick = lambda: None) -> list[Redrawn]:
        likelihoods, variations = zip(*map(self._likelihood, indices), strict=True)
        start = likelihoods[0].start
        noise = Noise(self._seed, indices, len(start), start.device)
        skies = drawn(likelihoods, self._prior, noise, self._steps, tick).relu()
        if not skies.isfinite().all():
            raise ScoreimgError("the sampler diverged; try another --seed or --prior")
        each = zip(skies, variations, likelihoods, strict=True)
        shown = replace(self._varying, pixels=self._size)
        return [
            Redrawn(resized(sky, self._size), replace(variation, field=shown), own.varied(sky))
            for sky, variation, own in each
        ]

    def _likelihood(self, index: int) -> tuple[AnySky, Variation]:
        turn, number = divmod(index, len(self._modes))
        field, fitted = self._modes[number]
        latent = fitted.samples[turn % len(fitted.samples)]
        log = replace(field, pixels=self._varying.pixels)(latent[None]).value[0]
        start = (log - log.mean((1, 2), keepdim=True)).exp().mean(0)
        variation = Variation(self._varying, latent[:HYPERPARAMETERS])
        excitation = self._varying.refine(latent, field)[HYPERPARAMETERS:]
        varying = (variation, excitation) if len(field.frame) > 1 else None
        random, sums = generator(self._seed, _STREAM, index), self._sums.get(number)
        seen = self._transform, self._residuals, self._basis
        sky = AnySky(*seen, start / start.max(), random, varying, sums)
        return sky, variation
