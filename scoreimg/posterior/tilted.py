"""The tilt: a prior's denoiser, moved by the likelihood, is the posterior's denoiser.

Tilting p(x₀|x) by exp(λᵀx₀) moves its mean to D(x + σ²λ, σ). With λ the likelihood's gradient
at that mean, and u = σ²λ,

    u = σ²(b − H(m + κu)),    m = D(x + u, σ).

For κ = 0, m is E[x₀|x, y], exactly so when p(x₀|x) is Gaussian.
"""

import torch
from torch import Tensor

from scoreimg.cg import dot
from scoreimg.posterior.solver import Likelihood
from scoreimg.priors.guide import Routine
from scoreimg.priors.prior import Prior

_CG_STEPS, CG_RTOL = 4, 0.05


class Tilt:
    """The equation for z = x + u at one level."""

    def __init__(self, systems: Likelihood, routine: Routine, x: Tensor, sigma: float) -> None:
        self.x, self.sigma, self.kappa = x, sigma, routine.kappa
        self.system = systems.at((1 + routine.kappa) * sigma**2, routine.tilt_cap)

    def residual(self, z: Tensor, m: Tensor) -> Tensor:
        u, system = z - self.x, self.system
        return self.sigma**2 * (system.b - system.hessian(m + self.kappa * u)) - u

    def step(self, z: Tensor, m: Tensor) -> Tensor:
        """Newton's, taking the denoiser's Jacobian as 1."""
        return self.system.solve(self.residual(z, m), _CG_STEPS, CG_RTOL)


class TiltedDenoiser:
    """E[x₀|x, y] at one level after another, each solved from the last one's z = x + u."""

    def __init__(self, prior: Prior, systems: Likelihood) -> None:
        self.prior, self.systems = prior, systems
        self.last: tuple[Tensor, Tensor, float] | None = None

    def __call__(self, x: Tensor, sigma: float) -> Tensor:
        tilt = Tilt(self.systems, self.prior.routine, x, sigma)
        if self.last is None:
            z = m = tilt.step(torch.zeros_like(x), torch.zeros_like(x))
        else:
            z, m, former_sigma = self.last
            # What the denoiser took for noise must shrink with σ, or it starts to look like sky.
            z = torch.lerp(m, z, sigma / former_sigma)
        z = z + tilt.step(z, m)
        m = self.prior.denoise(z, sigma)
        step = tilt.step(z, m)
        # Where the data are weaker than the diffusion's noise, one call has converged.
        if sigma**2 * self.systems.largest > 1:
            z, m, step = self._refined(tilt, (z, m, step))
        z, m = z + step, m + step
        self.last = z, m, sigma
        return m + tilt.kappa * (z - x)

    def _refined(self, tilt: Tilt, first: tuple[Tensor, Tensor, Tensor]) -> list[Tensor]:
        """A second call, mixed with the first by Anderson's weight."""
        z = first[0] + first[2]
        m = self.prior.denoise(z, tilt.sigma)
        step = tilt.step(z, m)
        change = step - first[2]
        weight = (dot(step, change) / dot(change, change)).nan_to_num().clamp(-2, 1)
        return [torch.lerp(new, old, weight) for new, old in zip((z, m, step), first, strict=True)]
