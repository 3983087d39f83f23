"""Detecting events in audio that is still arriving."""

import math
from typing import Any

import numpy as np
import pandas as pd

from sedsep.audio.recording import as_float, check_sample_rate, warn_of_low_rate
from sedsep.errors import UserError
from sedsep.inference.base_pipeline import BasePipeline
from sedsep.inference.detecting import as_table
from sedsep.inference.windows import CrossFade, Cutter, SlidingCutter, Window, Windowing
from sedsep.limits import MAX_STREAM_FRAMES
from sedsep.scoring.incremental import IncrementalDecoder
from sedsep.scoring.postprocessing import PostProcessing


class Stream:
    """What `Model.stream` returns. Times are seconds from the first sample that was fed."""

    def __init__(
        self,
        pipeline: BasePipeline,
        postprocessing: PostProcessing,
        sample_rate: int,
        delay: float | None = None,
    ) -> None:
        self._pipeline, self.sample_rate = pipeline, check_sample_rate("stream", sample_rate)
        warn_of_low_rate(["stream"], self.sample_rate, pipeline.description.sample_rate)
        self._joiner: CrossFade | _Splice = CrossFade()
        self._cutter = Cutter(pipeline, self.sample_rate)
        if step := _step_frames(pipeline, delay):
            self._joiner = _Splice(step)
            self._cutter = SlidingCutter(pipeline, self.sample_rate, step)
        self._decoder = IncrementalDecoder(
            postprocessing, len(pipeline.scored_indices), pipeline.frame_seconds, MAX_STREAM_FRAMES
        )
        self._no_events = self._table(np.empty((0, 4)))
        self._is_closed = False

    def feed(self, samples: Any) -> pd.DataFrame:
        """Take the next mono samples, any number of them, and return the events that have ended."""
        if self._is_closed:
            raise UserError("stream: is closed. Start another with `model.stream`.")
        mono, size = _checked(samples), self._cutter.size
        ended = []
        # A batch of windows at a time, so that a long block takes no more memory than a short one.
        for block in np.split(mono, range(0, len(mono), size * self._batch_size)[1:]):
            if windows := list(self._cutter.feed(block)):
                self._score(windows)
                ended.append(self._decoder.ended())
        return self._table(np.concatenate(ended)) if ended else self._no_events.copy()

    def close(self) -> pd.DataFrame:
        """End the stream, and return the events that are left."""
        was_closed, self._is_closed = self._is_closed, True
        if was_closed or not self._cutter.samples:
            return self._no_events.copy()
        self._score([self._cutter.close()])
        self._decoder.add(self._joiner.tail)
        return self._table(self._decoder.ended(self._cutter.samples / self.sample_rate))

    @property
    def _batch_size(self) -> int:
        return 1 if isinstance(self._joiner, _Splice) else Windowing(self._pipeline).batch_size

    def _score(self, windows: list[Window]) -> None:
        items = ((0, window) for window in windows)
        results = Windowing(self._pipeline).in_batches(items, self._pipeline.frame_scores)
        for window, (_, scores) in zip(windows, results, strict=True):
            assert scores is not None
            self._decoder.add(self._joiner.add(window.frame, scores.T.copy()))

    def _table(self, events: np.ndarray) -> pd.DataFrame:
        return as_table(self._pipeline, "", events).drop(columns="filename")


class _Splice:
    """Joins a `SlidingCutter`'s windows. Each gives its last but one step of frames."""

    def __init__(self, step: int) -> None:
        self._step, self._given = step, 0
        self.tail = np.empty(0, np.float32)

    def add(self, start: int, piece: np.ndarray) -> np.ndarray:
        final, self.tail = np.split(piece[:, self._given - start :], [self._step], axis=1)
        self._given += self._step
        return final


def _step_frames(pipeline: BasePipeline, delay: float | None) -> int | None:
    """The hop between windows that keeps to `delay`, or None if a file's windows already do."""
    if delay is None:
        return None
    if not delay >= (least := round(2 * pipeline.frame_seconds, 6)):
        raise UserError(f"delay: {delay:g} s is too short. This model needs at least {least:g} s.")
    clip_frames = pipeline.description.clip_samples // pipeline.frame_samples
    if delay >= (clip_frames + 1 + pipeline.hop_frames) * pipeline.frame_seconds:
        return None
    if clip_frames < 4:
        raise UserError("delay: this model's clips are too short to be divided. Leave it out.")
    return max(1, min(math.floor(delay / least), clip_frames // 2 - 1))


def _checked(samples: Any) -> np.ndarray:
    values = np.asarray(samples)
    if values.ndim != 1 and values.shape[1:] != (1,):
        found = "bytes" if isinstance(samples, bytes) else f"the shape {values.shape}"
        raise UserError(
            f"stream: takes an array of mono samples, and got {found}. Choose one channel, or "
            "take their mean. For bytes, use np.frombuffer(data, np.int16)."
        )
    mono = as_float("stream", values.ravel())
    if not np.isfinite(mono).all():
        raise UserError("stream: got samples that are NaN or infinite. The block was left out.")
    return mono
