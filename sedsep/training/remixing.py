"""Dynamic mixing from labelled recordings, with no soundbank. Its key in YAML is `remix`.

The stock holds excerpts of the training recordings, each at its own speed and with its own
equaliser, and the backgrounds, events and unlabelled sounds that were taken from them.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple, TypeVar

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from sedsep.audio.filters import equalise
from sedsep.config import Config
from sedsep.soundscapes.config import Count, Range, Switch, Variation
from sedsep.soundscapes.sampling import draw_count, draw_variation, seeded
from sedsep.soundscapes.scene import Event
from sedsep.training import distributed
from sedsep.training.cutouts import Cutout, Dissection
from sedsep.training.devices import to_device
from sedsep.training.dynamic_mixing import Contents, Mixer, Part
from sedsep.training.excerpts import Excerpt, LabelledAudio, moved, within
from sedsep.training.schedule import Fraction

T = TypeVar("T")

EXCERPT_CLIPS = 1.5
"""An excerpt is longer than a clip, so that each use of it can start at another sample."""
SNR_CHANGE_DB = (-20.0, 6.0)
"""Turning a sound up any further would turn up what is left of its noise."""
SNR_JITTER_DB = 3.0
ADDED_NOISE_SHARE, ADDED_NOISE_DB = 0.3, (-10.0, 2.0)
OVERLAPPED_WEIGHT = 0.2
"""An event that others overlap throughout is drawn this often, relative to one that is alone."""
PLACING_ATTEMPTS = 4


class RemixConfig(Config):
    share: float = Field(default=0.75, gt=0, le=1)
    """The share of a batch's strongly labelled clips that are mixed. The rest are stored clips."""
    background_share: Fraction = 0.6
    """The share of mixed clips that start from a bare background, not from a whole excerpt."""
    events: Range[Count] = (1, 4)
    """Events are added to a clip until it has this many."""
    interferers: Range[Count] = (0, 2)
    """How many unlabelled sounds are added."""
    pitch: Range[Annotated[float, Field(ge=-12, le=12)]] = (0, 0)
    """Semitones, at a constant duration. It moves edges by up to 20 ms."""
    variation: Switch[Variation] = Variation()
    reuse: PositiveInt = 8
    """How many clips are mixed for each excerpt in the stock, before the stock is replaced."""


class Remix(NamedTuple):
    events: list[Event]
    parts: list[Part]
    contents: list[Contents]


class Bed(NamedTuple):
    """What a clip starts from: an excerpt with its events, or a background with none."""

    audio: Tensor
    events: list[Event]
    noise_db: np.ndarray


class Sound(NamedTuple):
    audio: Tensor
    cutout: Cutout


@dataclass
class Stock:
    excerpts: list[Bed] = field(default_factory=list)
    backgrounds: list[Bed] = field(default_factory=list)
    classes: dict[str, list[Sound]] = field(default_factory=lambda: defaultdict(list))
    interferers: list[Sound] = field(default_factory=list)


