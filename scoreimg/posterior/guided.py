"""The tilted denoiser for a network that was trained inside it, which needs one call a level.

The tilt lags a level behind the estimate. The network makes up for that from the guide: an earlier
estimate, which the data have already corrected and which is far less noisy than x.
"""

import math
from collections import deque

import torch
import torch.nn.functional as F
from torch import Tensor

from scoreimg.posterior.hole import Hole
from scoreimg.posterior.prolates import analysed, prolates, synthesised
from scoreimg.posterior.solver import Likelihood, System, Systems
from scoreimg.posterior.tilted import CG_RTOL, Tilt
from scoreimg.priors.guide import Guide, measured_by_octave
from scoreimg.priors.prior import Prior

_FAINT = 0.02  # of the peak
_MOST_NOISE = 7.0
"""In σ. Where no sky fits the data the network must give way, or the tilt would run away."""


class GuidedDenoiser:
    """E[x₀|x, y] at one level after another."""

    def __init__(self, prior: Prior, systems: Likelihood) -> None:
        self.prior, self.systems = prior, systems
        # The deeper the data, the more of H's small eigenvalues count; the sparser, the worse the
        # preconditioner.
        self.cg_steps = max(2, round(math.log10(systems.largest)) - 4)
        self.cg_steps += max(0, round(2 * math.log10(systems.size**2 / systems.count)))
        self.cg_rtol = CG_RTOL ** (self.cg_steps / 2)
        # A handful of data cannot say where the sky is empty, and have no central hole.
        few = systems.count <= systems.size
        self.empty, self.doubt = (1.0, None) if few else (prior.routine.empty, prior.doubt)
        self.hole = Hole(systems.modes) if self.doubt and isinstance(systems, Systems) else None
        self.last: tuple[Tensor, Tensor, Tensor, float] | None = None
        self.earlier: deque[tuple[float, Tensor]] = deque()

    def __call__(self, x: Tensor, sigma: float) -> Tensor:
        routine = self.prior.routine
        if self.last is None:
            self.widest = prolates(x.shape[-1], 3)[:4].to(x)
            self.last = torch.zeros_like(x), torch.zeros_like(x), torch.ones_like(x), sigma
            self.earlier.append((sigma, torch.stack(self.last[:2], 1)))
        while len(self.earlier) > 1 and self.earlier[1][0] > routine.lag * sigma:
            self.earlier.popleft()
        z, m, root, former_sigma = self.last
        tilt = Tilt(self.systems, routine, x, sigma)
        z = torch.lerp(m, z, sigma / former_sigma)
        z = z + self._step(tilt, tilt.residual(z, m), root)
        earlier = self.earlier[0][1]
        unmeasured = tilt.system.guess(torch.cat([x - earlier[:, 0], earlier[:, 0]])).chunk(2)
        maps = torch.cat([earlier, torch.stack([z - x, *unmeasured], 1)], 1)
        measured = measured_by_octave(tilt.system.circulant_inverse)
        m = self.prior.denoise(z, sigma, Guide(maps, measured))
        m = m.clamp(z - _MOST_NOISE * sigma, z + _MOST_NOISE * sigma)
        if self.hole and self.doubt and isinstance(tilt.system, System):
            m = m + self.hole.modes.image(self.doubt(*self.hole.moves(tilt.system, x, m, sigma)))

        system = self.systems.at(routine.variance * sigma**2, routine.cap)
        root = _freedom(m, sigma, self.empty).sqrt()
        pull = system.s * (system.b - system.hessian(m))
        corrected = root * system.solve(pull, self.cg_steps, self.cg_rtol, root)
        self.last = z, m, root, sigma
        self.earlier.append((sigma, torch.stack([m + corrected, corrected], 1)))
        return m + corrected

    def _step(self, tilt: Tilt, residual: Tensor, root: Tensor) -> Tensor:
        """Newton's, for a Jacobian of root². On the widest scales it is 1, since any sky may hide a
        haze; a longer step there would erase that, and with it the total flux's error.
        """
        step = tilt.system.solve(residual, self.cg_steps, self.cg_rtol, root) / root
        if self.empty == 1:
            return step
        return step + synthesised(
            analysed(tilt.system.guess(residual) - step, self.widest), self.widest
        )


def _freedom(estimate: Tensor, sigma: float, empty: float) -> Tensor:
    """The diagonal of the denoiser's Jacobian, roughly: 1 on and beside the source, else `empty`.

    A step that took it as 1 everywhere would spend itself on sky that the network keeps dark.
    """
    faint = (_FAINT * estimate.amax((1, 2), keepdim=True)).clamp(1e-12, sigma / 2)
    bright = 4 * _averaged(estimate.square(), 2)
    # A sharp edge here would print itself on the tilt, and the network would take that for sky.
    return empty + (1 - empty) * _averaged(bright / (bright + faint**2), 3)


def _averaged(images: Tensor, reach: int) -> Tensor:
    """Over so many pixels to each side. Several times faster than pooling, on a CPU."""
    size, padded = images.shape[-1], F.pad(images, (reach,) * 4, "replicate")
    return padded.unfold(1, size, 1).mean(1).unfold(1, size, 1).mean(1)
