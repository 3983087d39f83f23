"""What the training loop asks of the thing that it trains."""

from abc import ABC, abstractmethod

from torch import Tensor, nn


class Task(nn.Module, ABC):
    steps_per_epoch: int

    @abstractmethod
    def forward(self, step: int, progress: float) -> dict[str, Tensor]:
        """The terms that sum to the loss on this step's batch. `progress` runs from 0 to 1.

        Nothing here may read a value back from the device.
        """

    def after_step(self, step: int) -> None:
        """Called once the optimiser has moved the weights."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Scores on held-out clips, equal on every rank. The highest `score` wins."""

    @abstractmethod
    def result(self) -> nn.Module:
        """The model that `validate` scores, and that training is for."""
