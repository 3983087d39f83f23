"""Training examples for a separator that knows the classes, from dynamic mixing or from stems.

Sounds are mixed as powers in mel bands, so a step needs no waveform and hardly any STFT. The
powers of independent sounds add up on average, which is close enough to learn masks from.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from sedsep.detection.augmentation import equalise
from sedsep.labels.frames import activity
from sedsep.separation.class_separator import FRAMES_PER_STEP, ClassSeparator
from sedsep.separation.mixtures import ABSENT, Mixtures, Stems, with_class_roles
from sedsep.soundscapes.scene import Event
from sedsep.training.devices import to_device
from sedsep.training.dynamic_mixing import Contents, Mixer

EQUALISER_DB = 6.0
"""The largest gain of the random equaliser that each sound gets, each time that it is used."""
STEM_SPEEDS, STEM_BAND_SCALES = (0.75, 1.33), (0.92, 1.08)
"""Scaling a stem's mel axis by this much shifts its pitch by up to about three semitones."""
ACTIVE_POWER = 1e-3
"""A stem has no labels. It counts as active down to this share of its peak power."""


class Examples(NamedTuple):
    powers: Tensor
    """`[clip, slot, frame, band]`."""
    activity: Tensor
    """`[clip, step, class]`: the share of a step in which a class is active."""


class ExampleSource(Protocol):
    def draw(self, step: int, clips: int, random: np.random.Generator) -> Examples: ...


class MixedExamples:
    """From a soundbank or from labelled recordings, whichever the `mixer` takes."""

    def __init__(self, separator: ClassSeparator, mixer: Mixer) -> None:
        self.separator, self.mixer = separator, mixer
        self._slots = {label: slot for slot, label in enumerate(separator.slots.classes)}
        self._frame_seconds = separator.stft.hop / mixer.sample_rate
        # A sound stays in the mixer's stock for many steps, and its powers stay here as long.
        self._known_powers = WeakIdKeyDictionary()

    def draw(self, step: int, clips: int, random: np.random.Generator) -> Examples:
        mixtures, separator = self.mixer.draw(step, clips), self.separator
        frames, bands = self._frames(), separator.bands.filters.size(1)
        powers = separator.bands.filters.new_zeros(clips, separator.slots.count, frames, bands)
        equalisers = iter(_equalisers(sum(len(each.parts) for each in mixtures), powers, random))
        for slots, mixture in zip(powers, mixtures, strict=True):
            for (first, audio, gain), contents in zip(mixture.parts, mixture.contents, strict=True):
                start = round(first / separator.stft.hop)
                sound, equaliser = self._powers(audio)[: frames - start], next(equalisers)
                heard = slice(start, start + len(sound))
                for slot, share in self._shares(contents, frames):
                    own = sound if share is None else sound * share[heard]
                    slots[slot, heard].addcmul_(own, equaliser, value=gain**2)
        events, seconds = [each.events for each in mixtures], FRAMES_PER_STEP * self._frame_seconds
        active = self._activity(events, frames // FRAMES_PER_STEP, seconds)
        return Examples(powers, to_device(active, powers.device).float())

    def _frames(self) -> int:
        stft = self.separator.stft
        frames = -(-self.mixer.samples // stft.hop) + stft.overlap - 1
        return frames + -frames % FRAMES_PER_STEP

    def _powers(self, audio: Tensor) -> Tensor:
        if audio not in self._known_powers:
            spectra = self.separator.stft(audio[None, : self.mixer.samples])
            self._known_powers[audio] = self.separator.band_powers(spectra)[0]
        return self._known_powers[audio]

    def _shares(self, contents: Contents, frames: int) -> Iterator[tuple[int, Tensor | None]]:
        """The slots that a sound goes to, each with its share `[frame, 1]` unless it gets all."""
        if isinstance(contents, str) or not contents:
            yield (self._slots.get(contents, -1) if isinstance(contents, str) else -1), None
            return
        # The classes in a recording were never apart, so each frame is shared by its labels.
        (is_active,) = self._activity([contents], frames, self._frame_seconds) > 0
        shares = np.column_stack([is_active, ~is_active.any(1)]).astype(np.float32)
        shares /= shares.sum(1, keepdims=True)
        for slot in np.flatnonzero(shares.any(0)):
            yield int(slot), to_device(shares[:, [slot]], self.mixer.device)

    def _activity(self, clips: Sequence[list[Event]], frames: int, seconds: float) -> np.ndarray:
        """`[clip, frame, class]`, in frames of `seconds`."""
        clips = [[event for event in own if event.event_label in self._slots] for own in clips]
        rows = [clip for clip, own in enumerate(clips) for _ in own]
        events = [event for own in clips for event in own]
        labels = [self._slots[event.event_label] for event in events]
        spans = np.reshape([event[:2] for event in events], (-1, 2))
        shape = len(clips), frames, len(self._slots)
        return activity(rows, labels, spans, shape, seconds, True, partial=True)


class StemExamples:
    """From sets of stems. A stem belongs to the class that it is named after, if there is one."""

    def __init__(
        self, separator: ClassSeparator, sets: Sequence[Stems], device: torch.device
    ) -> None:
        self.separator, classes = separator, separator.slots.classes
        named = [Stems(with_class_roles(each.table, classes), each.store) for each in sets]
        self.mixtures = mixtures = Mixtures(named, separator.slots, device)
        self._rows_of_slot = [
            np.unique(mixtures.rows[mixtures.target_slots == slot])
            for slot in range(separator.slots.count)
        ]

    def draw(self, step: int, clips: int, random: np.random.Generator) -> Examples:
        separator, mixtures, batch = self.separator, self.mixtures, self.separator.config.batch
        chosen = random.integers(len(mixtures), size=clips)
        slots = mixtures.target_slots[chosen]
        rows, slots = mixtures.rows[chosen][slots != ABSENT], slots[slots != ABSENT]
        if batch.remix:
            rows = np.array([random.choice(self._rows_of_slot[slot]) for slot in slots])
        stems = separator.band_powers(separator.stft(mixtures.waveforms[rows]))
        if batch.remix:
            stems = torch.stack([_varied(stem, random) for stem in stems])
        gains = 10 ** (random.uniform(-batch.gain_db, batch.gain_db, (len(stems), 1)) / 10)
        curves = _equalisers(len(stems), stems, random) * to_device(gains, stems.device).float()
        powers = mixtures.gather(chosen, (stems * curves.unsqueeze(1)).flatten(1))
        powers = powers.unflatten(2, stems.shape[1:])
        by_step = powers[:, :-1].sum(3).unflatten(2, (-1, FRAMES_PER_STEP)).sum(3)
        return Examples(powers, (by_step > ACTIVE_POWER * by_step.amax(2, keepdim=True)).mT.float())


def _varied(powers: Tensor, random: np.random.Generator) -> Tensor:
    """`[frame, band]` from a random start, looped, and at a random speed and pitch."""
    frames, bands = powers.shape
    times = random.integers(frames) + random.uniform(*STEM_SPEEDS) * np.arange(frames)
    heights = random.uniform(*STEM_BAND_SCALES) * np.arange(bands)
    rows, columns = times.astype(int) % frames, heights.round().astype(int).clip(max=bands - 1)
    return powers[to_device(rows, powers.device)][:, to_device(columns, powers.device)]


def _equalisers(count: int, like: Tensor, random: np.random.Generator) -> Tensor:
    """Random gains in power, `[count, band]`."""
    flat = like.new_zeros(count, 1, 1, like.size(-1))
    return 10 ** (equalise(flat, EQUALISER_DB, random)[:, 0, 0] / 10)
