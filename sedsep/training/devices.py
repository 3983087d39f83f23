"""Choosing a device and a precision, and moving data to the device."""

import logging
import os
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from sedsep.errors import UserError
from sedsep.jobs.resources import usable_cores
from sedsep.training.gpus import first_sentence, gpu_name, gpu_problem, has_gpu

logger = logging.getLogger(__name__)

CPU = torch.device("cpu")


def count_gpus(ngpu: int | None) -> int:
    """How many of this machine's GPUs to use, given `--ngpu`. Takes no GPU memory.

    GPUs that are asked for must be usable. The default is one if it is usable, and otherwise none.
    """
    if ngpu is None and not has_gpu():
        return 0
    wanted = 1 if ngpu is None else ngpu
    for index in range(wanted):
        if problem := gpu_problem(index):
            _refuse_or_warn(ngpu, problem)
            return 0
    return wanted


def pick_device(ngpu: int | None = None) -> torch.device:
    """The device of this process, by the rules of `count_gpus`. Under torchrun, its own GPU."""
    if not count_gpus(ngpu):
        return CPU
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    if problem := _prepare(device):
        _refuse_or_warn(ngpu, problem)
        return CPU
    return device


def open_device(name: torch.device | str | None) -> torch.device:
    """The device that a user has named, such as "cuda:1" or "mps"; for None, `pick_device()`."""
    if name is None:
        return pick_device()
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise UserError(f"'{name}' is not a device. Use 'cpu', 'cuda' or 'cuda:1', say.") from None
    if problem := _prepare(device):
        raise UserError(f"cannot use the device '{name}': {problem}")
    return device


def describe_device(device: torch.device) -> str:
    """The device and the precision, for logs: "cuda:0 (NVIDIA A100) in bfloat16"."""
    name = str(device)
    if device.type == "cuda":
        name += f" ({gpu_name(device.index or 0)})"
    elif device.type == "cpu":
        threads = torch.get_num_threads()
        name += f" ({threads} thread{'s' * (threads != 1)})"
    return f"{name} in {'bfloat16' if has_bfloat16(device) else 'float32'}"


def spare_cores(device: torch.device) -> int:
    """How many cores this process has left while a network runs. On a CPU, that takes them all."""
    if device.type == "cpu":
        return 0
    return max(usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1, 0)


def _prepare(device: torch.device) -> str | None:
    """Try the device out and set its precision. Returns the reason if it cannot be used."""
    if device.type == "cuda" and (problem := gpu_problem(device.index or 0)):
        return problem
    try:
        torch.ones(1, device=device).add(1).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:  # Each backend has its own.
        return f"PyTorch cannot compute on {device}: {first_sentence(str(error))}."
    if device.type == "cuda" and forced_precision():
        # By default cuDNN rounds the inputs of float32 convolutions and RNNs to 10 bits (TF32).
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    return None


def _refuse_or_warn(ngpu: int | None, problem: str) -> None:
    if ngpu:
        raise UserError(f"--ngpu {ngpu}: {problem}")
    logger.warning("Using the CPU, because %s", problem)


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
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def run_rnn(rnn: nn.RNNBase, encoded: Tensor) -> Tensor:
    """Its output for `[batch, frame, width]`, in the precision that suits it and the device."""
    if encoded.is_cpu and isinstance(rnn, nn.LSTM):
        return rnn(encoded)[0]
    # Under autocast cuDNN would use float16, in which an RNN's small gradients vanish, and a
    # CPU's GRU would be slower. It is quickest on input that lies in memory frame by frame.
    by_frame = encoded.transpose(0, 1).float().contiguous().transpose(0, 1)
    with torch.autocast(encoded.device.type, enabled=False):
        return rnn(by_frame)[0]


def to_device(values: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(values)
    if device.type == "cuda":
        # Only a copy from pinned memory lets the host run ahead of the GPU.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
