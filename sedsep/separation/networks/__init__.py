"""Separation networks, a module each, which YAML's `network.type` selects.

A module's `Settings` derives from the class below that says what its network estimates. Beside
that estimate, a network may return logits `[batch, slot]`: they share out among the slots whatever
the sources leave of the mixture. Without them, the slots get equal shares.
"""

from abc import abstractmethod

from torch import nn

from sedsep.network_settings import TypedSettings


class BaseNetworkSettings(TypedSettings):
    @abstractmethod
    def build(self, bins: int, slots: int) -> nn.Module:
        """The network, for an STFT of `bins` frequencies and a task of `slots` outputs."""


class NetworkSettings(BaseNetworkSettings):
    """Magnitude masks: from magnitudes `[batch, frame, bin]` to the logits of masks
    `[batch, frame, slot, bin]`."""


class ComplexMaskSettings(BaseNetworkSettings):
    """Complex masks: from the STFT `[batch, frame, bin, 2]` to unbounded masks
    `[batch, frame, slot, bin, 2]`. The last axes hold the real and the imaginary part."""


class WaveformSettings(BaseNetworkSettings):
    """Waveforms: from mixtures `[batch, sample]` to sources `[batch, slot, sample]`."""
