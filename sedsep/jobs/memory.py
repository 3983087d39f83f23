"""Estimates of the memory that jobs need on each node, in gigabytes, to ask of Slurm."""

import math

PREPARATION_GB = 3
"""A job that runs no network: mixing, extraction, tuning or scoring."""
DECODING_GB = 4
"""A job that runs trained networks."""
TRAINING_GB = 3
"""A training process without its batch: PyTorch, the optimizer, and stores that it keeps in RAM."""
CUDA_GB = 3
"""What CUDA's libraries add to a process, in the host's memory."""
ACTIVATION_FACTOR = 2
"""The peak of a step on a CPU, relative to the float32 tensors that it saves for `backward`."""


def job_memory(runs_networks: bool, gpus: int) -> int:
    return DECODING_GB + gpus * CUDA_GB if runs_networks else PREPARATION_GB


def training_memory(batch_gb: float, gpus: int, processes: int, nodes: int) -> int:
    """For `processes` on each of `nodes`. They share the batch, which GPUs hold in their memory."""
    if gpus:
        return gpus * (TRAINING_GB + CUDA_GB)
    return math.ceil(processes * TRAINING_GB + ACTIVATION_FACTOR * batch_gb / nodes)
