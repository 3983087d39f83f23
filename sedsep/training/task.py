"""The interface between the training loop and a model with its data and loss."""

from abc import ABC, abstractmethod

from torch import Tensor, nn


class Task(nn.Module, ABC):
    steps_per_epoch: int

    @abstractmethod
    def forward(self, step: int, progress: float) -> dict[str, Tensor]:
        """The terms that sum to the loss on this step's batch. `progress` runs from 0 to 1.

        Do not read values back from the device here: that would make each step wait for the GPU.
        """

    def after_step(self, step: int) -> None:
        """Called once the optimiser has updated the weights."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Scores on held-out clips, equal on every rank. The highest `score` is kept."""

    @abstractmethod
    def result(self) -> nn.Module:
        """The model that is validated, and saved when training ends."""
