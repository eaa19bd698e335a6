"""What every kind of trial in `coverage` shares."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from scoreimg.analysis.coverage import Trial
from scoreimg.priors.diffusion import Noise, sample_prior
from scoreimg.priors.drawing import visible
from scoreimg.priors.prior import Prior
from scoreimg.runtime.batches import Advance
from scoreimg.sky import Sky
from scoreimg.training.datasets import SIMULATORS, open_dataset
from scoreimg.workers import this_worker

Outcome = tuple[Trial, float, np.floating[Any]]
"""The quantities, χ², and the mean's relative error."""


class Trials(NamedTuple):
    one: Callable[[Generator, Advance], Outcome]
    sky: Sky
    peak_jy: float | None
    noise_jy: float


def source_of_skies(
    truths: str | Path, prior: Prior | None, size: int
) -> Callable[[Generator], np.ndarray]:
    """Skies with a peak of 1."""
    if truths in SIMULATORS:
        return lambda rng: visible(SIMULATORS[str(truths)], rng, size)
    if truths != "prior":
        images = open_dataset(truths).training
        return lambda rng: images.draw(rng, size).numpy()
    device = this_worker().device

    def from_prior(rng: Generator) -> np.ndarray:
        assert prior
        image = sample_prior(prior, Noise(int(rng.integers(2**62)), [0], size, device))[0]
        return (image / image.max()).cpu().numpy()

    return from_prior
