"""The flux in the central hole of the coverage, which a convolutional network is too sure of.

Its error lies along a few smooth shapes: more of the source, an envelope, a floor, or a tilt. Only
a sum over the whole field finds that in the diffusion's noise, and the network forms no such sum.
Left alone it ignores x until it is 10σ off, so every sample gets the same, low flux.
"""

import torch
from torch import Tensor
from torch.linalg import solve_triangular

from scoreimg.posterior.prolates import LowModes, analysed
from scoreimg.posterior.solver import System

_BLUR = 1 / 8  # of the half-field
_NEGLIGIBLE = 0.05  # σ, of a shape's unmeasured part


class Hole:
    def __init__(self, modes: LowModes) -> None:
        self.modes, size = modes, modes.prolates.shape[1]
        self.axis = torch.linspace(-1, 1, size).to(modes.prolates)
        blur = torch.exp(-0.5 * ((self.axis[:, None] - self.axis) / _BLUR) ** 2)
        self.blurring = modes.prolates @ blur / blur[size // 2].sum()

    def moves(self, system: System, x: Tensor, m: Tensor, sigma: float) -> tuple[Tensor, Tensor]:
        """Facts about each shape; and on the low modes, the moves along them that take m to x."""
        sky = m.clamp(min=0) / sigma
        peak = sky.amax((1, 2), keepdim=True)
        shapes = [sky, (sky * peak).sqrt(), peak.expand_as(sky)]
        shapes += [sky * self.axis, sky * self.axis[:, None]]
        whole = analysed(torch.stack(shapes, 1), self.blurring) @ self.modes.vectors
        left = system.on_low_modes(whole.flatten(0, 1)).view_as(whole).double()
        gram = left @ left.mT
        gram.diagonal(dim1=1, dim2=2).mul_(1 + 1e-6).add_(_NEGLIGIBLE**2)
        factor = torch.linalg.cholesky_ex(gram).L
        unit, own = solve_triangular(factor, left, upper=False).to(x), factor.diagonal(0, 1, 2)
        along = (unit * self.modes.coefficients(x - m)[:, None]).sum(2)
        sizes = (each.to(x).add(_NEGLIGIBLE).log() / 3 for each in (own, whole.norm(dim=2)))
        pull = (along / sigma).asinh()
        return torch.stack([pull, pull.abs() - 1, *sizes], 2), along[..., None] * unit
