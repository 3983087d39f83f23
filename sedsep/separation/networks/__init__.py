"""Mask networks, a module each. A module's `Settings` is what YAML's `type` selects."""

from abc import abstractmethod

from torch import nn

from sedsep.config import Config


class NetworkSettings(Config):
    type: str

    @abstractmethod
    def build(self, bins: int, slots: int) -> nn.Module:
        """A module from magnitudes `[batch, frame, bin]` to the logits of the masks,
        `[batch, frame, slot, bin]`, and of the consistency weights, `[batch, slot]`."""
