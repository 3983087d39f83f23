"""Cutting recordings into overlapping clips, batching those, and joining the results."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import TypeVar

import numpy as np
from torch import Tensor
from tqdm import tqdm

from sedsep.audio.files import fit_length, resample
from sedsep.audio.recording import Recording, warn_of_low_rates
from sedsep.errors import UserError
from sedsep.inference.pipeline import Pipeline
from sedsep.inference.threads import map_ahead
from sedsep.progress import progress
from sedsep.training.devices import to_device

T = TypeVar("T")

# In samples at the model's rate. A CPU is quickest on what stays in its cache.
CPU_BATCH = 640_000
GPU_BATCH = 5_120_000
CPU_WORKERS = 4


@dataclass(frozen=True)
class Window:
    frame: int
    """Where it starts, in the detector's frames."""
    start: int
    """Where it starts, in the recording's own samples."""
    samples: np.ndarray
    """At the recording's rate, and not padded."""
    clip: np.ndarray
    """At the model's rate and length."""

    @property
    def stop(self) -> int:
        return self.start + len(self.samples)


_Item = tuple[int, Window | UserError | OSError]
"""A recording's index, with its next window or with the reason why there is none."""


class Windowing:
    def __init__(self, pipeline: Pipeline) -> None:
        description = pipeline.description
        self.sample_rate, self.clip_samples = description.sample_rate, description.clip_samples
        self.frame_samples, self.hop_frames = pipeline.frame_samples, pipeline.hop_frames
        self.device = next(pipeline.parameters()).device
        budget = CPU_BATCH if self.device.type == "cpu" else GPU_BATCH
        self.batch_size = max(1, budget // self.clip_samples)

    def cut(self, recording: Recording) -> Iterator[Window]:
        """Windows that start on frames. The last is moved back to need almost no padding."""
        rate = recording.sample_rate
        size = -(-self.clip_samples * rate // self.sample_rate)
        held, held_from, frame = np.empty(0, np.float32), 0, 0

        def start_of(frame: int) -> int:
            return frame * self.frame_samples * rate // self.sample_rate

        def window_at(frame: int) -> Window:
            samples = held[start_of(frame) - held_from :][:size]
            clip = fit_length(resample(samples, rate, self.sample_rate), self.clip_samples)
            return Window(frame, start_of(frame), samples, clip)

        for block in recording.blocks(size):
            held = np.concatenate([held, block])
            while start_of(frame) + size < held_from + len(held):
                yield (window := window_at(frame))
                held, held_from = held[window.start - held_from :], window.start
                frame += self.hop_frames
        surplus = max(0, held_from + len(held) - size)
        yield window_at(-(-surplus * self.sample_rate // (rate * self.frame_samples)))

    def run(
        self, recordings: Sequence[Recording], network: Callable[[Tensor], Iterable[T]], task: str
    ) -> Iterator[Iterator[tuple[Window, T]]]:
        """For each recording, its windows with `network`'s result. Batches span recordings.

        An error in reading a recording is raised by its own iterator; the others carry on.
        """
        warn_of_low_rates(recordings, self.sample_rate)
        seconds = [recording.samples / recording.sample_rate for recording in recordings]
        befores = np.cumsum([0, *seconds])
        bar: tqdm[None] = progress(None, f"{task} (seconds)", total=math.ceil(befores[-1]), unit="")
        with bar:

            def windows(items: Iterable[tuple[_Item, T | None]]) -> Iterator[tuple[Window, T]]:
                for (index, window), result in items:
                    if not isinstance(window, Window):
                        raise window
                    assert result is not None
                    done = befores[index] + window.stop / recordings[index].sample_rate
                    bar.update(math.ceil(done) - bar.n)
                    yield window, result

            for _, items in groupby(self._results(recordings, network), lambda pair: pair[0][0]):
                yield windows(items)

    def _results(
        self, recordings: Sequence[Recording], network: Callable[[Tensor], Iterable[T]]
    ) -> Iterator[tuple[_Item, T | None]]:
        def compute(batch: list[_Item]) -> list[tuple[_Item, T | None]]:
            clips = [window.clip for _, window in batch if isinstance(window, Window)]
            results = iter(network(to_device(np.stack(clips), self.device)) if clips else [])
            return [
                (item, next(results) if isinstance(item[1], Window) else None) for item in batch
            ]

        items = self._items(recordings)
        batches = iter(lambda: list(islice(items, self.batch_size)), [])
        for results in map_ahead(compute, batches, CPU_WORKERS if self.device.type == "cpu" else 1):
            yield from results

    def _items(self, recordings: Sequence[Recording]) -> Iterator[_Item]:
        for index, recording in enumerate(recordings):
            try:
                yield from ((index, window) for window in self.cut(recording))
            except (UserError, OSError) as error:
                yield index, error


class CrossFade:
    """Joins pieces that overlap along their last axis, given in order of their starts."""

    def __init__(self) -> None:
        self.start, self.tail = 0, np.empty(0, np.float32)

    def overlap(self, start: int) -> np.ndarray:
        """What has been joined so far, from `start` on."""
        return self.tail[..., start - self.start :]

    def add(self, start: int, piece: np.ndarray) -> np.ndarray:
        """Fade `piece` in, in place, and return what is now final. The rest is in `tail`."""
        if not self.tail.size:
            self.tail = piece[..., :0]
        final, old = self.tail[..., : start - self.start], self.overlap(start)
        # Flat at both ends, because a network is least accurate at a clip's edges.
        angles = np.linspace(0, np.pi / 2, old.shape[-1] + 2, dtype=np.float32)[1:-1]
        new = piece[..., : old.shape[-1]]
        new += (old - new) * np.cos(angles) ** 2
        self.start, self.tail = start, piece
        return final


def join(pieces: Iterable[tuple[int, np.ndarray]]) -> np.ndarray:
    """Cross-fade pieces `[..., time]`, each with its start, into one array."""
    fade = CrossFade()
    return np.concatenate([*(fade.add(*piece) for piece in pieces), fade.tail], axis=-1)
