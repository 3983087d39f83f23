"""Labelled excerpts of the training recordings, which may begin at any sample."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from sedsep.audio.files import fit_length, read_audio
from sedsep.soundscapes.scene import Event

SAME_TIME = 1e-6
"""Times that differ by fewer seconds than this are equal."""


class Excerpt(NamedTuple):
    audio: np.ndarray
    events: list[Event]


@dataclass
class Stretch:
    """Clips that follow one another in a file. Events are timed from the stretch's start."""

    path: str
    start: float
    duration: float = 0.0
    events: list[Event] = field(default_factory=list)

    def append(self, duration: float, events: Iterable[Event]) -> None:
        """Add the next clip, and rejoin the events that its start had cut in two."""
        joint = self.duration
        for event in moved(events, joint):
            halves = (i for i in reversed(range(len(self.events))) if self._is_half(i, event))
            if event.onset - joint < SAME_TIME and (first := next(halves, None)) is not None:
                self.events[first] = self.events[first]._replace(offset=event.offset)
            else:
                self.events.append(event)
        self.duration += duration

    def _is_half(self, index: int, later: Event) -> bool:
        _, offset, label = self.events[index]
        return label == later.event_label and abs(offset - later.onset) < SAME_TIME


class LabelledAudio:
    """Holds only the labels, and reads audio when asked, so memory does not grow with the hours."""

    def __init__(
        self,
        sets: Iterable[tuple[pd.DataFrame, pd.DataFrame]],
        sample_rate: int,
        channel: int | None = None,
    ) -> None:
        """Each set is its tables `clips` and `events`. No audio outside those clips is read."""
        self.sample_rate, self.channel = sample_rate, channel
        self._stretches = [stretch for tables in sets for stretch in _join_clips(*tables)]
        self._ends = np.cumsum([stretch.duration for stretch in self._stretches])
        self._spans = [np.reshape([e[:2] for e in s.events], (-1, 2)) for s in self._stretches]
        by_class = defaultdict(list)
        for index, stretch in enumerate(self._stretches):
            for event in stretch.events:
                by_class[event.event_label].append((index, event))
        self._by_class = [by_class[label] for label in sorted(by_class)]

    def anywhere(self, seconds: float, random: np.random.Generator) -> Excerpt:
        """An excerpt from any moment. It is shorter than `seconds` only if its stretch is."""
        moment = random.uniform(0, self._ends[-1])
        index = int(np.searchsorted(self._ends, moment))
        centre = moment - self._ends[index] + self._stretches[index].duration
        return self._read(index, centre - seconds / 2, seconds)

    def around_event(self, seconds: float, random: np.random.Generator) -> Excerpt:
        """An excerpt that holds an event, or lies in one. Classes are equally likely."""
        if not self._by_class:
            return self.anywhere(seconds, random)
        events = self._by_class[random.integers(len(self._by_class))]
        index, event = events[random.integers(len(events))]
        earliest, latest = sorted((event.onset, event.offset - seconds))
        start = random.uniform(earliest, latest)
        return self._read(index, start, seconds)

    def _read(self, index: int, start: float, seconds: float) -> Excerpt:
        stretch, (onsets, offsets) = self._stretches[index], self._spans[index].T
        seconds = min(seconds, stretch.duration)
        start = float(np.clip(start, 0, stretch.duration - seconds))
        audio = read_audio(
            stretch.path, self.sample_rate, stretch.start + start, seconds, self.channel
        )
        audio = fit_length(audio, max(1, round(seconds * self.sample_rate)))
        heard = np.flatnonzero((offsets > start) & (onsets < start + seconds))
        return Excerpt(audio, within([stretch.events[i] for i in heard], start, start + seconds))


def moved(events: Iterable[Event], seconds: float) -> list[Event]:
    return [Event(onset + seconds, offset + seconds, label) for onset, offset, label in events]


def within(events: Sequence[Event], start: float, end: float) -> list[Event]:
    """The parts of the events between `start` and `end`, timed from `start`."""
    return [
        Event(max(onset, start) - start, min(offset, end) - start, label)
        for onset, offset, label in events
        if offset > start + SAME_TIME and onset < end - SAME_TIME
    ]


def _join_clips(clips: pd.DataFrame, events: pd.DataFrame) -> list[Stretch]:
    by_clip = defaultdict(list)
    for filename, *event in events[["filename", *Event._fields]].itertuples(index=False):
        by_clip[filename].append(Event(*event))
    stretches: list[Stretch] = []
    # Sorting by name, not by path, keeps the order the same wherever the corpus lies.
    for _, of_file in clips.sort_values(["start", "filename"]).groupby("path", sort=False):
        end = -np.inf
        for clip in of_file.itertuples():
            if abs(clip.start - end) > SAME_TIME:
                stretches.append(Stretch(clip.path, clip.start))
            stretches[-1].append(clip.duration, by_clip[clip.filename])
            end = clip.start + clip.duration
    return stretches
