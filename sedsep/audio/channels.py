"""Mixing a recording's channels down to mono.

Channels are averaged. A channel that is wired in opposite phase would cancel the others, so it is
inverted first. That is decided once for the whole recording, so every part of it is mixed alike.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sedsep.audio.decoder import Decoder
from sedsep.errors import UserError

OPPOSITE = -0.5
"""A channel is inverted if its correlation with the loudest channel is below this."""
UNRELATED = 0.05
SHORT_VALUES = 2**22
"""A recording of up to this many samples, over all channels, is examined whole."""
PROBES = 8
PROBE_SAMPLES = 2**14
STRIDE = 13
"""Every so many samples are enough for a correlation. A prime avoids the period of round tones."""

_known_signs: dict[tuple[str, int, int], np.ndarray] = {}


def kept_channel(decoder: Decoder, channel: int | None) -> int | None:
    """The channel that a recipe or its model keeps. It says nothing about a mono recording."""
    return channel if decoder.channels > 1 else None


class MonoReader:
    """The mix of a decoder's channels, or its one `channel`, which counts from 1."""

    def __init__(
        self, decoder: Decoder, path: Path | str | None, channel: int | None = None
    ) -> None:
        """`path` is None for a waveform in memory."""
        self._decoder, self._path, self._origin = decoder, path, path or "waveform"
        if channel is not None and not 1 <= channel <= decoder.channels:
            raise UserError(
                f"{self._origin}: there is no channel {channel}; it has {decoder.channels}."
            )
        self._channel = 1 if decoder.channels == 1 else channel
        self._signs: np.ndarray | None = None
        self._whole: np.ndarray | None = None

    def read(self, first: int, count: int) -> np.ndarray:
        """Up to `count` samples from the sample `first`."""
        if self._channel:
            mono = np.ascontiguousarray(self._decoder.read(first, count)[:, self._channel - 1])
        else:
            if self._signs is None:
                self._signs = self._remembered_signs()
            if self._whole is None:
                block = self._decoder.read(first, count)
            else:
                block = self._whole[first : first + count]
            # Several times faster than `mean` along the short axis.
            mono = np.einsum("sc->s", block if self._signs.min() > 0 else block * self._signs)
            mono /= np.float32(block.shape[1])
        if not np.isfinite(mono).all():
            raise UserError(
                f"{self._origin}: holds samples that are NaN or infinite. Export it again."
            )
        return mono

    def _remembered_signs(self) -> np.ndarray:
        """Training reads a long file a clip at a time, and should examine it only once."""
        if self._path is None:
            return self._find_signs()
        status = Path(self._path).stat()
        key = str(self._path), status.st_size, status.st_ctime_ns
        if key not in _known_signs:
            _known_signs[key] = self._find_signs()
        return _known_signs[key]

    def _find_signs(self) -> np.ndarray:
        """1 or -1 for each channel. The first channel is never inverted."""
        decoder = self._decoder
        if decoder.samples <= (size := SHORT_VALUES // decoder.channels):
            self._whole = decoder.read(0, decoder.samples)
            correlations = _correlations([self._whole])
        else:
            starts = (np.arange(PROBES) + 0.5) / PROBES * (decoder.samples - PROBE_SAMPLES)
            correlations = _correlations(decoder.read(int(s), PROBE_SAMPLES) for s in starts)
            # The probes may have met only silence, or each microphone's own noise.
            if np.sum(np.abs(correlations) > UNRELATED) < 2:
                blocks = (decoder.read(first, size) for first in range(0, decoder.samples, size))
                correlations = _correlations(blocks)
        signs = np.where(correlations < OPPOSITE, np.float32(-1), np.float32(1))
        return signs * signs[0]


def _correlations(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Each channel's correlation with the loudest, over blocks of `[sample, channel]`."""
    with np.errstate(all="ignore"):  # NaN in the samples is reported when they are read.
        covariance = sum(map(_covariance, blocks), np.zeros((1, 1)))
        power = np.diagonal(covariance)
        loudest = power.argmax()
        return np.nan_to_num(covariance[loudest] / np.sqrt(power * power[loudest]))


def _covariance(block: np.ndarray) -> np.ndarray:
    rows = block[:: STRIDE if len(block) >= PROBE_SAMPLES else 1].T.astype(np.float64, order="C")
    rows -= rows.sum(1, keepdims=True) / rows.shape[1]
    return rows @ rows.T
