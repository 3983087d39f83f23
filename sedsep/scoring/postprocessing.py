"""From frame scores to events: median filters, boxes or one class at a time, then thresholds."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import NonNegativeInt, model_validator

from sedsep.config import Config
from sedsep.limits import MAX_FILTER_FRAMES
from sedsep.scoring.boxes import Boxes
from sedsep.scoring.candidates import frames_above_cutoffs, mean_scores
from sedsep.scoring.curves import Curve
from sedsep.scoring.edges import edge_shifts
from sedsep.scoring.events import Events, expand
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.sequences import OneAtATime, activity

CONFIDENCE_DECIMALS = 7
"""A score in float32 holds no more."""


class PostProcessing(Config):
    thresholds: tuple[float, ...]
    """A class is active where its filtered score is above its threshold."""
    median_frames: tuple[int, ...]
    """Odd filter lengths. A clip's edges are reflected."""
    boxes: Boxes | None = None
    """Bounding boxes, used instead of median filters. A threshold keeps or drops a whole box."""
    one_at_a_time: OneAtATime | None = None
    """Used instead of either, for classes that never overlap."""
    subframe_edges: bool = False
    """Whether onsets and offsets may lie inside frames."""
    edge_delays: tuple[float, float] = (0.0, 0.0)
    """How many seconds late such onsets and offsets were on the tuning set. It is corrected."""
    reported: tuple[NonNegativeInt, ...] | None = None
    """With `one_at_a_time`, all classes must be decoded. The thresholds are for these of them."""
    cutoffs: tuple[float, ...] | None = None
    """Another operating point: an event is kept if its mean score is above its class's cutoff."""
    curves: tuple[Curve, ...] | None = None
    """Each class's results on the tuning set, which also calibrate its confidences."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.thresholds) != len(self.median_frames):
            raise ValueError("each class needs one threshold and one filter length")
        if any(len(each) != len(self.thresholds) for each in (self.cutoffs, self.curves) if each):
            raise ValueError("each class needs one cutoff and one curve, or none does")
        if any(length < 1 or length % 2 == 0 for length in self.median_frames):
            raise ValueError("median_frames must be odd and positive")
        if max(self.median_frames, default=1) > MAX_FILTER_FRAMES:
            raise ValueError(f"median_frames must be at most {MAX_FILTER_FRAMES}")
        if self.boxes and set(self.median_frames) != {1}:
            raise ValueError("boxes take the place of the filters, so median_frames must be 1")
        if self.one_at_a_time and (self.boxes or set(self.median_frames) != {1}):
            raise ValueError("one_at_a_time takes the place of boxes and of the median filters")
        return self

    @classmethod
    def untuned(cls, classes: int, median_frames: int = 7, subframe_edges: bool = False) -> Self:
        """The papers' post-processing: a threshold of 0.5 and one median filter for all classes."""
        return cls(
            thresholds=(0.5,) * classes,
            median_frames=(median_frames,) * classes,
            subframe_edges=subframe_edges,
        )

    def of_classes(self, indices: Sequence[int]) -> Self:
        """The settings of only these classes."""
        changes = {
            key: tuple(values[index] for index in indices)
            for key, values in self
            if key in ("thresholds", "median_frames", "cutoffs", "curves") and values
        }
        if self.one_at_a_time:
            known = self.reported or range(len(self.thresholds))
            changes["reported"] = tuple(known[index] for index in indices)
        return self.model_copy(update=changes)

    def smooth(self, scores: FrameScores) -> FrameScores:
        """The scores that the thresholds apply to."""
        if self.one_at_a_time:
            smoothed = self._with_edges(self.one_at_a_time.of(scores), activity(scores))
            return smoothed.of_classes(self.reported) if self.reported else smoothed
        if self.boxes:
            return self._with_edges(self.boxes.of(scores), scores.tracks)
        from scipy.ndimage import median_filter  # Slow to import, and `detect` does without it.

        tracks = np.full_like(scores.tracks, -np.inf)
        for label, padded, centres, frames in self._padded(scores):
            tracks[label, frames] = median_filter(padded, self.median_frames[label])[centres]
        return self._with_edges(scores.with_tracks(tracks), scores.tracks)

    def detect(self, scores: FrameScores) -> pd.DataFrame:
        """Events in unsmoothed `scores`. `confidence` is the mean smoothed score, calibrated."""
        events, confidence = self.find_events(scores)
        named = scores.of_classes(self.reported) if self.reported else scores
        return named.table(events, confidence=confidence)

    def find_events(self, scores: FrameScores) -> tuple[Events, np.ndarray]:
        """`detect`'s events as arrays, and their confidences."""
        if self.boxes or self.one_at_a_time or self.cutoffs:
            smoothed = self.smooth(scores)
        else:
            above = scores.with_tracks(self._medians_above(scores))
            smoothed = self._with_edges(above, scores.tracks)
        active = self.active(smoothed.tracks)
        events, confidence = smoothed.events(active), mean_scores(smoothed.tracks, active)
        for label, curve in enumerate(self.curves or ()):
            rows = events.label == label
            confidence[rows] = curve.confidence(confidence[rows])
        return events, confidence.astype(float).round(CONFIDENCE_DECIMALS)

    def active(self, smoothed: np.ndarray) -> np.ndarray:
        """1 where the tracks `smoothed` have an event, and otherwise 0."""
        if self.cutoffs:
            return frames_above_cutoffs(smoothed, self.thresholds, self.cutoffs)
        return (smoothed > np.array(self.thresholds, smoothed.dtype)[:, None]).view(np.uint8)

    def _with_edges(self, smoothed: FrameScores, raw: np.ndarray) -> FrameScores:
        """Place the edges by the `raw` tracks: one for each class, or one for them all."""
        if self.subframe_edges:
            shifts = edge_shifts(raw, smoothed.times, self.edge_delays)
            smoothed.shifts = np.broadcast_to(shifts, smoothed.tracks.shape)
        return smoothed

    def _medians_above(self, scores: FrameScores) -> np.ndarray:
        """The tracks of `smooth`, with minus infinity below the thresholds."""
        smoothed = np.full_like(scores.tracks, -np.inf)
        for label, padded, centres, frames in self._padded(scores):
            # A median is above the threshold when most of its window is; the rest need no sorting.
            length = self.median_frames[label]
            above = np.cumsum(np.append(False, padded > self.thresholds[label]), dtype=np.int32)
            firsts = centres - length // 2
            is_on = above[firsts + length] - above[firsts] > length // 2
            if is_on.any():
                windows = sliding_window_view(padded, length)[firsts[is_on]]
                windows.sort()
                smoothed[label, frames[is_on]] = windows[:, length // 2]
        return smoothed

    def _padded(
        self, scores: FrameScores
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """For each class: its index, its track with every clip's edges reflected, and where the
        real frames lie in that and in `scores.tracks`."""
        if len(self.thresholds) != len(scores.classes):
            raise ValueError(f"{len(self.thresholds)} thresholds, {len(scores.classes)} classes")
        margins = np.where(scores.frames > 0, max(self.median_frames, default=1) // 2, 0)
        clip, frame = expand(-margins, scores.frames + margins)
        size = scores.frames[clip]
        folded = frame % (2 * size)
        sources = scores.starts[clip] + np.minimum(folded, 2 * size - 1 - folded)
        centres = np.flatnonzero((frame >= 0) & (frame < size))
        frames = sources[centres]
        for label, track in enumerate(scores.tracks):
            yield label, track[sources], centres, frames
