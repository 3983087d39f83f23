"""Convolutional encoders, a module each. A module's `Settings` is what YAML's `type` selects."""

import math
from abc import abstractmethod

import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from sedsep.config import Config


class EncoderSettings(Config):
    type: str
    channels: tuple[PositiveInt, ...]
    pooling: tuple[tuple[PositiveInt, PositiveInt], ...]
    """By how much each layer shrinks time and frequency."""

    @model_validator(mode="after")
    def _one_pooling_a_layer(self) -> "EncoderSettings":
        if not self.channels or len(self.channels) != len(self.pooling):
            raise ValueError("`channels` and `pooling` need one entry each for every layer")
        return self

    @property
    def time_pooling(self) -> int:
        return math.prod(time for time, _ in self.pooling)

    @property
    def frequency_pooling(self) -> int:
        return math.prod(frequency for _, frequency in self.pooling)

    def width(self, mels: int) -> int:
        """The size of an encoded frame."""
        return self.channels[-1] * (mels // self.frequency_pooling)

    @abstractmethod
    def layers(self, inputs: int) -> list[nn.Module]:
        """From `inputs` channels of `[batch, channel, frame, mel]` to `channels[-1]`, pooled."""


class Encoder(nn.Sequential):
    """`[batch, signal, frame, mel]` to `[batch, pooled frame, width]`; a signal is a channel."""

    def __init__(self, settings: EncoderSettings, signals: int) -> None:
        super().__init__(*settings.layers(signals))
        self.time_pooling = settings.time_pooling
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> Tensor:
        # With one channel, only explicit strides tell a convolution which layout to answer in.
        images = features.permute(0, 2, 3, 1).clone(memory_format=torch.contiguous_format)
        encoded = super().forward(images.permute(0, 3, 1, 2))
        return encoded.permute(0, 2, 3, 1).flatten(2)[:, : features.size(2) // self.time_pooling]
