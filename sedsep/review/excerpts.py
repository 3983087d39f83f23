"""The sound and the spectrogram of a detection with its surroundings."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import fft

from sedsep.audio.channels import MonoReader
from sedsep.audio.decoder import open_audio
from sedsep.audio.files import resample, write_audio
from sedsep.audio.recording import AudioFile
from sedsep.errors import UserError

LONGEST_REVIEWED_SECONDS = 30.0
"""Of a longer detection, only this much is played, and gets the verdict."""
SHORTEST_MARGIN_SECONDS, LONGEST_MARGIN_SECONDS = 0.5, 2.5
HIGHEST_AUDIBLE_RATE, ULTRASOUND_SLOWDOWN = 96_000, 10
# The sample rates that every browser plays.
LOWEST_PLAYED_RATE, HIGHEST_PLAYED_RATE = 8000, 48_000
WIDTH, HEIGHT = 1000, 256


@dataclass(frozen=True)
class Excerpt:
    start: float
    end: float
    """In seconds of the recording."""
    top_hz: float
    """The highest frequency in the spectrogram."""
    slowdown: float


def surroundings(onset: float, offset: float, slowdown: float = 1) -> tuple[float, float]:
    """The start and end of what is played with an event."""
    margin = np.clip(offset - onset, SHORTEST_MARGIN_SECONDS / slowdown, LONGEST_MARGIN_SECONDS)
    return max(onset - margin, 0.0), offset + margin


def write_excerpt(
    path: Path,
    recording: AudioFile,
    event: tuple[float, float],
    slowdown: float | None = None,
    top_hz: float | None = None,
) -> Excerpt:
    """Write `path` with the suffixes `.flac` and `.jpg`."""
    rate = min(recording.sample_rate, 2 * (top_hz or math.inf))
    slowdown = slowdown or (ULTRASOUND_SLOWDOWN if rate > HIGHEST_AUDIBLE_RATE else 1)
    first, last = (round(t * recording.sample_rate) for t in surroundings(*event, slowdown))
    with open_audio(recording.path) as decoder:
        whole_band = MonoReader(decoder, recording.path, recording.channel).read(
            first, last - first
        )
    start, end = (n / recording.sample_rate for n in (first, first + len(whole_band)))
    if end <= event[0]:
        raise UserError(
            f"{recording.path}: ends before the detection at {event[0]:g} s. Is it the recording "
            "that the detection was made in?"
        )
    waveform = resample(whole_band - whole_band.mean(), recording.sample_rate, rate)
    _spectrogram(waveform).save(path.with_suffix(".jpg"), quality=80)

    played_rate = round(np.clip(rate / slowdown, LOWEST_PLAYED_RATE, HIGHEST_PLAYED_RATE))
    played = resample(waveform, rate / slowdown, played_rate)
    # Field recordings are quiet, so each excerpt is turned up to the same peak.
    gain = 0.7 / np.abs(played).max(initial=1e-6)
    write_audio(path.with_suffix(".flac"), gain * played, played_rate)
    return Excerpt(round(start, 6), round(end, 6), rate / 2, slowdown)


def _spectrogram(waveform: np.ndarray) -> Image.Image:
    """The window suits the excerpt's length, and the colours span its noise floor to its peak."""
    window = 2 ** int(np.clip(np.log2(len(waveform) / 100 + 1).round(), 6, 9))
    frames_per_column = math.ceil(2 * (len(waveform) + 1) / window / WIDTH)
    centres = (np.arange(WIDTH * frames_per_column) + 0.5) / WIDTH / frames_per_column
    windows = sliding_window_view(np.pad(waveform, window // 2), window)
    frames = windows[(centres * len(waveform)).astype(int)] * np.hanning(window).astype(np.float32)
    peaks = np.abs(fft.rfft(frames)).reshape(WIDTH, frames_per_column, -1).max(axis=1)
    decibels = 20 * np.log10(peaks.T[::-1] + 1e-9)
    floor = max(np.quantile(decibels[:, ::8], 0.2), decibels.max() - 80)
    shades = (decibels - floor) / max(decibels.max() - floor, 30)
    image = Image.fromarray((255 * shades.clip(0, 1)).astype(np.uint8))
    image = image.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR)
    image.putpalette(_palette())
    return image.convert("RGB")


@cache
def _palette() -> bytes:
    from matplotlib import colormaps  # slow to import

    return colormaps["magma"](np.arange(256), bytes=True)[:, :3].tobytes()
