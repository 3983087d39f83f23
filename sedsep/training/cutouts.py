"""Taking a labelled excerpt apart into its background, its events and its unlabelled sounds.

A sound that was simply cut out would bring its own background along, and the step in the noise
would give its edges away. So the excerpt's steady noise is first removed by spectral gating.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

from sedsep.soundscapes.scene import Event
from sedsep.training.excerpts import Excerpt, within

# Lengths are in spectrogram frames, each of which is half of the detector's window.
LEAD, TAIL = 2, 6
"""How far a sound may reach before and after its label."""
NOISE_FRAMES = 96
"""The noise is measured on at most this many frames."""
LEAST_UNLABELLED_SHARE = 0.08
"""With less of an excerpt than this between its events, its noise cannot be measured."""
LONG_SHARE = 0.1
"""A part of an event may stand for the whole if it fills this share of the excerpt."""
QUIETEST_POWER = 1e-12
OVERSUBTRACTION, LEAST_GAIN = 1.5, 0.1
AUDIBLE_RISE_DB = 3.0


class Cutout(NamedTuple):
    """A sound without its noise. Levels are decibels, averaged over frequency by `bands`."""

    audio: np.ndarray
    events: list[Event]
    """Everything in it that has a label, timed from its start."""
    bands: np.ndarray
    """A weight for each frequency bin: high where the sound stands out. They sum to 1."""
    noise_db: float
    """The level of the noise that it was recorded in."""
    snr: float
    alone_share: float
    """The share of the sound during which no other event is labelled."""


class Dissection:
    def __init__(self, excerpt: Excerpt, sample_rate: int, window: int) -> None:
        """`window` is the detector's, in samples, and so suits the events at any sample rate."""
        self.audio, self.events = excerpt
        self.hop = max(window // 2, 2)
        self._frame_seconds = self.hop / sample_rate
        self._window = torch.hann_window(2 * self.hop).sqrt()
        self._spectra = torch.stft(
            torch.from_numpy(self.audio),
            *(2 * self.hop, self.hop),
            window=self._window,
            pad_mode="constant",
            return_complex=True,
        )
        self._power = (self._spectra.real.square() + self._spectra.imag.square()).numpy()
        self._spans = [self._frames(event) for event in self.events]
        self._labels = np.zeros(self._power.shape[1], int)
        self._is_clear = np.ones(len(self._labels), bool)
        for first, stop in self._spans:
            self._labels[first:stop] += 1
            self._is_clear[max(first - LEAD, 0) : stop + TAIL] = False
        self._knows_noise = np.mean(self._labels == 0) >= LEAST_UNLABELLED_SHARE
        frames = np.flatnonzero((self._labels == 0) | ~self._knows_noise)
        sampled = np.sort(self._power[:, frames[:: len(frames) // NOISE_FRAMES + 1]], axis=1)
        # The median ignores passing sounds. For noise it is ln 2 times the mean.
        self._noise = sampled[:, sampled.shape[1] // 2] / np.float32(np.log(2))
        self._noise += QUIETEST_POWER * self.hop
        self.noise_db = 10 * np.log10(self._noise)
        """The steady noise in each frequency bin."""

    def background(self) -> np.ndarray | None:
        """All that lies between the events, cross-faded into a loop. `None` if it is too little."""
        runs = [(first, stop) for first, stop in _runs(self._is_clear) if stop - first > TAIL]
        if sum(stop - first for first, stop in runs) < LEAST_UNLABELLED_SHARE * len(self._labels):
            return None
        pieces = [self.audio[first * self.hop : stop * self.hop] for first, stop in runs]
        rising = _rising(self.hop)
        joined = [piece[: -self.hop].copy() for piece in pieces]
        for piece, before in zip(joined, [pieces[-1], *pieces[:-1]], strict=True):
            piece[: self.hop] = piece[: self.hop] * rising + before[-self.hop :] * rising[::-1]
        return np.concatenate(joined)

    def labelled_sounds(self) -> Iterator[tuple[str, Cutout]]:
        """Each event after its class, and the long parts of it that no other event overlaps."""
        frames = len(self._labels)
        for event, (first, stop) in zip(self.events, self._spans, strict=True):
            is_cut_off = first == 0 or stop == frames
            spans = [] if is_cut_off and stop - first < LONG_SHARE * frames else [(first, stop)]
            if not (is_alone := self._labels[first:stop] == 1).all():
                parts = [(first + start, first + end) for start, end in _runs(is_alone)]
                spans += [
                    (start, end) for start, end in parts if end - start >= LONG_SHARE * frames
                ]
            for span in spans:
                if cutout := self._cut(*span):
                    yield event.event_label, cutout

    def unlabelled_sound(self, seconds: float, random: np.random.Generator) -> Cutout | None:
        """Up to `seconds` from between the events, most likely where something can be heard."""
        rise = np.log10(np.mean(self._power / self._noise[:, None], axis=0) + 1e-9)
        odds = np.where(self._is_clear, rise.clip(0) ** 2, 0).astype(float)
        if not odds.any():
            return None
        centre = random.choice(len(odds), p=odds / odds.sum())
        first, stop = next(run for run in _runs(self._is_clear) if run[1] > centre)
        half = round(seconds / self._frame_seconds / 2)
        return self._cut(max(centre - half, first), min(centre + half + 1, stop))

    def _cut(self, first: int, stop: int) -> Cutout | None:
        """These frames, with as much of a lead and a tail as the neighbouring events leave."""
        rise = 10 * np.log10(self._power[:, first:stop].mean(1) / self._noise + 1e-9)
        bands = (rise - AUDIBLE_RISE_DB).clip(0) ** 2
        if not (self._knows_noise and bands.any()):
            return None
        lead = _leading_zeros(self._labels[:first][::-1][:LEAD])
        tail = _leading_zeros(self._labels[stop:][:TAIL])
        start, end = (first - lead) * self.hop, (stop + tail) * self.hop
        if not len(audio := self._denoised[start:end].copy()):
            return None
        for edge, margin in (audio, lead), (audio[::-1], tail):
            fade = min(max(margin * self.hop // 2, self.hop // 4), len(audio) // 2)
            edge[:fade] *= _rising(fade)
        times = np.array([start, start + len(audio)]) * self._frame_seconds / self.hop
        bands /= bands.sum()
        levels = float(bands @ self.noise_db), float(bands @ rise)
        alone_share = float(np.mean(self._labels[first:stop] <= 1))
        return Cutout(audio, within(self.events, *times), bands, *levels, alone_share)

    @cached_property
    def _denoised(self) -> np.ndarray:
        # Smoothing keeps single peaks of the noise from passing the gate as little tones.
        ratio = torch.from_numpy(self._power / self._noise[:, None])
        ratio = F.pad(ratio[None], (1, 1, 1, 1), mode="replicate")[0]
        ratio = ratio[:-2] + ratio[1:-1] + ratio[2:]
        ratio = (ratio[:, :-2] + ratio[:, 1:-1] + ratio[:, 2:]) / 9
        gains = (1 - OVERSUBTRACTION / ratio).clamp_min_(LEAST_GAIN)
        # The squared windows sum to 1, so overlap-add needs none of `istft`'s slow normalising.
        frames = torch.fft.irfft((self._spectra * gains).T) * self._window
        early, late = frames.chunk(2, dim=1)
        return (late + F.pad(early[1:], (0, 0, 0, 1))).flatten()[: len(self.audio)].numpy()

    def _frames(self, event: Event) -> tuple[int, int]:
        frames = self._power.shape[1]
        first = min(int(event.onset / self._frame_seconds), frames - 1)
        return first, min(int(event.offset / self._frame_seconds) + 1, frames)


def _runs(is_set: np.ndarray) -> list[tuple[int, int]]:
    """The start and the stop of each run of true values."""
    edges = np.flatnonzero(np.diff(is_set, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _leading_zeros(values: np.ndarray) -> int:
    return int(np.sum(np.cumsum(values) == 0))


def _rising(samples: int) -> np.ndarray:
    """A fade that keeps the power of noise constant where it crosses its mirror image."""
    return np.sin(np.linspace(0, np.pi / 2, samples, dtype=np.float32))
