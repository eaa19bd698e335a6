"""Draw many samples, batch by batch."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from scoreimg.errors import ScoreimgError
from scoreimg.priors.diffusion import Noise, Tick
from scoreimg.priors.prior import Prior
from scoreimg.runtime.memory import check_memory, free_bytes

_CPU_PIXELS = 2**18  # Few enough to stay in its cache.
_GPU_BYTES_A_PIXEL = 600  # The solver's and the guide's images, with room for a U-Net's call.


class Sampler(Protocol):
    prior: Prior
    steps: int

    def __call__(self, noise: Noise, tick: Tick) -> Tensor: ...


def batch_size(size: int, device: torch.device, network_bytes: int = 0) -> int:
    """`network_bytes` is the prior's `bytes_a_pixel`."""
    if device.type == "cuda":
        return max(1, free_bytes(device) // ((_GPU_BYTES_A_PIXEL + network_bytes) * size**2))
    return max(1, _CPU_PIXELS // size**2)


@torch.no_grad()
def draw(
    sampler: Sampler,
    indices: range,
    size: int,
    seed: int,
    device: torch.device,
    advance: Callable[[float], None] = lambda share: None,
    noise: Callable[[int, range, int, torch.device], Noise] = Noise,
) -> Tensor:
    """The samples of these numbers, (sample, size, size), on the CPU."""

    def drawn(batch: range) -> Tensor:
        share = len(batch) / len(indices) / sampler.steps
        samples = sampler(noise(seed, batch, size, device), lambda: advance(share)).cpu()
        if not samples.isfinite().all():
            raise ScoreimgError("the sampler diverged; try more --steps, or another --prior")
        return samples

    network_bytes = sampler.prior.bytes_a_pixel
    check_memory(network_bytes * size**2, "choose a smaller --size, or another --prior", device)
    step = batch_size(size, device, network_bytes)
    return torch.cat([drawn(indices[n : n + step]) for n in range(0, len(indices), step)])
