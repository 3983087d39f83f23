"""Choosing a device and a precision, and moving data there without waiting for it."""

import ctypes
import os
import platform
from functools import cache

import numpy as np
import torch
from torch import Tensor

from sedsep.errors import UserError


def pick_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


def forced_precision() -> str | None:
    precision = os.environ.get("SEDSEP_PRECISION") or None
    if precision not in (None, "float32"):
        raise UserError(f"SEDSEP_PRECISION is '{precision}'. Set it to float32, or unset it.")
    return precision


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is slower than float32."""
    if forced_precision():
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def to_device(values: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(values)
    # Only a copy from pinned memory lets the host run ahead of the GPU.
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def keep_freed_memory() -> None:
    """Stop glibc from returning large tensors to the kernel, only to fault them in again.

    This changes the whole process for good, so only commands call it, and never the library.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)
