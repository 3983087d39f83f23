"""Sound event bounding boxes (Ebbers et al. 2024): events that begin and end where scores change.

A threshold on frame scores decides both whether an event is reported and how long it is. A box's
onset and offset are found first, and it gets one confidence, so a threshold only keeps or drops it.
"""

import numpy as np
from pydantic import Field, PositiveInt

from sedsep.config import Config
from sedsep.scoring.frame_scores import FrameScores


class Boxes(Config):
    reach: PositiveInt
    """Half the length of the step filter that detects changes in the scores, in frames."""
    merge_ratio: float = Field(gt=1)
    """Two boxes are merged unless one's peak is this many times the lowest score between them."""

    def of(self, scores: FrameScores) -> FrameScores:
        """`scores`, with each box's frames set to their mean, and all other frames to 0."""
        tracks = scores.tracks.copy()
        for track in tracks if tracks.size else ():
            track[:] = self._confidences(track, scores.clip_at)
        return scores.with_tracks(tracks)

    def last_certain_gap(self, track: np.ndarray) -> tuple[int, int]:
        """In one class's scores, cut from a longer recording: the last gap that is too deep to be
        merged, whatever lies beyond the cuts. Gives the first frames of the box before it and of
        the gap, or zeros if there is none."""
        scores, known = track.clip(min=0), slice(self.reach, -self.reach)
        if not len(scores[known]):
            return 0, 0
        inside = self._between_changes(scores, np.zeros(len(scores)))[known]
        starts = _run_starts(inside)
        is_shallow = self._is_shallow(scores[known], starts, outer_peaks=0)
        if not len(gaps := np.flatnonzero(~is_shallow & ~inside[starts])):
            return 0, 0
        return self.reach + int(starts[max(gaps[-1] - 1, 0)]), self.reach + int(starts[gaps[-1]])

    def _is_shallow(self, scores: np.ndarray, starts: np.ndarray, outer_peaks: float) -> np.ndarray:
        """For each run of frames, whether it is too high to part the runs on its two sides."""
        peaks = np.pad(np.maximum.reduceat(scores, starts), 1, constant_values=outer_peaks)
        lowest = np.minimum.reduceat(scores, starts)
        return np.maximum(peaks[:-2], peaks[2:]) < self.merge_ratio * lowest

    def _confidences(self, track: np.ndarray, clip_at: np.ndarray) -> np.ndarray:
        scores = track.clip(min=0)
        inside = self._between_changes(scores, clip_at)
        starts = _run_starts(inside)
        # A clip ends with a score of 0, so no box reaches into the next.
        is_shallow = self._is_shallow(scores, starts, outer_peaks=np.inf)
        inside |= np.repeat(is_shallow, np.diff(starts, append=len(scores)))
        starts = _run_starts(inside)
        lengths = np.diff(starts, append=len(scores))
        means = np.add.reduceat(scores, starts, dtype=float) / lengths
        return np.where(inside, np.repeat(means, lengths), track.clip(max=0))

    def _between_changes(self, scores: np.ndarray, clip_at: np.ndarray) -> np.ndarray:
        """The frames between a local maximum of the step filter's output and its next minimum.

        The output falls there, so it is enough to test the sign of its slope: a second difference
        of the scores.
        """
        around, reach = np.zeros_like(scores), self.reach
        in_one_clip = clip_at[reach:] == clip_at[:-reach]
        around[reach:] += scores[:-reach] * in_one_clip
        around[:-reach] += scores[reach:] * in_one_clip
        return 2 * scores > around


def _run_starts(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(values, prepend=~values[:1]))
