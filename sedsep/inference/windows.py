"""Cutting recordings into overlapping clips, batching those, and joining the results."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from sedsep.audio.files import fit_length, resample
from sedsep.audio.recording import Recording, warn_of_low_rates
from sedsep.errors import UserError
from sedsep.inference.base_pipeline import BasePipeline
from sedsep.inference.threads import map_ahead
from sedsep.progress import progress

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


class Cutter:
    """Cuts a recording, given a block at a time, into windows that start on frames."""

    def __init__(self, pipeline: BasePipeline, sample_rate: int) -> None:
        self._pipeline, self._rate = pipeline, sample_rate
        self._model_rate = pipeline.description.sample_rate
        self.size = -(-pipeline.description.clip_samples * sample_rate // self._model_rate)
        """The length of a window, in the recording's own samples."""
        self.samples = 0
        """How many have been fed."""
        self._held: list[np.ndarray] = []
        self._held_from = self._windows = 0

    def feed(self, block: np.ndarray) -> Iterator[Window]:
        """The windows that `block` completes."""
        self._held += [block] if len(block) else []
        self.samples += len(block)
        while (span := self._span(self._windows))[1] < self.samples:
            self._windows += 1
            yield self._window(*span)

    def close(self) -> Window:
        """The last window, which is moved back to need almost no padding."""
        return self._window(self._frame_to_reach(self.samples), self.samples)

    def _span(self, number: int) -> tuple[int, int]:
        """The first frame of the window with this number, and the sample at which it stops."""
        frame = number * self._pipeline.hop_frames
        return frame, self._start_of(frame) + self.size

    def _start_of(self, frame: int) -> int:
        return frame * self._pipeline.frame_samples * self._rate // self._model_rate

    def _frame_to_reach(self, stop: int) -> int:
        """The earliest frame from which a window reaches as far as the sample `stop`."""
        surplus = max(0, stop - self.size)
        return -(-surplus * self._model_rate // (self._rate * self._pipeline.frame_samples))

    def _window(self, frame: int, stop: int) -> Window:
        start = self._start_of(frame)
        joined = self._held[0] if len(self._held) == 1 else np.concatenate(self._held)
        held = joined[start - self._held_from :]
        self._held, self._held_from = [held], start
        samples = held[: stop - start]
        resampled = resample(samples, self._rate, self._model_rate)
        clip = fit_length(resampled, self._pipeline.description.clip_samples)
        return Window(frame, start, samples, clip)


class SlidingCutter(Cutter):
    """After every `step` frames from the second step on, a window of the latest audio."""

    def __init__(self, pipeline: BasePipeline, sample_rate: int, step: int) -> None:
        super().__init__(pipeline, sample_rate)
        self._step = step

    def _span(self, number: int) -> tuple[int, int]:
        stop = self._start_of((number + 2) * self._step)
        return self._frame_to_reach(stop), stop


class Windowing:
    def __init__(self, pipeline: BasePipeline) -> None:
        self._pipeline = pipeline
        budget = CPU_BATCH if pipeline.is_on_cpu else GPU_BATCH
        self.batch_size = max(1, budget // pipeline.description.clip_samples)

    def cut(self, recording: Recording) -> Iterator[Window]:
        cutter = Cutter(self._pipeline, recording.sample_rate)
        for block in recording.blocks(cutter.size):
            yield from cutter.feed(block)
        yield cutter.close()

    def run(
        self, recordings: Sequence[Recording], network: Callable[[Any], Iterable[T]], task: str
    ) -> Iterator[Iterator[tuple[Window, T]]]:
        """For each recording, its windows with `network`'s result. Batches span recordings.

        An error in reading a recording is raised by its own iterator; the others carry on.
        """
        warn_of_low_rates(recordings, self._pipeline.description.sample_rate)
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

            results = self.in_batches(self._items(recordings), network)
            for _, items in groupby(results, lambda pair: pair[0][0]):
                yield windows(items)

    def in_batches(
        self, items: Iterator[_Item], network: Callable[[Any], Iterable[T]]
    ) -> Iterator[tuple[_Item, T | None]]:
        """Each item with `network`'s result for its window, or with None for an error."""

        def compute(batch: list[_Item]) -> list[tuple[_Item, T | None]]:
            clips = [window.clip for _, window in batch if isinstance(window, Window)]
            results = iter(self._pipeline.run(network, np.stack(clips)) if clips else [])
            return [
                (item, next(results) if isinstance(item[1], Window) else None) for item in batch
            ]

        batches = iter(lambda: list(islice(items, self.batch_size)), [])
        workers = CPU_WORKERS if self._pipeline.is_on_cpu else 1
        for results in map_ahead(compute, batches, self._pipeline, workers):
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
