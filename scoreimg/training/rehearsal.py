"""Train a network inside the sampler, on simulated observations.

A denoiser moved by the likelihood is only near the posterior's, and its samples run high. Here
the sampler's own estimate at each level is trained towards the truth, while x follows the true
diffusion. The best estimate is then E[x₀|x, y], which is what calibration needs.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from scoreimg.posterior.guided import GuidedDenoiser
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.sampler import noise_levels
from scoreimg.posterior.solver import Systems
from scoreimg.posterior.tangent import TangentDenoiser, Tangents
from scoreimg.priors.diffusion import Noise, lowered
from scoreimg.priors.guide import REHEARSED, Guide
from scoreimg.priors.prior import Prior
from scoreimg.priors.sde import SDE, VPSDE
from scoreimg.priors.unet import UNet, loss_by_octave
from scoreimg.runtime.hardware import mixed_precision
from scoreimg.training.batches import Batches, loaded
from scoreimg.training.closing import likelihood
from scoreimg.training.observing import Observations, Observed
from scoreimg.workers import Worker

_RUNS_AT_ONCE = 16  # so that neighbouring steps see other skies, arrays and levels
_RUNS_A_STEP = 2  # at least, over all processes
_EVEN_LEVEL, _WEIGHTS = 0.06, (0.15, 5.0)


class Rehearsal:
    """Runs of the sampler, of which each training step takes a few a level further."""

    def __init__(self, network: UNet, batches: Batches, worker: Worker, first_step: int) -> None:
        self.network, self.device = network, worker.device
        self.own = math.ceil(_RUNS_A_STEP / worker.count)
        self.shares = self.own * worker.count
        observations = Observations(batches, first_step, self.shares)
        self.observations = loaded(observations, itertools.count(), worker.device)
        self.runs = [self._run((1 + n) / _RUNS_AT_ONCE) for n in range(_RUNS_AT_ONCE)]

    def loss(self) -> Tensor:
        """This worker's share of one step's loss."""
        return torch.stack([self._advanced().mean() for _ in range(self.own)]).sum() / self.shares

    def _advanced(self) -> Tensor:
        run = self.runs.pop(0)
        while (loss := next(run, None)) is None:
            run = self._run()
        self.runs.append(run)
        return loss

    def _run(self, share: float = 1.0) -> Iterator[Tensor]:
        """The first runs take only a `share` of their levels, so that later ones are staggered."""
        observed, pupil = next(self.observations), _Pupil(self.network)
        (denoise, levels), clean = (
            _staged(observed, pupil, self.device),
            observed.skies.to(self.device),
        )
        noise = Noise(observed.seed, range(len(clean)), size := clean.shape[-1], self.device)
        x, above = clean + levels[0] * noise(), levels[0]
        denoise(x, above)  # as the sampler does, to centre its start
        for sigma in levels[: round(share * observed.reach * len(levels))]:
            x, above = lowered(x, clean, above, sigma, noise), sigma
            estimate, octaves = denoise(x, sigma)[:, None], pupil.octaves
            # The data's correction is nearly a projection, so the gradient may pass it by.
            own = octaves[-1]
            if denoise.hole and pupil.doubted is not None:
                own = own + denoise.hole.modes.image(pupil.doubted)[:, None]
            estimate = own + (estimate - own).detach()
            widest = F.avg_pool2d(estimate, size // octaves[0].shape[-1])
            # Low levels have the largest errors over σ, but they decide the least of the image.
            weight = min(max(math.sqrt(sigma / _EVEN_LEVEL), _WEIGHTS[0]), _WEIGHTS[1])
            yield weight * loss_by_octave([*octaves, estimate, widest], clean[:, None], sigma)


def _staged(
    observed: Observed, prior: Prior, device: torch.device
) -> tuple[GuidedDenoiser, list[float]]:
    """The denoiser and the levels that imaging would use."""
    if isinstance(observed.data, Quadratic):
        systems = Systems(observed.data, device)
        return GuidedDenoiser(prior, systems), noise_levels(prior, systems, None, observed.spacing)
    sky, closures = observed.data
    each = zip(closures, observed.skies.to(device), strict=True)
    cycles = math.ceil(closures[0].vis.baseline.max() * sky.field_rad)
    likelihoods = [likelihood(own, sky, cycles, truth, observed.seed) for own, truth in each]
    denoise = TangentDenoiser(prior, Tangents(likelihoods))
    return denoise, denoise.levels(spacing=observed.spacing)


@dataclass
class _Pupil:
    """A prior that keeps the graph of its last call."""

    network: UNet
    sde: SDE = field(default_factory=VPSDE)
    guided: bool = True
    routine = REHEARSED
    bytes_a_pixel = 0
    octaves: list[Tensor] = field(default_factory=list)
    doubted: Tensor | None = None

    def doubt(self, facts: Tensor, moves: Tensor) -> Tensor:
        assert self.network.doubt
        self.doubted = self.network.doubt(facts, moves)
        return self.doubted.detach()

    def denoise(self, x: Tensor, sigma: float, guide: Guide | None = None) -> Tensor:
        with mixed_precision(x.device):
            self.octaves = self.network.octaves(x[:, None], x.new_full((1, 1, 1, 1), sigma), guide)
        return self.octaves[-1][:, 0].detach()
