"""The cost of the method of Dia et al.: 4,000 calls of their network for each sample."""

import time

import torch
from score_models import NCSNpp

from scoreimg.runtime.hardware import best_device

CALLS = 4000


@torch.no_grad()
def seconds_a_sample() -> float:
    """At 256², by the fastest of three calls after one to warm up."""
    device = best_device()
    network = NCSNpp(nf=64, ch_mult=(1, 2, 2, 2)).eval().to(device)
    batch = 1 if device.type == "cpu" else 16
    t, x = torch.full((batch,), 0.5, device=device), torch.randn(batch, 1, 256, 256, device=device)
    times = []
    for _ in range(4):
        start = time.perf_counter()
        network(t, x).cpu()
        times.append((time.perf_counter() - start) / batch)
    return CALLS * min(times[1:])
