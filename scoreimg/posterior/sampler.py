"""The default sampler: reverse diffusion, with a denoiser that the likelihood tilts."""

import math

import numpy as np
import torch
from torch import Tensor

from scoreimg.posterior.guided import GuidedDenoiser
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.solver import Systems
from scoreimg.posterior.tilted import TiltedDenoiser
from scoreimg.priors.diffusion import Denoiser, Noise, Tick, reverse_diffusion
from scoreimg.priors.prior import Prior
from scoreimg.priors.turned import Turned

_HIDDEN_SIGMAS = 10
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
        denoise: Denoiser = TiltedDenoiser(self.prior, self.systems)
        if self.prior.guided:
            denoise = GuidedDenoiser(Turned(self.prior, noise.samples), self.systems)
        return reverse_diffusion(denoise, self.levels, noise, tick, self.prior.routine.heat)


def noise_levels(
    prior: Prior, systems: Systems, steps: int | None = None, spacing: float = 1.0
) -> list[float]:
    """From above the largest Fourier amplitude of any image, which the total flux needs, to below
    the error of the best-measured mode. `spacing` stretches the default step in log σ.
    """
    # In faint data, a source that is far brighter than the peak's estimate may be hiding.
    top = min(prior.sde.sigma_range[1], max(systems.size / 4, _HIDDEN_SIGMAS * systems.noise))
    bottom = max(_LOWEST_LEVEL, min(2e-3, 0.3 / math.sqrt(systems.largest)))
    count = 1 + math.ceil(math.log(top / bottom, prior.routine.ratio**spacing))
    return np.geomspace(top, bottom, steps or count).tolist()
