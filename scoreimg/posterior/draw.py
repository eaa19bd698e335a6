"""Draw many samples, batch by batch, with a progress bar."""

import math
from typing import Protocol

import torch
from torch import Tensor
from tqdm import tqdm

from scoreimg.errors import ScoreimgError
from scoreimg.priors.diffusion import Noise, Tick

_PIXELS_A_BATCH = {"cpu": 2**18, "cuda": 2**23}


class Sampler(Protocol):
    steps: int

    def __call__(self, noise: Noise, tick: Tick) -> Tensor: ...


def draw(
    sampler: Sampler, count: int, size: int, seed: int, device: torch.device, progress: bool = True
) -> Tensor:
    """Samples (count, size, size), on the CPU."""
    batches = math.ceil(count / max(1, _PIXELS_A_BATCH[device.type] // size**2))
    samples = torch.empty(count, size, size)
    total, hidden = batches * sampler.steps, None if progress else True
    with tqdm(desc="Sampling", total=total, disable=hidden) as bar, torch.no_grad():
        for batch in torch.arange(count).tensor_split(batches):
            drawn = sampler(Noise(seed, batch.tolist(), size, device), bar.update).cpu()
            if not drawn.isfinite().all():
                raise ScoreimgError("the sampler diverged; try more --steps, or another --prior")
            samples[batch] = drawn
    return samples
