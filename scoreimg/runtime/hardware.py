"""Choices that depend on the machine."""

import math
import os
from functools import cache

import torch
from torch import Tensor

from scoreimg.errors import ScoreimgError, first_line


def best_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    try:
        torch.ones(1, device="cuda")  # PyTorch also finds GPUs that it has no code for.
    except RuntimeError as error:
        raise ScoreimgError(
            f"this PyTorch cannot use the GPU ({first_line(error)}); use a build and a GPU that "
            "suit each other, or set CUDA_VISIBLE_DEVICES= to run on the CPU"
        ) from error
    # By default, convolutions in float32 would round bright pixels by many times their noise.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")


def processes_a_gpu() -> int:
    """Small images leave a GPU waiting for Python, so torchrun's processes may share one."""
    return math.ceil(int(os.environ.get("LOCAL_WORLD_SIZE", 1)) / max(1, torch.cuda.device_count()))


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))


@cache
def constant(values: tuple, dtype: torch.dtype, device: torch.device) -> Tensor:
    """A tensor that is sent to its device once, since each transfer stalls a GPU."""
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=dtype, device=device)
