"""A system's score for every frame and class. `folders` reads and writes them."""

import copy
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sedsep.errors import UserError
from sedsep.labels.frames import DECIMALS, event_table
from sedsep.scoring.events import Events, expand

PSDS_THRESHOLDS = np.arange(1, 100, 2) / 100


class FrameScores:
    """Scores `[frame, class]` for each clip. Frames past a clip's duration are dropped.

    `frame_seconds` is the hop or, for uneven frames, each clip's `[frame + 1]` boundaries.

    The clips lie end to end in `tracks`, `[class, position]`, so that one array operation serves
    them all. Position `i` starts `times[i]` seconds into the clip `clip_at[i]`. Each clip ends
    with an extra position, scored minus infinity, which holds its end time and stops its events.
    """

    def __init__(
        self,
        filenames: Sequence[str],
        scores: Sequence[np.ndarray] | np.ndarray,
        classes: Sequence[str],
        frame_seconds: float | Sequence[np.ndarray],
        durations: Sequence[float] | np.ndarray | Mapping[str, float],
    ) -> None:
        if isinstance(durations, Mapping):
            durations = [durations[name] for name in filenames]
        self.filenames, self.classes = list(filenames), list(classes)
        self.frame_seconds, self.durations = frame_seconds, np.asarray(durations, float)
        if not len(filenames) == len(scores) == len(durations):
            raise ValueError("expected one array of scores and one duration for each filename")
        times = self._boundaries([len(clip) for clip in scores])
        self.frames = np.array([len(clip) - 1 for clip in times], int)
        self.starts = np.cumsum(self.frames + 1) - self.frames - 1
        self.clip_at = np.repeat(np.arange(len(times)), self.frames + 1)
        self.times = np.minimum(np.concatenate([[], *times]), self.durations[self.clip_at])
        self.shifts: np.ndarray | None = None
        """`[class, position]`: the seconds that are added to an onset or offset at a position."""
        precision = np.result_type(np.float32, *{clip.dtype for clip in scores})
        self.tracks = np.full((len(classes), len(self.times)), -np.inf, precision)
        for name, kept, given in zip(filenames, self.scores, scores, strict=True):
            if given.shape[1:] != (len(classes),) or not np.isfinite(given).all():
                raise UserError(f"{name}: expected a finite score for each frame and class.")
            kept[:] = given[: len(kept)]

    def _boundaries(self, frames: list[int]) -> list[np.ndarray]:
        if isinstance(self.frame_seconds, Sequence):
            given = self.frame_seconds
        else:
            grid = (np.arange(max(frames, default=0) + 1) * self.frame_seconds).round(DECIMALS)
            given = [grid[: count + 1] for count in frames]
        clips = zip(given, self.durations, strict=True)
        return [times[: times.searchsorted(duration) + 1] for times, duration in clips]

    @property
    def scores(self) -> list[np.ndarray]:
        """Each clip's `[frame, class]`."""
        spans = zip(self.starts, self.starts + self.frames, strict=True)
        return [self.tracks[:, start:stop].T for start, stop in spans]

    def score_table(self, clip: int) -> pd.DataFrame:
        """A row for each frame of a clip: `onset`, `offset`, then a column for each class."""
        start, stop = self.starts[clip], self.starts[clip] + self.frames[clip]
        times = {"onset": self.times[start:stop], "offset": self.times[start + 1 : stop + 1]}
        scores = pd.DataFrame(self.tracks[:, start:stop].T, columns=self.classes)
        return pd.concat([pd.DataFrame(times), scores], axis=1)

    def with_tracks(self, tracks: np.ndarray) -> "FrameScores":
        changed = copy.copy(self)
        changed.tracks = tracks
        return changed

    def of_classes(self, indices: Sequence[int]) -> "FrameScores":
        rows = list(indices)
        chosen = self.with_tracks(self.tracks[rows])
        chosen.classes = [self.classes[row] for row in rows]
        chosen.shifts = None if self.shifts is None else self.shifts[rows]
        return chosen

    def peaks(self) -> np.ndarray:
        """Each class's highest score in each clip, `[clip, class]`."""
        return np.maximum.reduceat(self.tracks, self.starts, axis=1).T

    def levels(self, thresholds: np.ndarray) -> np.ndarray:
        """How many of the ascending `thresholds` each score exceeds, `[class, position]`."""
        levels = np.zeros(self.tracks.shape, np.min_scalar_type(len(thresholds)))
        for level, track in zip(levels, self.tracks, strict=True):
            for threshold in thresholds.astype(track.dtype):
                level += (track > threshold).view(np.uint8)
        return levels

    def events(self, levels: np.ndarray) -> Events:
        """The runs of `levels` above 0 as operating point 0, those above 1 as point 1, etc."""
        point, label, start, stop = runs(levels)
        onset, offset = self.times[start], self.times[stop]
        if self.shifts is not None:
            onset = (onset + self.shifts[label, start]).round(DECIMALS)
            offset = (offset + self.shifts[label, stop]).round(DECIMALS)
        return Events(self.clip_at[start], label, onset, offset, point)

    def table(self, events: Events, **extra: np.ndarray) -> pd.DataFrame:
        columns = events.clip, events.label, events.onset, events.offset
        return event_table(self.filenames, self.classes, *columns, **extra)

    def operating_points(self) -> list[pd.DataFrame]:
        """A table of detections for each of `PSDS_THRESHOLDS`."""
        events = self.events(self.levels(PSDS_THRESHOLDS))
        return [self.table(events[events.point == point]) for point in range(len(PSDS_THRESHOLDS))]


def runs(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Level, row, start and stop of every run above every level, in rows that end with 0."""
    padded = np.append(levels.dtype.type(0), levels)
    changes = np.flatnonzero(padded[1:] != padded[:-1])
    before, after = padded[changes].astype(int), padded[changes + 1].astype(int)
    change, level = expand(np.minimum(before, after), np.maximum(before, after))
    # The crossings of any one level alternate between upwards and downwards.
    order = np.argsort(level.astype(levels.dtype), kind="stable")
    crossings = changes[change[order]]
    row, start = np.divmod(crossings[::2], levels.shape[1])
    return level[order[::2]], row, start, start + crossings[1::2] - crossings[::2]
