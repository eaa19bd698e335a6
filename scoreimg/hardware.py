"""Choices that depend on the machine."""

from functools import cache

import psutil
import torch
from torch import Tensor

from scoreimg.errors import ScoreimgError


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))


def free_bytes(device: torch.device | None = None) -> int:
    """Of a GPU or, by default, of main memory and swap."""
    if device and device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available + psutil.swap_memory().free


def check_memory(needed: float, remedy: str, device: torch.device | None = None) -> None:
    """Refuse a job that needs more bytes than are free."""
    if needed > (free := free_bytes(device)):
        raise ScoreimgError(
            f"the job needs about {needed / 1e9:.1f} GB of memory, but {free / 1e9:.1f} GB are "
            f"free; {remedy}"
        )


@cache
def constant(values: tuple, dtype: torch.dtype, device: torch.device) -> Tensor:
    """A tensor that is sent to its device once, since each transfer stalls a GPU."""
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=dtype, device=device)
