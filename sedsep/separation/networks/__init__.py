"""Separation networks, a module each, which YAML's `network.type` selects.

A module's `Settings` derives from the class below that says what its network estimates. Beside
that estimate, a network may return logits `[batch, slot]`: they share out among the slots whatever
the sources leave of the mixture. Without them, the slots get equal shares.
"""

from abc import abstractmethod

from pydantic import Field
from torch import nn

from sedsep.limits import MAX_MEL_BANDS
from sedsep.network_settings import TypedSettings


class BaseNetworkSettings(TypedSettings):
    @abstractmethod
    def build(self, bins: int, slots: int) -> nn.Module:
        """The network, for an STFT of `bins` frequencies and a task of `slots` outputs."""


class NetworkSettings(BaseNetworkSettings):
    """Magnitude masks: from magnitudes `[batch, frame, bin]` to the logits of masks
    `[batch, frame, slot, bin]`."""


class BandMaskSettings(BaseNetworkSettings):
    """Masks for mel bands: from magnitudes `[batch, frame, band]` to logits
    `[batch, slot, frame, band]`. A softmax over the slots makes masks that sum to 1."""

    bands: int = Field(default=64, gt=1, le=MAX_MEL_BANDS)


class ComplexMaskSettings(BaseNetworkSettings):
    """Complex masks: from the STFT `[batch, frame, bin, 2]` to unbounded masks
    `[batch, frame, slot, bin, 2]`. The last axes hold the real and the imaginary part."""


class WaveformSettings(BaseNetworkSettings):
    """Waveforms: from mixtures `[batch, sample]` to sources `[batch, slot, sample]`."""


class ClassMaskSettings(BaseNetworkSettings):
    """Masks of the classes and the rest, which sum to 1. A step is two frames.

    From scaled levels `[batch, frame, band]` and a slice of the steps, to the logits of those
    steps' masks `[batch, slot, frame, band]`, and of all activity `[batch, step, class]`.
    """

    bands: int = Field(default=64, gt=0, le=MAX_MEL_BANDS, multiple_of=16)
