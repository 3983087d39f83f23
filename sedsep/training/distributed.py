"""Distributed training under torchrun. A single process is rank 0 of 1."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import torch
import torch.distributed as dist

T = TypeVar("T")


def is_worker() -> bool:
    return dist.is_torchelastic_launched()


def started_processes() -> int:
    """How many torchrun started on all nodes. This is known before they have joined a group."""
    return int(os.environ["WORLD_SIZE"]) if is_worker() else 1


def is_first_process() -> bool:
    return not is_worker() or os.environ["RANK"] == "0"


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if not is_worker():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    yield
    # The group's threads must end before Python does, so nothing may still refer to it.
    dist.barrier()
    gc.collect()
    dist.destroy_process_group()


def gather(value: T) -> list[T]:
    """Every rank's `value`, in the order of the ranks."""
    values = [value] * world_size()
    if dist.is_initialized():
        dist.all_gather_object(values, value)
    return values


def share_buffers(module: torch.nn.Module) -> None:
    """Broadcast rank 0's buffers, such as batch normalisation's running statistics."""
    if dist.is_initialized():
        for buffer in module.buffers():
            dist.broadcast(buffer, 0)


def gather_lists(own: list[T]) -> list[T]:
    """All ranks' lists, joined in the order of the ranks."""
    return [item for items in gather(own) for item in items]


def own_batches(clips: int, size: int) -> list[np.ndarray]:
    """This rank's batches of a set. Ranks get consecutive clips, so `gather` keeps their order."""
    own = np.array_split(np.arange(clips), world_size())[rank()]
    return [own[start : start + size] for start in range(0, len(own), size)]
