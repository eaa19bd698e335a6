"""The tilted denoiser for a network that was trained inside it, which needs one call a level.

The tilt lags a level behind the estimate. The network makes up for that from the guide: an earlier
estimate, which the data have already corrected and which is far less noisy than x.
"""

from collections import deque

import torch
from torch import Tensor

from scoreimg.posterior.solver import Systems
from scoreimg.posterior.tilted import tilt_step, tilt_system
from scoreimg.priors.guide import Guide, measured_by_octave
from scoreimg.priors.prior import Prior

# Rehearsed priors have learned these four, so a change calls for new weights.
_VARIANCE, _CAP = 0.02, 30.0  # of the network's estimate, in σ²; of that times H
_CG_STEPS = 2
_LAG = 1.2  # the guide is from a level at least this much higher, however many levels there are


class GuidedDenoiser:
    """E[x₀|x, y] at one level after another."""

    def __init__(self, prior: Prior, systems: Systems) -> None:
        self.prior, self.systems = prior, systems
        self.last: tuple[Tensor, Tensor, float] | None = None
        self.earlier: deque[tuple[float, Tensor]] = deque()

    def __call__(self, x: Tensor, sigma: float) -> Tensor:
        if self.last is None:
            self.last = torch.zeros_like(x), torch.zeros_like(x), sigma
            self.earlier.append((sigma, torch.stack(self.last[:2], 1)))
        while len(self.earlier) > 1 and self.earlier[1][0] > _LAG * sigma:
            self.earlier.popleft()
        z, m, former_sigma = self.last
        system = tilt_system(self.systems, sigma)
        z = torch.lerp(m, z, sigma / former_sigma)
        z = z + tilt_step(system, x, z, m, _CG_STEPS)
        maps = torch.cat([self.earlier[0][1], (z - x)[:, None]], 1)
        m = self.prior.denoise(z, sigma, Guide(maps, measured_by_octave(system.circulant_inverse)))

        system = self.systems.at(_VARIANCE * sigma**2, _CAP)
        corrected = system.solve(system.s * (system.b - system.hessian(m)), _CG_STEPS, 0.05)
        self.last = z, m, sigma
        self.earlier.append((sigma, torch.stack([m + corrected, corrected], 1)))
        return m + corrected
