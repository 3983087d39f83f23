"""A soundscape as plain data, and the labels that follow from it. Times are seconds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Role = Literal["foreground", "background", "interference"]

FADE_SECONDS = 0.01
SHORTEST_EVENT_MS = 250
SHORTEST_GAP_MS = 150


class Event(NamedTuple):
    onset: float
    offset: float
    event_label: str


@dataclass(frozen=True)
class Sound:
    """A file of a soundbank, or the part of it that holds the sound."""

    path: str
    duration: float
    start: float = 0.0


@dataclass(frozen=True)
class Noise:
    """Generated noise whose power falls as frequency ** -exponent."""

    exponent: float


@dataclass(frozen=True)
class Room:
    """A generated response: its RT60 and its direct-to-reverberant ratio."""

    decay: float
    direct_db: float


@dataclass(frozen=True)
class Source:
    sound: Sound | Noise
    role: Role
    label: str
    onset: float
    duration: float
    """In the scene. It takes `duration * speed` of the sound, which loops if it is too short."""
    start: float = 0.0
    """In the sound."""
    snr: float = 0.0
    """Loudness above the scene's `ref_db`, before reverberation."""
    pitch: float = 0.0
    """Semitones, at a constant duration."""
    speed: float = 1.0
    equaliser: tuple[float, ...] = ()
    """Gains in dB, at evenly spaced octaves."""
    room: Room | str | None = None
    """A generated response, or the path of a recorded one."""


@dataclass(frozen=True)
class Scene:
    name: str
    sample_rate: int
    duration: float
    ref_db: float
    """The background's loudness, in LUFS."""
    sources: tuple[Source, ...]
    """The background, then the events by onset."""
    seed: int = 0
    """For generated noise and rooms."""

    @property
    def events(self) -> list[Event]:
        """The strong labels: the foreground sources, cleaned by DESED's rules."""
        targets = (source for source in self.sources if source.role == "foreground")
        events = (Event(s.onset, s.onset + s.duration, s.label) for s in targets)
        return clean_events(events, self.duration)

    @property
    def stem_names(self) -> list[str]:
        """A name for each source, as Scaper gives them: `foreground0_Dog`."""
        background, *events = self.sources
        names = [f"foreground{index}_{event.label}" for index, event in enumerate(events)]
        return [f"background0_{background.label}", *names]


def clean_events(events: Iterable[Event], duration: float) -> list[Event]:
    """Apply DESED's rules to the events of one clip, and sort them by onset.

    Times are clipped and rounded to milliseconds. An event joins one of its class that ended
    less than 150 ms before. Otherwise it lasts at least 250 ms, or is dropped if the clip ends
    sooner. DESED's last rule, to join onsets under 400 ms apart, follows from these two.
    """
    end = round(duration * 1000)
    spans: dict[str, list[list[int]]] = {}
    for event in sorted(events):
        onset, offset = max(round(event.onset * 1000), 0), min(round(event.offset * 1000), end)
        earlier = spans.setdefault(event.event_label, [])
        if earlier and onset - earlier[-1][1] < SHORTEST_GAP_MS:
            earlier[-1][1] = max(earlier[-1][1], offset)
        elif onset + SHORTEST_EVENT_MS <= end:
            earlier.append([onset, max(offset, onset + SHORTEST_EVENT_MS)])
    return sorted(
        Event(onset / 1000, offset / 1000, label)
        for label, pairs in spans.items()
        for onset, offset in pairs
    )
