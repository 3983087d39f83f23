"""Encoders of log-mel spectrograms, a module each, which YAML's `encoder.type` selects."""

import math
from abc import abstractmethod

import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from sedsep.network_settings import TypedSettings


class BaseEncoderSettings(TypedSettings):
    """An encoder of any architecture."""

    @property
    def time_pooling(self) -> int:
        """How many log-mel frames make one encoded frame."""
        return 1

    @property
    def frequency_pooling(self) -> int:
        """A number by which the count of mel bands must be divisible."""
        return 1

    @abstractmethod
    def width(self, mels: int) -> int:
        """The size of an encoded frame."""

    @abstractmethod
    def build(self, signals: int, mels: int) -> nn.Module:
        """A module from `[batch, signal, frame, mel]` to `[batch, frame // time_pooling, width]`.

        There is one signal, except in early integration: the mixture and then its sources.
        """


class EncoderSettings(BaseEncoderSettings):
    """A CNN: a stack of layers that treat the spectrogram as an image."""

    channels: tuple[PositiveInt, ...]
    pooling: tuple[tuple[PositiveInt, PositiveInt], ...]
    """By how much each layer shrinks time and frequency."""

    @model_validator(mode="after")
    def _each_layer_has_a_pooling(self) -> "EncoderSettings":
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
        return self.channels[-1] * (mels // self.frequency_pooling)

    def build(self, signals: int, mels: int) -> nn.Module:
        return ConvolutionalEncoder(self, signals)

    @abstractmethod
    def layers(self, inputs: int) -> list[nn.Module]:
        """From `inputs` channels of `[batch, channel, frame, mel]` to `channels[-1]`, pooled."""


class ConvolutionalEncoder(nn.Sequential):
    """`[batch, signal, frame, mel]` to `[batch, pooled frame, width]`; a signal is a channel."""

    def __init__(self, settings: EncoderSettings, signals: int) -> None:
        super().__init__(*settings.layers(signals))
        self.time_pooling = settings.time_pooling
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> Tensor:
        # With one channel, only explicit strides tell a convolution which memory layout to use.
        images = features.permute(0, 2, 3, 1).clone(memory_format=torch.contiguous_format)
        encoded = super().forward(images.permute(0, 3, 1, 2))
        return encoded.permute(0, 2, 3, 1).flatten(2)[:, : features.size(2) // self.time_pooling]
