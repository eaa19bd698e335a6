"""What a sampler needs of a prior, and the two kinds that scoreimg has."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from scoreimg.priors.guide import Guide, Routine
from scoreimg.priors.ncsn import NCSN
from scoreimg.priors.networks import Network
from scoreimg.priors.sde import SDE, VPSDE
from scoreimg.priors.unet import UNet
from scoreimg.priors.units import Units
from scoreimg.runtime.hardware import mixed_precision

_CPU_PIXELS, _GPU_PIXELS = 2**17, 2**24  # a call; on a CPU, few enough to stay in its cache


class Prior(Protocol):
    """A distribution of images whose peaks are near 1."""

    @property
    def sde(self) -> SDE: ...

    @property
    def guided(self) -> bool:
        """Whether it was trained inside the sampler, and so takes a guide."""

    @property
    def routine(self) -> Routine: ...

    @property
    def doubt(self) -> Callable[[Tensor, Tensor], Tensor] | None:
        """Its `Doubt`, if it has learned one."""

    @property
    def bytes_a_pixel(self) -> int:
        """The memory of a call, where that is large beside the sampler's own."""

    def denoise(self, x: Tensor, sigma: float, guide: Guide | None = None) -> Tensor:
        """E[x₀ | x] for x = x₀ + σz, of shape (batch, n, n)."""


def score(prior: Prior, x: Tensor, t: Tensor) -> Tensor:
    """∇ log p_t(x) at one time t, by Tweedie's formula."""
    mu, sigma = float(prior.sde.mu(t)), float(prior.sde.sigma(t))
    return (prior.denoise(x / mu, sigma) - x / mu) / (mu * sigma**2)


@dataclass(frozen=True)
class GaussianPrior:
    """A stationary Gaussian field on a periodic grid, whose posteriors have a closed form."""

    power: Tensor
    """The variance of each unitary Fourier mode, (n, n) in FFT order."""
    mean: float = 0.0
    sde: SDE = field(default_factory=VPSDE)
    guided: bool = False
    routine = Routine()
    doubt = None
    bytes_a_pixel = 0

    def denoise(self, x: Tensor, sigma: float, guide: Guide | None = None) -> Tensor:
        power = self.power[:, : x.shape[-1] // 2 + 1].to(x)
        wiener = power / (power + sigma**2)
        return self.mean + torch.fft.irfft2(wiener * torch.fft.rfft2(x - self.mean), x.shape[-2:])


@dataclass(frozen=True)
class LearnedPrior:
    network: Network
    sde: SDE
    card: dict[str, Any] = field(default_factory=dict)
    """What the prior's file says of itself."""
    exact: bool = False
    """Keep to float32, which is slower, but does not amplify the rounding of its input."""

    def __repr__(self) -> str:
        return f"<LearnedPrior of {sum(x.numel() for x in self.network.parameters())} weights>"

    @property
    def guided(self) -> bool:
        return self.network.guided

    @property
    def routine(self) -> Routine:
        return Routine(**self.card.get("routine", {}))

    def with_routine(self, **changes: float) -> Self:
        return replace(self, card=self.card | {"routine": self.routine._asdict() | changes})

    @property
    def doubt(self) -> Callable[[Tensor, Tensor], Tensor] | None:
        learned = self.network.doubt if isinstance(self.network, UNet) else None
        return learned and partial(learned, more=self.routine.doubt)

    @property
    def weights(self) -> list[np.ndarray]:
        """All that tells it from another prior."""
        weights = [each.detach().cpu().numpy() for each in self.network.parameters()]
        if isinstance(self.network, NCSN) and self.network.units != Units():
            weights.append(np.array(self.network.units))
        return weights

    @property
    def bytes_a_pixel(self) -> int:
        return self.network.bytes_a_pixel if isinstance(self.network, NCSN) else 0

    @torch.no_grad()
    def denoise(self, x: Tensor, sigma: float, guide: Guide | None = None) -> Tensor:
        if next(self.network.parameters()).device != x.device:
            self.network.to(x.device)
        size = x.shape[-1]
        extra = self.network.padded_size(size) - size
        maps = torch.cat([x[:, None], guide.maps], 1) if guide else x[:, None]
        padded, level = F.pad(maps, (0, extra, 0, extra), "reflect"), x.new_full((1,) * 4, sigma)
        clean = []
        for part in padded.split(max(1, (_CPU_PIXELS if x.is_cpu else _GPU_PIXELS) // size**2)):
            guides = [guide._replace(maps=part[:, 1:])] if guide else []
            # Only our own network keeps its image in float32 while its features are in half.
            half = isinstance(self.network, UNet) and not self.exact
            with mixed_precision(x.device) if half else nullcontext():
                clean.append(self.network(part[:, :1], level.expand(len(part), 1, 1, 1), *guides))
        return torch.cat(clean)[:, 0, :size, :size]
