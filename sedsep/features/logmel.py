"""The detector's front end."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from sedsep.config import Config
from sedsep.errors import UserError
from sedsep.limits import MAX_MEL_BANDS, MAX_WINDOW_SAMPLES

SILENCE_DB = -200.0
BLOCK_MELS = 16
CACHED_SAMPLES = 327_680


class LogMelConfig(Config):
    window: int = Field(default=2048, gt=0, le=MAX_WINDOW_SAMPLES)
    """Samples, as is `hop`."""
    hop: PositiveInt = 256
    mels: int = Field(default=128, gt=0, le=MAX_MEL_BANDS)
    mel_scale: Literal["htk", "slaney", "linear"] = "htk"
    min_frequency: NonNegativeFloat = 0.0
    max_frequency: PositiveFloat | None = None
    """Hertz; by default half the sample rate."""
    window_function: Literal["hamming", "hann"] = "hamming"
    """Hann leaks far less of a loud sound into distant bands."""
    remove_dc: bool = False
    """Leave out the two lowest FFT bins, which hold all of a DC offset."""


class LogMel(nn.Module):
    """Mel-weighted STFT magnitudes in decibels: `[..., sample]` to `[..., frame, mel]`."""

    window: Tensor
    filters: Tensor

    def __init__(self, config: LogMelConfig, sample_rate: int) -> None:
        super().__init__()
        self.hop = config.hop
        make_window = (
            torch.hann_window if config.window_function == "hann" else torch.hamming_window
        )
        # Only a periodic window keeps a constant signal within bins 0 and 1.
        window = make_window(config.window, periodic=config.remove_dc)
        filters = torch.from_numpy(mel_filters(config, sample_rate)).float()
        if config.remove_dc:
            filters[:2] = 0
        self.blocks = []
        for first in range(0, config.mels, BLOCK_MELS):
            mels = slice(first, first + BLOCK_MELS)
            bins = filters[:, mels].any(1).nonzero().flatten().tolist() or [0]
            self.blocks.append((slice(bins[0], bins[-1] + 1), mels))
        self.register_buffer("window", window, persistent=False)
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        signals = waveforms.flatten(end_dim=-2)
        # A CPU is quickest on a piece of one spectrogram at a time, which stays in its cache.
        parts = signals.split(1) if signals.is_cpu else [signals]
        with torch.autocast(signals.device.type, enabled=False):
            mels = torch.cat([self._apply_filters(self._magnitudes(part)) for part in parts])
        decibels = mels.clamp_min_(10 ** (SILENCE_DB / 20)).log10_().mul_(20)
        return decibels.unflatten(0, waveforms.shape[:-1])

    def _apply_filters(self, magnitudes: Tensor) -> Tensor:
        """`magnitudes @ filters`, skipping the blocks of the filter bank that are all zero."""
        blocks = [magnitudes[..., bins] @ self.filters[bins, mels] for bins, mels in self.blocks]
        return torch.cat(blocks, dim=-1)

    def _magnitudes(self, signals: Tensor) -> Tensor:
        size = len(self.window)
        frames = F.pad(signals, (size // 2, size // 2), "reflect").unfold(-1, size, self.hop)
        pieces = frames.split(max(CACHED_SAMPLES // size, 1), 1) if signals.is_cpu else [frames]
        return torch.cat([magnitude(torch.fft.rfft(each * self.window)) for each in pieces], 1)


def magnitude(spectra: Tensor) -> Tensor:
    """`spectra.abs()`. On a CPU, NumPy's is several times faster, but has no gradient."""
    if spectra.is_cpu and not spectra.requires_grad:
        return torch.from_numpy(np.abs(spectra.numpy()))
    return spectra.abs()


def mel_filters(config: LogMelConfig, sample_rate: int) -> np.ndarray:
    """Unnormalised triangles, `[bin, mel]`: librosa's, without the seconds it takes to import."""
    low, high = config.min_frequency, config.max_frequency or sample_rate / 2
    if not low < high <= sample_rate / 2:
        raise UserError(
            f"features: the band {low:g} to {high:g} Hz does not fit a sample rate of "
            f"{sample_rate} Hz. Raise `sample_rate` in conf/recipe.yaml, or narrow the band."
        )
    to_mel, to_hertz = _SCALES[config.mel_scale]
    edges = to_hertz(np.linspace(to_mel(low), to_mel(high), config.mels + 2))
    bins = np.fft.rfftfreq(config.window, 1 / sample_rate)
    triangles = [np.interp(bins, edges[mel : mel + 3], [0, 1, 0]) for mel in range(config.mels)]
    return np.stack(triangles, axis=1)


_SLANEY_STEP = np.log(6.4) / 27
_SCALES = {
    "htk": (lambda hertz: np.log1p(hertz / 700), lambda mel: 700 * np.expm1(mel)),
    "slaney": (
        lambda hertz: 0.015 * hertz if hertz < 1000 else 15 + np.log(hertz / 1000) / _SLANEY_STEP,
        lambda mel: np.where(mel < 15, mel / 0.015, 1000 * np.exp((mel - 15) * _SLANEY_STEP)),
    ),
    "linear": (lambda hertz: hertz, lambda mel: mel),
}
