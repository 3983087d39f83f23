"""Checkpoints: all that a training run needs to resume exactly, in one file."""

from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from sedsep.training.tensor_file import below, prefixed, read_tensors, write_tensors

FORMAT_VERSION = 1


@dataclass
class TrainingState:
    """Batches, random numbers and the learning rate follow from `step`, and need no saving."""

    task: nn.Module
    optimizer: Optimizer
    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    """A record for each validation: the step, the scores and the recent losses."""
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        tensors = prefixed("task", self.task.state_dict()) | prefixed("best", self.best_weights)
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= prefixed(f"optimizer.{index}", moments)
        write_tensors(path, tensors, {"step": self.step, "history": self.history}, FORMAT_VERSION)

    def load(self, path: Path) -> None:
        tensors, description = read_tensors(path, FORMAT_VERSION)
        self.step, self.history = description["step"], description["history"]
        self.best_weights = below("best", tensors)
        self.task.load_state_dict(below("task", tensors))
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in below("optimizer", tensors).items():
            index, name = key.split(".")
            weight = self.optimizer.param_groups[0]["params"][int(index)]
            if tensor.shape == weight.shape:
                # Fused Adam assumes that moments have the same memory layout as their weight.
                tensor = torch.empty_like(weight).copy_(tensor)
            moments.setdefault(int(index), {})[name] = tensor
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
