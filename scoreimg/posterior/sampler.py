"""The default sampler: reverse diffusion, with a denoiser that the likelihood tilts."""

import math

import numpy as np
import torch
from torch import Tensor

from scoreimg.posterior.guided import GuidedDenoiser
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.solver import Likelihood, Systems
from scoreimg.posterior.tilted import TiltedDenoiser
from scoreimg.priors.diffusion import Denoiser, Noise, Tick, reverse_diffusion
from scoreimg.priors.prior import Prior
from scoreimg.priors.turned import Turned

_HIDDEN_SIGMAS = 10
_SMOOTH_VARIANCE = 0.1  # of a mode; so little that those which are barely measured do not count
_LOWEST_LEVEL = 1e-6  # float32 resolves little less beside a peak of 1


class DiffusionSampler:
    """Samples images in units of `flux_jy` a pixel, in which their peak should be near 1."""

    def __init__(
        self,
        quadratic: Quadratic,
        flux_jy: float,
        prior: Prior,
        device: torch.device,
        steps: int | None = None,
        spacing: float = 1.0,
    ) -> None:
        self.prior, self.systems = prior, Systems(quadratic, device, flux=flux_jy)
        self.levels = noise_levels(prior, self.systems, steps, spacing)
        self.steps = len(self.levels)

    def __call__(self, noise: Noise, tick: Tick = lambda: None) -> Tensor:
        denoise: Denoiser = (
            GuidedDenoiser(Turned(self.prior, noise.samples), self.systems)
            if self.prior.guided
            else TiltedDenoiser(self.prior, self.systems)
        )
        return reverse_diffusion(denoise, self.levels, noise, tick, self.prior.routine.heat)


def noise_levels(
    prior: Prior, systems: Systems, steps: int | None = None, spacing: float = 1.0
) -> list[float]:
    """From above the largest Fourier amplitude of any image, which the total flux needs."""
    # In faint data, a source that is far brighter than the peak's estimate may be hiding.
    top = max(systems.size / 4, _HIDDEN_SIGMAS * systems.noise)
    top = min(top, prior.sde.sigma_range[1])
    if prior.routine.top:
        top = max(top, prior.routine.top * _smooth_norm(systems, prior.routine.tilt_cap))
    return levels_below(top, prior, systems, steps, spacing)


def levels_below(
    top: float, prior: Prior, systems: Likelihood, steps: int | None, spacing: float
) -> list[float]:
    """To below the error of the best-measured mode. `spacing` stretches the step in log σ."""
    bottom = max(_LOWEST_LEVEL, min(2e-3, 0.3 / math.sqrt(systems.largest)))
    count = 1 + math.ceil(math.log(top / bottom, prior.routine.ratio**spacing))
    return np.geomspace(top, bottom, steps or count).tolist()


def _smooth_norm(systems: Systems, cap: float) -> float:
    """Of the sky on the shortest baselines. The more they show, the more may lie within them."""
    system = systems.at(_SMOOTH_VARIANCE, cap)
    pull = system.s * systems.modes.coefficients(system.b.view(-1, systems.size, systems.size))
    left = torch.cholesky_inverse(system.low_factor)
    noise = system.s * (left.trace() - left.square().sum())
    return float(((pull @ left).square().sum(1).max() - noise).clamp(min=0).sqrt())
