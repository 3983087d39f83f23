"""The true events of a set of clips, checked and indexed once for any number of systems."""

import copy
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from sedsep.errors import UserError, listed
from sedsep.scoring.events import Events, expand, keyed
from sedsep.scoring.frame_scores import FrameScores

log = logging.getLogger(__name__)

# In a track with more events than this, overlaps are found by binary search.
LINEAR_SEARCH_LIMIT = 3
# Where clips hold more classes than this, sorting all events is quicker than trying each track.
MOST_TRACKS_TO_TRY = 8


class Reference:
    """Every clip in `durations` is scored, with or without events. Unlabelled rows are ignored.

    `classes` sets the order of the classes; labels that it lacks follow in alphabetical order.
    `as_written` are the events as given, `events` have overlaps merged, and `lasting` are those of
    them that are longer than zero. A *track* is the events of one class in one clip.

    `groups` names each clip's group, such as its site. Intervals resample whole groups.
    """

    def __init__(
        self,
        events: pd.DataFrame,
        durations: Mapping[str, float],
        classes: Sequence[str] | None = None,
        groups: Mapping[str, str] | None = None,
    ) -> None:
        self.filenames = sorted(durations.keys())
        self.durations = np.array([durations[name] for name in self.filenames], float)
        self._check_durations(events["filename"].dropna().unique())
        self.groups = np.arange(len(self.filenames))
        if groups:
            self.groups = np.unique([groups[name] for name in self.filenames], return_inverse=True)[
                1
            ]
        self._clips = pd.Index(self.filenames, dtype=object)
        labels = sorted(events["event_label"].dropna().unique())
        self.classes = list(dict.fromkeys([*(() if classes is None else classes), *labels]))

        _, self.as_written = self.index([events])
        self.events = self.merge(self.as_written, "the reference")
        # Events of no length count for collar F1, but cannot overlap anything.
        self.lasting = self.events[self.events.length > 0]
        is_new = np.diff(keyed(self.lasting.clip, self.lasting.label), prepend=-1) != 0
        self.track_of_event = np.cumsum(is_new) - 1
        self.track_clip, self.track_label = self.lasting.clip[is_new], self.lasting.label[is_new]
        self.first_track = np.searchsorted(self.track_clip, np.arange(len(self.filenames) + 1))

    def _check_durations(self, labelled: Iterable[str]) -> None:
        if missing := sorted(set(labelled) - set(self.filenames)):
            raise UserError(f"no duration for {listed(missing)}. Add a row to the durations.")
        if not self.filenames:
            raise UserError("the reference has no clips.")
        if not (valid := np.isfinite(self.durations) & (self.durations > 0)).all():
            name = self.filenames[valid.argmin()]
            raise UserError(f"{name}: its duration must be a positive number of seconds.")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.filenames), len(self.classes)

    def including(self, classes: Iterable[str]) -> "Reference":
        """The same reference, with any new `classes` after its own."""
        wider = copy.copy(self)
        wider.classes = list(dict.fromkeys([*self.classes, *classes]))
        return wider

    def clip_indices(self, filenames: Sequence[str] | np.ndarray) -> np.ndarray:
        clips = self._clips.get_indexer(pd.Index(filenames, dtype=object))
        if (clips < 0).any():
            unknown = [filenames[i] for i in np.flatnonzero(clips < 0)]
            raise UserError(
                f"the reference does not know {listed(unknown)}. Correct the name or, for a clip"
                " without events, add it to the durations."
            )
        return clips

    def index(self, tables: Sequence[pd.DataFrame]) -> tuple["Reference", Events]:
        """This reference with the classes of `tables`, and their events, numbered by table."""

        def column(name: str, kind: type) -> np.ndarray:
            return np.concatenate([np.asarray(table[name], kind) for table in tables])

        clip, filenames = pd.factorize(column("filename", object))
        label, labels = pd.factorize(column("event_label", object))
        if (clip < 0).any():
            raise UserError("an event has no filename. Give one in each row.")
        wider = self.including(sorted(labels))
        events = Events(
            self.clip_indices(filenames)[clip],
            np.array([*map(wider.classes.index, labels), -1])[label],
            column("onset", float),
            column("offset", float),
            np.repeat(np.arange(len(tables)), [len(table) for table in tables]),
        )
        if (label < 0).any():
            events = events[label >= 0]
        if not (valid := np.isfinite(events.length) & (events.length >= 0)).all():
            row = valid.argmin()
            raise UserError(
                f"{self.filenames[events.clip[row]]}: {wider.classes[events.label[row]]} runs from"
                f" {events.onset[row]} to {events.offset[row]}. Give an onset, then a later offset."
            )
        return wider, events

    def align(self, scores: FrameScores) -> tuple[np.ndarray, np.ndarray]:
        """The index here of each clip and of each class of `scores`, which must cover all clips."""
        clips = self.clip_indices(scores.filenames)
        uses = np.bincount(clips, minlength=len(self.filenames))
        if wrong := [self.filenames[clip] for clip in np.flatnonzero(uses != 1)]:
            raise UserError(f"expected exactly one table of frame scores for {listed(wrong)}.")
        return clips, np.array([self.classes.index(name) for name in scores.classes], int)

    def decode(self, scores: FrameScores, levels: np.ndarray) -> Events:
        """`scores.events(levels)`, with clips and classes numbered as they are here."""
        return self.renumber(scores, scores.events(levels))

    def renumber(self, scores: FrameScores, events: Events) -> Events:
        """Events that were found in `scores`, with clips and classes numbered as they are here."""
        clips, labels = self.align(scores)
        return replace(events, clip=clips[events.clip], label=labels[events.label])

    def merge(self, events: Events, origin: str) -> Events:
        """Merge overlapping events of one class. Warns of them, and of events past a clip's end."""
        merged = events.merged()
        if joined := len(events) - len(merged):
            places = listed(self._merged_places(events, merged))
            log.warning(
                f"Merged {joined} overlapping events of the same class in {origin}: {places}."
            )
        # Systems that pad short clips detect a little past their ends, but not past the longest's.
        late = merged.clip[merged.onset > self.durations.max()]
        if len(late):
            names = listed([self.filenames[clip] for clip in np.unique(late)])
            log.warning(f"Events in {origin} start after the end of {names}. Are times in seconds?")
        return merged

    def _merged_places(self, events: Events, merged: Events) -> list[str]:
        """The clips and classes in which merging left fewer events."""
        lost = events.per_clip(self.shape) - merged.per_clip(self.shape)
        return [f"{self.classes[c]} in {self.filenames[clip]}" for clip, c in np.argwhere(lost)]

    def overlaps(self, events: Events) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairs of rows of `events` and `lasting` that overlap, and the seconds they share."""
        truth, tracks = self.lasting, np.diff(self.first_track)[events.clip]
        is_crowded = tracks.sum() > MOST_TRACKS_TO_TRY * len(events)
        event, true = self._sweep(events) if is_crowded else self._try_each_track(events)
        seconds = np.minimum(events.offset[event], truth.offset[true])
        seconds -= np.maximum(events.onset[event], truth.onset[true])
        touching = np.flatnonzero(seconds > 0)
        return event[touching], true[touching], seconds[touching]

    def _sweep(self, events: Events) -> tuple[np.ndarray, np.ndarray]:
        """The pairs in which one starts during the other, in order."""
        event, true = _starting_within(events, self.lasting, "left")
        later_true, later_event = _starting_within(self.lasting, events, "right")
        event, true = np.append(event, later_event), np.append(true, later_true)
        order = np.lexsort((true, event))
        return event[order], true[order]

    def _try_each_track(self, events: Events) -> tuple[np.ndarray, np.ndarray]:
        """The pairs that may overlap, in order."""
        truth = self.lasting
        event, track = expand(self.first_track[events.clip], self.first_track[events.clip + 1])
        bounds = np.searchsorted(self.track_of_event, np.arange(len(self.track_clip) + 1))
        first, stop = bounds[track], bounds[track + 1]
        # Most tracks hold a few events, and trying them all is quicker than searching.
        long = np.flatnonzero(stop - first > LINEAR_SEARCH_LIMIT)
        onsets, offsets = (keyed(self.track_of_event, t) for t in (truth.onset, truth.offset))
        first[long] = offsets.searchsorted(keyed(track[long], events.onset[event[long]]))
        stop[long] = onsets.searchsorted(keyed(track[long], events.offset[event[long]]))
        pair, true = expand(first, stop)
        return event[pair], true


def _starting_within(
    outer: Events, inner: Events, side: Literal["left", "right"]
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of their rows. With "left", an inner event may start together with the outer one."""
    order = np.argsort(starts := keyed(inner.clip, inner.onset), kind="stable")
    first = starts[order].searchsorted(keyed(outer.clip, outer.onset), side)
    rows, places = expand(first, starts[order].searchsorted(keyed(outer.clip, outer.offset)))
    return rows, order[places]
