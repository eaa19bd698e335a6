"""The tilted sampler: a prior's denoiser, moved by the likelihood, is the posterior's denoiser.

Tilting p(x₀|x) by exp(λᵀx₀) moves its mean to D(x + σ²λ, σ). With λ the likelihood's gradient
at that mean, and u = σ²λ,

    u = σ²(b − H(m + κu)),    m = D(x + u, σ).

For κ = 0, m is E[x₀|x, y], exactly so when p(x₀|x) is Gaussian.
"""

import math
from collections import deque

import numpy as np
import torch
from torch import Tensor

from scoreimg.cg import dot
from scoreimg.posterior.likelihood import Likelihood
from scoreimg.posterior.refocus import refocused
from scoreimg.posterior.solver import System, Systems
from scoreimg.priors.diffusion import Noise, Tick, reverse_diffusion
from scoreimg.priors.guide import Guide, measured_by_octave
from scoreimg.priors.prior import Prior

KAPPA = 0.05
"""Bounds u, which keeps the network's input near what it was trained on."""

_CAP = 300.0  # of σ²H; see solver.py
_LEVEL_RATIO, _GUIDED_LEVEL_RATIO = 1.28, 1.35
_GUIDE_LAG = 1.2  # the least ratio of levels that a guided network has seen
_LOWEST_LEVEL = 1e-6  # float32 resolves little less beside a peak of 1
_CG_STEPS, _CG_RTOL = 4, 0.05


class TiltedSampler:
    """Samples images in units in which their peak is near 1."""

    def __init__(
        self, likelihood: Likelihood, prior: Prior, device: torch.device, steps: int | None = None
    ) -> None:
        self.prior, self.systems = prior, Systems(likelihood, device)
        self.levels = noise_levels(prior, self.systems, steps)
        self.steps = len(self.levels)

    def __call__(self, noise: Noise, tick: Tick = lambda: None) -> Tensor:
        denoiser = TiltedDenoiser(self.prior, self.systems)
        samples = reverse_diffusion(denoiser, self.levels, noise, tick)
        return refocused(samples, self.systems.at(self.levels[-1] ** 2, math.inf), noise())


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


class TiltedDenoiser:
    """E[x₀|x, y] at one level after another, each solved from the last one's z = x + u."""

    def __init__(self, prior: Prior, systems: Systems) -> None:
        self.prior, self.systems = prior, systems
        self.last: tuple[Tensor, Tensor, float] | None = None
        self.earlier: deque[tuple[float, Tensor]] = deque()

    def __call__(self, x: Tensor, sigma: float) -> Tensor:
        system = self.systems.at((1 + KAPPA) * sigma**2, _CAP)
        if self.last is None:
            z = m = _correction(system, x, torch.zeros_like(x), torch.zeros_like(x))
        else:
            z, m, former_sigma = self.last
            # What the denoiser took for noise must shrink with σ, or it starts to look like sky.
            z = torch.lerp(m, z, sigma / former_sigma)
        z = z + _correction(system, x, z, m)
        guide = self._guide(system, sigma, z - x) if self.prior.guided else None
        m = self.prior.denoise(z, sigma, guide)
        step = _correction(system, x, z, m)
        # One call is enough if it is guided, or the data are weaker than the diffusion's noise.
        if not guide and sigma**2 * self.systems.largest > 1:
            z, m, step = self._refined(system, x, sigma, (z, m, step))
        self.last = z + step, m + step, sigma
        corrected = step + KAPPA * (z + step - x)
        if guide:
            self.earlier.append((sigma, torch.stack([m + corrected, corrected], 1)))
        return m + corrected

    def _guide(self, system: System, sigma: float, tilt: Tensor) -> Guide:
        while len(self.earlier) > 1 and self.earlier[1][0] > _GUIDE_LAG * sigma:
            self.earlier.popleft()
        tilt = tilt[:, None]
        earlier = self.earlier[0][1] if self.earlier else torch.cat([0 * tilt] * 2, 1)
        return Guide(torch.cat([earlier, tilt], 1), measured_by_octave(system.circulant_inverse))

    def _refined(
        self, system: System, x: Tensor, sigma: float, first: tuple[Tensor, Tensor, Tensor]
    ) -> list[Tensor]:
        """A second call, mixed with the first by Anderson's weight."""
        z = first[0] + first[2]
        m = self.prior.denoise(z, sigma)
        step = _correction(system, x, z, m)
        change = step - first[2]
        weight = (dot(step, change) / dot(change, change)).nan_to_num().clamp(-2, 1)
        return [torch.lerp(new, old, weight) for new, old in zip((z, m, step), first, strict=True)]


def _correction(system: System, x: Tensor, z: Tensor, m: Tensor) -> Tensor:
    """Newton's step for z, taking the denoiser's Jacobian as 1."""
    u = z - x
    gradient = system.b - system.hessian(m + KAPPA * u)
    return system.solve(system.s / (1 + KAPPA) * gradient - u, _CG_STEPS, _CG_RTOL).x
