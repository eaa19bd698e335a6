"""The course of a fit: search for the best mode, let it move, learn the spectra, then refine."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scoreimg.vlbi.align import normalised, shift_to_centre, similarity
from scoreimg.vlbi.field import Field
from scoreimg.vlbi.linear import Linearised, scaled
from scoreimg.vlbi.mgvi import Approximation, Effort, iterate, tempered
from scoreimg.vlbi.model import MovieModel, Problem

_COARSE, _FINE = 4, 9
"""Pixels for each fringe of the longest baseline."""
_SEARCH_POWERS = (0.001, 0.003, 0.003, 0.01, 0.01, 0.03, 0.03, 0.1, 0.1)
_THAW_POWERS = (0.01, 0.03, 0.1, 0.3, 1.0)
_WIDTHS = (0.25, 0.9)
"""The range of the starting Gaussians' standard deviations, in fringes."""
SAME_IMAGE = 0.9
"""The least correlation."""
_ALIKE = 1.5
"""In roots of the energy, which is how much it varies with the noise and the samples."""
_MOST_MODES = 3
_GENTLE = 2 / 3
"""The search narrows the prior by this factor: wilder samples throw the mean into false modes."""


class Step(NamedTuple):
    size: int
    effort: Effort
    power: float = 1.0
    """Of the likelihood."""
    learns: bool = True


class Progress(NamedTuple):
    """All that is needed to carry on a fit."""

    mean: Tensor
    done: int
    """Steps taken since the search."""
    agreement: float
    """How like the chosen start the others are: their median correlation with it."""


class Mode(NamedTuple):
    """One image that fits."""

    field: Field
    fitted: Approximation

    def image(self, size: int | None = None) -> Tensor:
        """The mean over the samples and the planes, with unit flux."""
        return normalised(replace(self.field, pixels=size)(self.fitted.samples).value).mean((0, 1))


def schedule(problem: Problem, iterations: int, pairs: int) -> list[Step]:
    """The MGVI iterations that follow the search."""
    layout = problem.layout
    coarse, fine = layout.size_for(_COARSE), layout.size_for(_FINE)
    return [
        *(Step(coarse, Effort(3), power, learns=False) for power in _THAW_POWERS),
        *[Step(coarse, Effort(min(4, pairs)))] * (iterations - iterations // 3),
        *[Step(fine, Effort(min(4, pairs)))] * (iterations // 3),
        Step(fine, Effort(pairs)),
        *[Step(layout.sky.size, Effort(pairs))] * 2,
    ]


def generator(*key: int) -> torch.Generator:
    """Each part of a fit has its own, so a resumed fit equals an unbroken one."""
    return torch.Generator().manual_seed(int(np.random.SeedSequence(key).generate_state(1)[0]))


def search(problem: Problem, starts: int, seed: int) -> Iterator[Approximation]:
    """Fit still, coarse images from Gaussians of several widths, as the likelihood fades in.

    These are MGVI fits too. The posterior's peak is no guide: closures ignore scale, so it is a
    faint copy of the source on a bright, smooth background that no baseline sees.
    """
    layout = problem.layout
    size = layout.size_for(_COARSE)
    model = problem.model(size, moving=False, learns=False)
    fringes = (np.arange(size) - size // 2) * layout.sky.field_rad / size / layout.resolution_rad
    radius = problem.like.new_tensor(np.hypot.outer(fringes, fringes))

    def gentle(latent: Tensor) -> Linearised:
        return scaled(latent, _GENTLE).then(model)

    for start, width in enumerate(np.geomspace(*_WIDTHS, 2 * starts + 1)[1::2]):
        random = generator(seed, 0, start)
        blob = torch.exp(-0.5 * (radius / width) ** 2)
        mean = model.field.still((blob + 0.1 * blob.mean()).log()) / _GENTLE
        mean += 0.1 * torch.randn(len(mean), generator=random).to(mean)
        for power in _SEARCH_POWERS:
            mean = iterate(tempered(gentle, power), mean, Effort(2), random).mean
        found = iterate(tempered(gentle, _SEARCH_POWERS[-1]), mean, Effort(4), random)
        yield Approximation(_GENTLE * found.mean, _GENTLE * found.offsets, found.energy)


def choose(problem: Problem, modes: Iterable[Approximation]) -> Progress:
    """Take the search's mode of lowest energy."""
    best, *others = _ranked(problem, modes)
    agreement = np.median([similarity(other.image(), best.image()) for other in others or [best]])
    return Progress(best.fitted.mean, 0, float(agreement))


def rivals(problem: Problem, modes: Iterable[Approximation]) -> list[Approximation]:
    """The search's next best images, where they differ from the chosen one and might beat it."""
    return [mode.fitted for mode in alike(_ranked(problem, modes))[1:_MOST_MODES]]


def alike(modes: Iterable[Mode]) -> list[Mode]:
    """The best, and then each different image that fits about as well."""
    best, *others = sorted(modes, key=lambda mode: mode.fitted.energy)
    kept, most = [best], best.fitted.energy + _ALIKE * math.sqrt(best.fitted.energy)
    for mode in others:
        different = all(similarity(mode.image(), each.image()) < SAME_IMAGE for each in kept)
        if different and mode.fitted.energy < most:
            kept.append(mode)
    return kept


def _ranked(problem: Problem, found: Iterable[Approximation]) -> list[Mode]:
    field = problem.model(problem.layout.size_for(_COARSE), moving=False, learns=False).field
    return [Mode(field, each) for each in sorted(found, key=lambda each: each.energy)]


def refine(
    problem: Problem, mean: Tensor, steps: list[Step], seed: int, points: int, done: int = 0
) -> Iterator[Approximation]:
    """Take the steps after the first `done`, from the mean that those (or the search) left."""
    model_for = cache(problem.model)
    previous = model_for(steps[max(done - 1, 0)].size, done > 0, True)
    for number, step in enumerate(steps[done:], start=done):
        model = model_for(step.size, True, step.learns)
        mean = model.field.refine(mean, previous.field)
        if number < len(steps) - 2:
            mean = _centred(model, mean)
        random = generator(seed, 1, number)
        held = points if step.learns else 0
        result = iterate(tempered(model, step.power), mean, step.effort, random, held)
        mean, previous = result.mean, model
        yield result


def _centred(model: MovieModel, mean: Tensor) -> Tensor:
    """The prior is the same everywhere, so the source is free to drift towards the edge."""
    image = normalised(model.field(mean[None]).value)[0].mean(0)
    return model.field.rolled(mean, shift_to_centre(image).round().int().tolist())
