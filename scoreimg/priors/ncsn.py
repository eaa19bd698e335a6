"""score_models' NCSN++, the network of Dia et al., as a denoiser."""

import math
from typing import Any

from torch import Tensor, nn

from scoreimg.priors.sde import SDE


class NCSN(nn.Module):
    guided = False

    def __init__(self, sde: SDE, /, **hyperparameters: Any) -> None:
        from score_models import NCSNpp  # Slow to import, and most runs do without it.

        super().__init__()
        self.sde = sde
        self.model = NCSNpp(**hyperparameters)

    def padded_size(self, size: int) -> int:
        step = 2 ** (len(self.model.hyperparameters["ch_mult"]) - 1)
        return math.ceil(size / step) * step

    def forward(self, x: Tensor, sigma: Tensor) -> Tensor:
        # The model returns std(t) times the score, which is minus its estimate of the noise.
        t = self.sde.time(sigma).clamp(self.sde.t_min, self.sde.t_max)
        return x + sigma * self.model(t.flatten(), self.sde.mu(t) * x)

    def loss(self, clean: Tensor, noise: Tensor, sigma: Tensor) -> Tensor:
        """Denoising score matching, for each image."""
        return ((self(clean + sigma * noise, sigma) - clean) / sigma).square().mean((1, 2, 3))

    def draw_sigma(self, quantile: Tensor, sde: SDE) -> Tensor:
        """Noise levels to train on: uniform in time."""
        return sde.sigma(sde.t_min + quantile * (sde.t_max - sde.t_min))