class Remixer(Mixer[Remix, Stock]):
    def __init__(
        self,
        recordings: LabelledAudio,
        config: RemixConfig,
        window: int,
        clip_seconds: float,
        seed: int,
        device: torch.device,
    ) -> None:
        """`window` is that of the detector's spectrogram, in samples."""
        super().__init__(recordings.sample_rate, clip_seconds, config.reuse, seed, device)
        self.recordings, self.config, self.window = recordings, config, window
        self.share = config.share

    def _render_stock(self, generation: int) -> Stock:
        random = seeded(self.seed, "remix", generation, distributed.rank())
        stock = Stock()
        lengths = [self.clip_seconds / 10]
        for index in range(self._size):
            excerpt = self._varied_excerpt(index % 2 == 0, random)
            lengths += [offset - onset for onset, offset, _ in excerpt.events]
            parts = Dissection(excerpt, self.sample_rate, self.window)
            stock.excerpts.append(Bed(self._stored(excerpt.audio), excerpt.events, parts.noise_db))
            if (background := parts.background()) is not None:
                stock.backgrounds.append(Bed(self._stored(background), [], parts.noise_db))
            for label, cutout in parts.labelled_sounds() if self.config.events[1] else ():
                stock.classes[label].append(Sound(self._stored(cutout.audio), cutout))
            # Interferers are as long as events, so that a sound's length does not tell them apart.
            if self.config.interferers[1] and (
                other := parts.unlabelled_sound(_pick(lengths, random), random)
            ):
                stock.interferers.append(Sound(self._stored(other.audio), other))
        return stock

    def _varied_excerpt(self, has_event: bool, random: np.random.Generator) -> Excerpt:
        from sedsep.audio.pitch import shift_pitch  # numba is slow to import

        speed, gains = draw_variation(self.config.variation, random)
        read = self.recordings.around_event if has_event else self.recordings.anywhere
        audio, events = read(EXCERPT_CLIPS * self.clip_seconds * speed, random)
        audio = shift_pitch(audio, self.sample_rate, random.uniform(*self.config.pitch), speed)
        audio = equalise(audio, self.sample_rate, gains) if gains else audio
        return Excerpt(audio, [Event(on / speed, off / speed, label) for on, off, label in events])

    def _stored(self, audio: np.ndarray) -> Tensor:
        return to_device(audio, self.device)

    def _draw(self, stock: Stock, clips: int, random: np.random.Generator) -> list[Remix]:
        return [self._remix(stock, random) for _ in range(clips)]

    def _remix(self, stock: Stock, random: np.random.Generator) -> Remix:
        config = self.config
        is_bare = stock.backgrounds and random.random() < config.background_share
        bed = _pick(stock.backgrounds if is_bare else stock.excerpts, random)
        remix = self._looped(bed, 1.0, random)
        if stock.backgrounds and random.random() < ADDED_NOISE_SHARE:
            other = _pick(stock.backgrounds, random)
            # The added noise stays near or below the clip's own in nearly every band.
            gain_db = np.quantile(bed.noise_db - other.noise_db, 0.1)
            gain = 10 ** ((gain_db + random.uniform(*ADDED_NOISE_DB)) / 20)
            noise = self._looped(other, gain, random)
            remix.parts.extend(noise.parts)
            remix.contents.extend(noise.contents)
        classes = list(stock.classes.values())
        for _ in range(draw_count(config.events, random) - len(remix.events) if classes else 0):
            self._add(remix, _pick(classes, random), bed, random)
        for _ in range(draw_count(config.interferers, random) if stock.interferers else 0):
            self._add(remix, stock.interferers, bed, random)
        return remix

    def _looped(self, bed: Bed, gain: float, random: np.random.Generator) -> Remix:
        """A clip's length of `bed`, from a random sample on. A short one is repeated."""
        length, remix = len(bed.audio), Remix([], [], [])
        spare = length - self.samples
        skipped = int(random.integers(spare + 1 if spare >= 0 else length))
        for first in range(-skipped, self.samples, length):
            remix.parts.append((max(first, 0), bed.audio[max(-first, 0) :], gain))
            remix.events.extend(events := self._heard(bed.events, first))
            remix.contents.append(events)
        return remix

    def _add(
        self, remix: Remix, sounds: Sequence[Sound], bed: Bed, random: np.random.Generator
    ) -> None:
        """Add one of `sounds`, as far above the bed's noise as another of them was above its own.

        It is left out if no place is found where it overlaps no event of the same class.
        """
        weights = np.interp([s.cutout.alone_share for s in sounds], [0, 1], [OVERLAPPED_WEIGHT, 1])
        audio, cutout = sounds[random.choice(len(sounds), p=weights / weights.sum())]
        change_db = np.clip(_pick(sounds, random).cutout.snr - cutout.snr, *SNR_CHANGE_DB)
        change_db += SNR_JITTER_DB * random.uniform(-1, 1)
        gain = 10 ** ((cutout.bands @ bed.noise_db - cutout.noise_db + change_db) / 20)
        earliest, latest = sorted((0, self.samples - len(audio)))
        for first in random.integers(earliest, latest + 1, PLACING_ATTEMPTS).tolist():
            events = self._heard(cutout.events, first)
            if not any(_collide(new, old) for new in events for old in remix.events):
                remix.parts.append((max(first, 0), audio[max(-first, 0) :], float(gain)))
                remix.events.extend(events)
                labels = {event.event_label for event in cutout.events}
                remix.contents.append(labels.pop() if len(labels) == 1 else events)
                return

    def _heard(self, events: list[Event], first: int) -> list[Event]:
        """What a clip holds of the `events` of audio that begins at its sample `first`."""
        return within(moved(events, first / self.sample_rate), 0, self.clip_seconds)


def _pick(items: Sequence[T], random: np.random.Generator) -> T:
    return items[int(random.integers(len(items)))]


def _collide(one: Event, other: Event) -> bool:
    same_class = one.event_label == other.event_label
    return same_class and one.onset < other.offset and other.onset < one.offset
