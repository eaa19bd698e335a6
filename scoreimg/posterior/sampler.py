"""The default sampler: reverse diffusion, with a denoiser that the likelihood tilts."""

import math

import numpy as np
import torch
from scipy.integrate import cumulative_trapezoid
from torch import Tensor

from scoreimg.posterior.guided import GuidedDenoiser
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.refocus import refocused
from scoreimg.posterior.relax import relaxed
from scoreimg.posterior.solver import Systems
from scoreimg.posterior.tilted import TiltedDenoiser
from scoreimg.priors.diffusion import Noise, Tick, reverse_diffusion
from scoreimg.priors.prior import Prior

_LEVEL_RATIO, _GUIDED_LEVEL_RATIO = 1.28, 1.35
# With one call a level, faint extended flux converges only if the levels that decide it lie closer.
_CROWDED_AT, _CROWDED_WIDTH, _CROWDING = 0.7, 1.1, 1.5  # σ; in ln σ; the added density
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
        self.quadratic, self.flux_jy = quadratic.to(device), flux_jy
        self.levels = noise_levels(prior, self.systems, steps, spacing)
        self.steps = len(self.levels)

    def __call__(self, noise: Noise, tick: Tick = lambda: None) -> Tensor:
        kind = GuidedDenoiser if self.prior.guided else TiltedDenoiser
        samples = reverse_diffusion(kind(self.prior, self.systems), self.levels, noise, tick)
        lowest = self.levels[-1]
        samples = refocused(samples, self.systems.at(lowest**2, math.inf), noise())
        return relaxed(samples, self._chi2, self.quadratic.count, self.systems, lowest, noise)

    def _chi2(self, samples: Tensor) -> Tensor:
        return self.quadratic.chi2(self.flux_jy * samples.double())


def noise_levels(
    prior: Prior, systems: Systems, steps: int | None = None, spacing: float = 1.0
) -> list[float]:
    """From above the largest Fourier amplitude of any image, which the total flux needs, to below
    the error of the best-measured mode. `spacing` stretches the default step in log σ.
    """
    top = min(prior.sde.sigma_range[1], systems.size / 4)
    bottom = max(_LOWEST_LEVEL, min(2e-3, 0.3 / math.sqrt(systems.largest)))
    ratio = (_GUIDED_LEVEL_RATIO if prior.guided else _LEVEL_RATIO) ** spacing
    logs = np.linspace(math.log(top), math.log(bottom), 400)
    crowd = np.exp(-0.5 * ((logs - math.log(_CROWDED_AT)) / _CROWDED_WIDTH) ** 2)
    density = (1 + prior.guided * _CROWDING * crowd) / math.log(ratio)
    count = cumulative_trapezoid(density, -logs, initial=0)
    places = np.linspace(0, count[-1], steps or 1 + math.ceil(count[-1]))
    return np.exp(np.interp(places, count, logs)).tolist()
