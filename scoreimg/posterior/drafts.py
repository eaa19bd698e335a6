"""Quick samples, to plan with."""

from dataclasses import replace

import numpy as np
import torch

from scoreimg.posterior.draw import draw
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.sampler import DiffusionSampler
from scoreimg.priors.prior import LearnedPrior
from scoreimg.workers import Pulse, this_worker

_SPACING = 1.8  # the step between levels, over the default
_SEED = 2**63  # beyond any user's


def drafts(
    quadratic: Quadratic, peak_jy: float, prior: LearnedPrior, indices: range, fine: bool = False
) -> np.ndarray:
    """(draft, y, x) in Jy/pixel. `fine` ones take all the levels."""
    worker, size = this_worker(), quadratic.size
    # The field and the kinds of gain hang on these, so a repeated run must draw the same.
    # They start low, so that no haze in the central hole misleads the plan.
    prior, spacing = replace(prior.with_routine(top=0), exact=True), 1.0 if fine else _SPACING
    sampler = DiffusionSampler(quadratic, peak_jy, prior, worker.device, spacing=spacing)

    def drafted(half: range, pulse: Pulse) -> torch.Tensor:
        return draw(sampler, half, size, _SEED, worker.device, lambda _: pulse())

    middle = len(indices) // 2 if worker.device.type == "cpu" else 0
    halves = [each for each in (indices[:middle], indices[middle:]) if each]
    return peak_jy * torch.cat(list(worker.map(drafted, halves))).numpy()
