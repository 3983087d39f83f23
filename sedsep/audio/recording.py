"""Recordings of any length, in files or in memory, read from start to end a block at a time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sedsep.audio.channels import MonoReader, kept_channel
from sedsep.audio.decoder import open_audio
from sedsep.errors import UserError, listed
from sedsep.limits import check_recording

logger = logging.getLogger(__name__)

LOW_RATE_SHARE = 0.9
"""A recording below this share of a model's sample rate gets a warning. 44.1 of 48 kHz does not."""


@dataclass(frozen=True)
class AudioFile:
    path: Path
    sample_rate: int
    samples: int
    """In an MP3 file this may be an estimate."""
    channel: int | None

    @classmethod
    def open(cls, path: Path, channel: int | None = None, kept: int | None = None) -> "AudioFile":
        """Read and check the header. `channel` counts from 1.

        By default it is the one that a model has `kept`, or else all are mixed down.
        """
        with open_audio(path) as decoder:
            channel = kept_channel(decoder, kept) if channel is None else channel
            if not decoder.samples:
                raise UserError(f"{path}: is empty: it holds no samples.")
            MonoReader(decoder, path, channel)  # It refuses a channel that the file lacks.
            for warning in decoder.warnings:
                logger.warning("%s", warning)
            return cls(path, decoder.sample_rate, decoder.samples, channel)

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        """Mono blocks of up to `size` samples."""
        with open_audio(self.path) as decoder:
            decoder.warnings.clear()  # `open` has logged those about the header.
            yield from _blocks(MonoReader(decoder, self.path, self.channel), size)
            for warning in decoder.warnings[-1:]:
                logger.warning("%s", warning)


class Waveform:
    """`[sample]`, `[sample, channel]` or `[channel, sample]`: the longer axis is time."""

    def __init__(
        self,
        values: np.ndarray,
        sample_rate: int,
        channel: int | None = None,
        kept: int | None = None,
    ) -> None:
        if values.ndim not in (1, 2) or not values.size:
            raise UserError(
                f"waveform: has the shape {values.shape}. "
                "Give [sample], [sample, channel] or [channel, sample]."
            )
        as_float("waveform", values[:0])
        values = values.reshape(len(values), -1)
        self.values = values if len(values) >= values.shape[1] else values.T
        self.sample_rate = check_sample_rate("waveform", sample_rate)
        self.samples, self.channels = self.values.shape
        self.channel = kept_channel(self, kept) if channel is None else channel
        self.warnings: list[str] = []
        check_recording("waveform", self.sample_rate, self.samples, self.channels)

    def read(self, first: int, count: int) -> np.ndarray:
        """Float32 `[sample, channel]`."""
        return as_float("waveform", self.values[first : first + count])

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        """Mono blocks of up to `size` samples."""
        return _blocks(MonoReader(self, None, self.channel), size)


Recording = AudioFile | Waveform


def as_float(origin: str, values: np.ndarray) -> np.ndarray:
    """A copy in float32, with integers scaled as they are in a file."""
    kind = values.dtype.kind
    if kind != "f" and (kind not in "iu" or values.itemsize > 4):
        raise UserError(f"{origin}: {values.dtype} is not audio. Give floats, or int16.")
    copy = values.astype(np.float32)
    return copy if kind == "f" else copy / 2.0 ** (8 * values.itemsize - 1) - (kind == "u")


def check_sample_rate(origin: str, sample_rate: float) -> int:
    if sample_rate < 1 or sample_rate % 1:
        raise UserError(f"sample_rate: {sample_rate} is not a whole number of hertz.")
    check_recording(origin, int(sample_rate), 0, 1)
    return int(sample_rate)


def _blocks(reader: MonoReader, size: int) -> Iterator[np.ndarray]:
    done = 0
    while len(block := reader.read(done, size)):
        done += len(block)
        yield block


def warn_of_low_rates(recordings: Sequence[Recording], model_rate: int) -> None:
    """Name the recordings that lack the upper part of the band that a model listens to."""
    for rate in sorted({each.sample_rate for each in recordings}):
        names = [str(getattr(r, "path", "waveform")) for r in recordings if r.sample_rate == rate]
        warn_of_low_rate(names, rate, model_rate)


def warn_of_low_rate(names: Sequence[str], rate: int, model_rate: int) -> None:
    if rate < LOW_RATE_SHARE * model_rate:
        logger.warning(
            "%s: sampled at %d Hz, so the model's upper band, %g to %g kHz, is missing. "
            "Sounds in that band cannot be found.",
            listed(names),
            *(rate, rate / 2000, model_rate / 2000),
        )
