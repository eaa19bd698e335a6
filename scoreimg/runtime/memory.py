"""Refuse what cannot fit in memory. The readers use this, so it does not load PyTorch."""

from typing import TYPE_CHECKING

import psutil

from scoreimg.errors import ScoreimgError

if TYPE_CHECKING:
    import torch


def free_bytes(device: torch.device | None = None) -> int:
    """Of a GPU or, by default, of main memory and swap, within what `ulimit` allows."""
    if device and device.type == "cuda":
        import torch

        from scoreimg.runtime.hardware import processes_a_gpu

        # The driver counts what PyTorch keeps for reuse as taken.
        kept = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] // processes_a_gpu() + kept
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free = min(free, max(limit - taken, 0))
    return free


def check_memory(needed: float, remedy: str, device: torch.device | None = None) -> None:
    """Refuse a job that needs more bytes than are free."""
    if needed > (free := free_bytes(device)):
        raise ScoreimgError(
            f"the job needs about {needed / 1e9:.1f} GB of memory, but {free / 1e9:.1f} GB are "
            f"free; {remedy}"
        )
