"""Post-processing for scores that arrive a piece at a time, as in a stream or a long recording.

The scores since the last break between events are kept, and `PostProcessing` decodes them again
as more arrive. An event is given out once no later score can change it, so the events are those
of the whole recording.
"""

import math

import numpy as np

from sedsep.errors import UserError
from sedsep.labels.frames import DECIMALS
from sedsep.scoring.candidates import lowest_level
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing

EDGE_FRAMES = 2
"""An onset or an offset is placed by this many frames on each side of it."""


class IncrementalDecoder:
    """Gives events as rows of onset, offset, the class's index and confidence.

    `classes` is how many are scored. With `most_frames`, scores that go on for longer without a
    break are cut at their lowest point, which bounds memory but may split an event.
    """

    def __init__(
        self,
        postprocessing: PostProcessing,
        classes: int,
        frame_seconds: float,
        most_frames: float = math.inf,
    ) -> None:
        self._pieces = [np.empty((classes, 0), np.float32)]
        if postprocessing.one_at_a_time:
            groups = [(postprocessing, slice(0, classes))]
        else:
            # Each class by itself, so that one which never pauses does not hold up the others.
            groups = [(postprocessing.of_classes([i]), slice(i, i + 1)) for i in range(classes)]
        self._backlogs = [_Backlog(*group, frame_seconds, most_frames) for group in groups]

    def add(self, scores: np.ndarray) -> None:
        """The next frames' unsmoothed scores, `[class, frame]`."""
        if not np.isfinite(scores).all():
            raise UserError("the model gave scores that are NaN. Are the samples from -1 to 1?")
        self._pieces.append(scores)

    def ended(self, seconds: float | None = None) -> np.ndarray:
        """The events that have ended since the last call, in order of onset.

        Once the recording is over, give its length in `seconds` to get all that are left.
        """
        scores = np.concatenate(self._pieces, axis=1)
        self._pieces = [scores[:, :0].copy()]
        events = np.concatenate([each.ended(scores, seconds) for each in self._backlogs])
        return events[np.lexsort((events[:, 2], events[:, 0]))]


class _Backlog:
    """The scores that some classes still need. Frames count from the start of the recording."""

    def __init__(
        self, postprocessing: PostProcessing, rows: slice, frame_seconds: float, most_frames: float
    ) -> None:
        self._postprocessing, self._rows = postprocessing, rows
        self._frame_seconds, self._most_frames = frame_seconds, most_frames
        self._tracks = np.empty((rows.stop - rows.start, 0), np.float32)
        self._first = 0
        self._given = 0
        """The events that stop at this frame or earlier have been given out."""
        threshold, cutoffs = postprocessing.thresholds[0], postprocessing.cutoffs
        self._level = lowest_level(threshold, cutoffs[0]) if cutoffs else threshold

    def ended(self, scores: np.ndarray, seconds: float | None) -> np.ndarray:
        self._tracks = np.concatenate([self._tracks, scores[self._rows]], axis=1)
        if seconds is not None:
            return self._new_events(round(seconds, DECIMALS))
        events = self._new_events()
        settled, needed_from = self._progress()
        if self._tracks.shape[1] - needed_from > self._most_frames:
            settled = needed_from = self._lowest_point(after=settled)
            cut = round((self._first + settled) * self._frame_seconds, DECIMALS)
            events[events[:, 0] < cut, 1] = events[events[:, 0] < cut, 1].clip(max=cut)
        self._given = max(self._given, self._first + settled)
        self._first += needed_from
        self._tracks = self._tracks[:, needed_from:].copy()
        return events[~self._are_new(events[:, 1])]

    def _new_events(self, seconds: float | None = None) -> np.ndarray:
        """The events not yet given out, if the recording were to end with these scores."""
        if not self._postprocessing.one_at_a_time and not (self._tracks > self._level).any():
            return np.empty((0, 4))
        events, confidence = self._postprocessing.find_events(self._scores(0, seconds))
        columns = events.onset, events.offset, events.label + self._rows.start, confidence
        return np.column_stack(columns)[self._are_new(events.offset)]

    def _are_new(self, offsets: np.ndarray) -> np.ndarray:
        # An offset lies less than half a frame from the frame at which its event stops.
        return offsets > (self._given and self._given + 0.5) * self._frame_seconds

    def _scores(self, start: int, seconds: float | None = None) -> FrameScores:
        tracks = self._tracks[:, start:]
        frames = self._first + start + np.arange(tracks.shape[1] + 1)
        times = (frames * self._frame_seconds).round(DECIMALS)
        duration = times[-1] if seconds is None else seconds
        return FrameScores(["scores"], [tracks.T], [""] * len(tracks), [times], [duration])

    def _progress(self) -> tuple[int, int]:
        """Two positions in the backlog: events that stop by the first are final, and the later
        events need only the scores from the second on."""
        if decoder := self._postprocessing.one_at_a_time:
            whole = decoder.settled(self._scores(0))
            settled = max(0, round(whole.until / self._frame_seconds) - self._first)
            # A class depends on the one before it, so check that the older scores no longer count.
            start = max(0, settled - EDGE_FRAMES) // 2
            return settled, start if start and decoder.settled(self._scores(start)) == whole else 0
        if boxes := self._postprocessing.boxes:
            box, gap = boxes.last_certain_gap(self._tracks[0])
            return gap, max(0, box - max(boxes.reach, EDGE_FRAMES))
        length = self._postprocessing.median_frames[0]
        above = np.cumsum(np.append(False, self._tracks[0] > self._level))
        settled = max(0, self._tracks.shape[1] - max(length // 2 + 1, EDGE_FRAMES))
        # A filtered score is low where at most half of the filter's window is above the level.
        is_break = (above[length:] - above[:-length] <= length // 2)[: settled + 1]
        return settled, max(0, int(np.flatnonzero(is_break).max(initial=0)) - EDGE_FRAMES)

    def _lowest_point(self, after: int) -> int:
        start = max(self._tracks.shape[1] // 2, after, self._given - self._first) + 1
        return start + int(self._tracks[:, start:].sum(0).argmin())
