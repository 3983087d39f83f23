"""The frequency band of each event: where its spectrum rises above that of its surroundings.

An event takes bounded time and memory, however long it or its recording is.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from sedsep.audio.channels import MonoReader
from sedsep.audio.decoder import open_audio
from sedsep.audio.recording import Recording, Waveform

EVENT_FRAMES, CONTEXT_FRAMES = 32, 64
"""The most spectra that are taken from an event, and from the audio on both sides of it."""
FEWEST_FRAMES = 4
CONTEXT_SECONDS = 0.5, 2.0
"""The context on each side is twice as long as the event, within these limits."""
WINDOW_SAMPLES = 32, 2048
LONGEST_WINDOW_SECONDS = 0.05
STANDARD_ERRORS = 5
"""How far above its surroundings a frequency must be, to count as part of the event."""
ENERGY_LEFT_OUT = 0.01
"""The share of the event's own energy that lies below its band, and again above it."""
BLOCK_SAMPLES, CACHED_BLOCKS = 2**16, 32


def estimate_bands(
    recording: Recording, onsets: np.ndarray, offsets: np.ndarray, highest_hz: float
) -> np.ndarray:
    """`[event, 2]`: the lowest and highest frequency of each event, up to `highest_hz`.

    Give all of a recording's events together, so that each is measured away from the others.
    """
    rate = recording.sample_rate
    starts, stops = (np.round(times * rate).astype(int) for times in (onsets, offsets))
    bands = np.zeros((len(starts), 2))
    with _open(recording) as reader:
        spectra = _Spectra(reader, recording.samples, rate, starts, stops)
        for event in np.argsort(starts):
            bands[event] = spectra.band(starts[event], stops[event], min(highest_hz, rate / 2))
    return bands


@contextmanager
def _open(recording: Recording) -> Iterator[MonoReader]:
    if isinstance(recording, Waveform):
        yield MonoReader(recording, None, recording.channel)
    else:
        with open_audio(recording.path) as decoder:
            decoder.warnings.clear()  # They were logged when the events were detected.
            yield MonoReader(decoder, recording.path, recording.channel)


class _Spectra:
    """Positions are in samples. A frame is known by its centre."""

    def __init__(
        self, reader: MonoReader, samples: int, rate: int, starts: np.ndarray, stops: np.ndarray
    ) -> None:
        self.samples, self.rate = samples, rate
        self.starts, self.stops = np.sort(starts), np.sort(stops)

        @lru_cache(CACHED_BLOCKS)
        def block(index: int) -> np.ndarray:
            """Blocks overlap, so that any frame lies within one."""
            size = BLOCK_SAMPLES + WINDOW_SAMPLES[1]
            audio = reader.read(index * BLOCK_SAMPLES, size)
            return np.pad(audio, (0, size - len(audio)))

        self.block = block

    def band(self, start: int, stop: int, highest_hz: float) -> tuple[float, float]:
        wanted = np.clip(
            min((stop - start) / 4, LONGEST_WINDOW_SECONDS * self.rate), *WINDOW_SAMPLES
        )
        size = 2 ** round(np.log2(wanted))
        inside, around = self._frames(start, stop, size)
        bin_hz = self.rate / size
        bins = min(int(highest_hz / bin_hz), size // 2) + 1
        power = self._power(inside, size)[:, :bins].mean(0)
        excess = power
        if len(around):
            # The power of noise in a bin is exponential, so its mean is its median over ln 2.
            noise = np.median(self._power(around, size)[:, :bins], 0) / np.log(2)
            # Both spectra are estimates, so a bin has to clear the chance errors of both.
            ceiling = noise * np.prod(1 + STANDARD_ERRORS / np.sqrt([len(inside), len(around)]))
            excess = (power - noise) * (power > ceiling)
            excess[0] = 0  # The bin at 0 Hz is real, and varies too much for that test.
        # If nothing stands out, as in a steady sound that goes on, all the energy is taken.
        energy = np.cumsum(excess if excess.any() else power, dtype=float)
        if not energy[-1]:
            return 0, highest_hz
        low, high = energy.searchsorted(
            np.array([ENERGY_LEFT_OUT, 1 - ENERGY_LEFT_OUT]) * energy[-1]
        )
        return max(np.floor((low - 0.5) * bin_hz), 0), min(
            np.ceil((high + 0.5) * bin_hz), highest_hz
        )

    def _frames(self, start: int, stop: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Frames in the event where the fewest others are active, and frames around it where as
        many others are, so that those cancel out."""
        half = size // 2
        margin = min(half, (stop - start) // 2)
        inside = _spread(start + margin, stop - margin, half, EVENT_FRAMES)
        others = self._active_events(inside, half) - 1
        inside = inside[_lowest(others)]
        reach = np.clip(2 * (stop - start), *np.multiply(CONTEXT_SECONDS, self.rate))
        sides = [
            (max(start - reach, half), start - half),
            (stop + half, min(stop + reach, self.samples - half)),
        ]
        around = np.concatenate([_spread(*side, half, CONTEXT_FRAMES // 2) for side in sides])
        if len(around):
            mismatch = np.abs(self._active_events(around, half) - others.min())
            around = around[_lowest(mismatch)]
        return inside, around

    def _active_events(self, centres: np.ndarray, half: int) -> np.ndarray:
        begun = self.starts.searchsorted(centres + half)
        return begun - self.stops.searchsorted(centres - half, "right")

    def _power(self, centres: np.ndarray, size: int) -> np.ndarray:
        """`[frame, bin]`."""
        places = (divmod(first, BLOCK_SAMPLES) for first in (centres - size // 2).clip(0).tolist())
        frames = np.array([self.block(index)[first : first + size] for index, first in places])
        frames -= frames.mean(1, keepdims=True)
        return np.abs(np.fft.rfft(frames * _window(size))) ** 2


@lru_cache
def _window(size: int) -> np.ndarray:
    return np.hanning(size).astype(np.float32)


def _spread(first: float, last: float, least_step: int, most: int) -> np.ndarray:
    """Evenly spaced positions from `first` to `last`; none if `last` is the earlier."""
    count = min(max(int((last - first) // least_step) + 1, 0), most)
    return np.linspace(first, last, count).astype(int)


def _lowest(counts: np.ndarray) -> np.ndarray:
    """A mask of the lowest count, and of the next ones until it holds `FEWEST_FRAMES`."""
    return counts <= np.sort(counts)[:FEWEST_FRAMES][-1]
