"""The reverse diffusion that turns any denoiser, of a prior or a posterior, into samples."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from scoreimg.priors.prior import Prior

Denoiser = Callable[[Tensor, float], Tensor]
Tick = Callable[[], object]
"""Called after each level, for a progress bar."""


class Noise:
    """White images from one generator for each sample, so that batching changes nothing."""

    def __init__(
        self,
        seed: int,
        samples: Sequence[int],
        size: int,
        device: torch.device,
        stream: tuple[int, ...] = (),
    ) -> None:
        self.size, self.device, self.samples = size, device, samples
        seeds = (np.random.SeedSequence([seed, i], spawn_key=stream) for i in samples)
        states = (int(each.generate_state(1, np.uint64)[0]) for each in seeds)
        self.generators = [torch.Generator(device).manual_seed(each) for each in states]

    def __call__(self, widening: int = 1) -> Tensor:
        size = widening * self.size
        images = torch.empty(len(self.generators), size, size, device=self.device)
        for image, generator in zip(images, self.generators, strict=True):
            image.normal_(generator=generator)
        return images


def reverse_diffusion(
    denoise: Denoiser,
    levels: Sequence[float],
    noise: Noise,
    tick: Tick = lambda: None,
    heat: float = 1.0,
) -> Tensor:
    """DPM-Solver++(2M) SDE (Lu et al. 2022), down `levels`."""
    x = levels[0] * noise()
    x = x + denoise(x, levels[0])  # Centred on zero, the start would bias the total flux.
    mean = before = denoise(x, levels[0])
    tick()
    stride = 1.0
    for sigma, lower in pairwise(levels):
        former, stride = stride, math.log(sigma / lower)
        x = lowered(x, mean + stride / former / 2 * (mean - before), sigma, lower, noise, heat)
        before, mean = mean, denoise(x, lower)
        tick()
    return mean


def lowered(
    x: Tensor, clean: Tensor, sigma: float, lower: float, noise: Noise, heat: float = 1.0
) -> Tensor:
    """A draw of x at a lower level, given the clean image that it leads to."""
    kept = (lower / sigma) ** 2
    return torch.lerp(clean, x, kept).add_(noise(), alpha=heat * lower * math.sqrt(1 - kept))


def sample_prior(prior: Prior, noise: Noise, levels: int = 60) -> Tensor:
    lowest, highest = prior.sde.sigma_range
    # An image with a peak of 1 has no unitary Fourier amplitude above its size.
    sigmas = np.geomspace(min(highest, noise.size), max(lowest, 1e-3), levels)
    return reverse_diffusion(prior.denoise, sigmas.tolist(), noise)
