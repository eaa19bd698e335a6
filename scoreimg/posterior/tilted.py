"""The tilt: a prior's denoiser, moved by the likelihood, is the posterior's denoiser.

Tilting p(x₀|x) by exp(λᵀx₀) moves its mean to D(x + σ²λ, σ). With λ the likelihood's gradient
at that mean, and u = σ²λ,

    u = σ²(b − H(m + κu)),    m = D(x + u, σ).

For κ = 0, m is E[x₀|x, y], exactly so when p(x₀|x) is Gaussian.
"""

import torch
from torch import Tensor

from scoreimg.cg import dot
from scoreimg.posterior.solver import System, Systems
from scoreimg.priors.prior import Prior

KAPPA = 0.05
"""Bounds u, which keeps the network's input near what it was trained on."""

_CAP = 300.0  # of σ²H; see solver.py
_CG_STEPS, _CG_RTOL = 4, 0.05


class TiltedDenoiser:
    """E[x₀|x, y] at one level after another, each solved from the last one's z = x + u."""

    def __init__(self, prior: Prior, systems: Systems) -> None:
        self.prior, self.systems = prior, systems
        self.last: tuple[Tensor, Tensor, float] | None = None

    def __call__(self, x: Tensor, sigma: float) -> Tensor:
        system = tilt_system(self.systems, sigma)
        if self.last is None:
            z = m = tilt_step(system, x, torch.zeros_like(x), torch.zeros_like(x))
        else:
            z, m, former_sigma = self.last
            # What the denoiser took for noise must shrink with σ, or it starts to look like sky.
            z = torch.lerp(m, z, sigma / former_sigma)
        z = z + tilt_step(system, x, z, m)
        m = self.prior.denoise(z, sigma)
        step = tilt_step(system, x, z, m)
        # Where the data are weaker than the diffusion's noise, one call has converged.
        if sigma**2 * self.systems.largest > 1:
            z, m, step = self._refined(system, x, sigma, (z, m, step))
        z, m = z + step, m + step
        self.last = z, m, sigma
        return m + KAPPA * (z - x)

    def _refined(
        self, system: System, x: Tensor, sigma: float, first: tuple[Tensor, Tensor, Tensor]
    ) -> list[Tensor]:
        """A second call, mixed with the first by Anderson's weight."""
        z = first[0] + first[2]
        m = self.prior.denoise(z, sigma)
        step = tilt_step(system, x, z, m)
        change = step - first[2]
        weight = (dot(step, change) / dot(change, change)).nan_to_num().clamp(-2, 1)
        return [torch.lerp(new, old, weight) for new, old in zip((z, m, step), first, strict=True)]


def tilt_system(systems: Systems, sigma: float) -> System:
    return systems.at((1 + KAPPA) * sigma**2, _CAP)


def tilt_step(system: System, x: Tensor, z: Tensor, m: Tensor, cg_steps: int = _CG_STEPS) -> Tensor:
    """Newton's step for z, taking the denoiser's Jacobian as 1."""
    u = z - x
    gradient = system.b - system.hessian(m + KAPPA * u)
    return system.solve(system.s / (1 + KAPPA) * gradient - u, cg_steps, _CG_RTOL)
