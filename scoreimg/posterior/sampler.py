"""The default sampler: reverse diffusion, with a denoiser that the likelihood tilts."""

import math

import numpy as np
import torch
from torch import Tensor

from scoreimg.posterior.guided import GuidedDenoiser
from scoreimg.posterior.likelihood import Likelihood
from scoreimg.posterior.refocus import refocused
from scoreimg.posterior.relax import relaxed
from scoreimg.posterior.solver import Systems
from scoreimg.posterior.tilted import TiltedDenoiser
from scoreimg.priors.diffusion import Noise, Tick, reverse_diffusion
from scoreimg.priors.prior import Prior

_LEVEL_RATIO, _GUIDED_LEVEL_RATIO = 1.28, 1.35
_GUIDED_HEAT = 0.025  # makes up for the variance that a default step loses by aiming at a mean
_LOWEST_LEVEL = 1e-6  # float32 resolves little less beside a peak of 1


class TiltedSampler:
    """Samples images in units in which their peak is near 1."""

    def __init__(
        self, likelihood: Likelihood, prior: Prior, device: torch.device, steps: int | None = None
    ) -> None:
        self.prior, self.systems = prior, Systems(likelihood, device)
        self.likelihood = likelihood.to(device)
        self.levels = noise_levels(prior, self.systems, steps)
        self.steps = len(self.levels)
        stride = min(1, len(noise_levels(prior, self.systems)) / self.steps)
        self.heat = 1 + _GUIDED_HEAT * stride if prior.guided else 1

    def __call__(self, noise: Noise, tick: Tick = lambda: None) -> Tensor:
        kind = GuidedDenoiser if self.prior.guided else TiltedDenoiser
        samples = reverse_diffusion(kind(self.prior, self.systems), self.levels, noise, tick, self.heat)
        lowest = self.levels[-1]
        samples = refocused(samples, self.systems.at(lowest**2, math.inf), noise())
        return relaxed(samples, self.likelihood, self.systems, lowest, noise)


def noise_levels(
    prior: Prior, systems: Systems, steps: int | None = None, spacing: float = 1.0
) -> list[float]:
    """From above the largest Fourier amplitude of any image, which the total flux needs, to below
    the error of the best-measured mode. `spacing` stretches the default step in log σ.
    """
    top = min(prior.sde.sigma_range[1], systems.size / 4)
    bottom = max(_LOWEST_LEVEL, min(2e-3, 0.3 / math.sqrt(systems.largest)))
    ratio = (_GUIDED_LEVEL_RATIO if prior.guided else _LEVEL_RATIO) ** spacing
    return np.geomspace(top, bottom, steps or 1 + math.ceil(math.log(top / bottom, ratio))).tolist()
