"""From a scene to its audio, with Scaper's levels and fades."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from sedsep.audio.channels import MonoReader
from sedsep.audio.decoder import open_audio
from sedsep.audio.files import fit_length, resample
from sedsep.audio.filters import coloured_noise, convolve, equalise
from sedsep.audio.loudness import integrated_loudness, peak
from sedsep.audio.pitch import shift_pitch
from sedsep.audio.rooms import room_response
from sedsep.errors import UserError
from sedsep.soundscapes.scene import FADE_SECONDS, Event, Noise, Room, Scene, Source
from sedsep.soundscapes.sounds import SoundCache

HIGHEST_PEAK = 0.99
SILENCE_LUFS = -70.0
RECORDED_RESPONSE_GAIN = 10  # FUSS's


@dataclass(frozen=True)
class Soundscape:
    mixture: np.ndarray
    """`[sample]`, float32."""
    parts: list[tuple[int, np.ndarray]]
    """Each source's first sample in the mixture, and its audio from there."""
    events: list[Event]

    @property
    def stems(self) -> np.ndarray:
        """`[source, sample]`, in the scene's order. They sum to the mixture."""
        stems = np.zeros((len(self.parts), len(self.mixture)), np.float32)
        for stem, (first, part) in zip(stems, self.parts, strict=True):
            stem[first : first + len(part)] = part
        return stems


def render(scene: Scene, sounds: SoundCache | None = None) -> Soundscape:
    """Mix `scene`. If the mixture or a stem would clip, all are turned down together.

    Pass one `sounds` for many scenes, so that each file is decoded once.
    """
    sounds, rng = sounds or SoundCache(), np.random.default_rng(scene.seed)
    mixture = np.zeros(round(scene.duration * scene.sample_rate), np.float32)
    parts = []
    for source in scene.sources:
        part = _dry_audio(source, scene.sample_rate, sounds, rng)
        # Loudness is measured at full scale, so that a quiet file passes the gate.
        part = part * (1 / max(peak(part), 1e-12))
        measured = _loudness(part, source, scene.sample_rate, sounds)
        part *= 10 ** ((scene.ref_db + source.snr - max(measured, SILENCE_LUFS)) / 20)
        if source.role != "background":
            _fade(part, scene.sample_rate)
        if source.room:
            part = convolve(part, _response(source.room, scene.sample_rate, rng))
        first = int(source.onset * scene.sample_rate)
        part = part[: len(mixture) - first]
        mixture[first : first + len(part)] += part
        parts.append((first, part))
    waveforms = [mixture, *(part for _, part in parts)]
    if (highest := max(map(peak, waveforms))) > HIGHEST_PEAK:
        for waveform in waveforms:
            waveform *= HIGHEST_PEAK / highest
    return Soundscape(mixture, parts, scene.events)


def _dry_audio(
    source: Source, sample_rate: int, sounds: SoundCache, rng: np.random.Generator
) -> np.ndarray:
    samples = max(1, round(source.duration * sample_rate))
    if isinstance(source.sound, Noise):
        return coloured_noise(samples, sample_rate, source.sound.exponent, rng)
    audio = sounds.excerpt(source.sound, source.start, source.duration * source.speed, sample_rate)
    audio = fit_length(shift_pitch(audio, sample_rate, source.pitch, source.speed), samples)
    return equalise(audio, sample_rate, source.equaliser) if source.equaliser else audio


def _loudness(waveform: np.ndarray, source: Source, sample_rate: int, sounds: SoundCache) -> float:
    """A sound that is used unaltered, as backgrounds usually are, is measured only once."""
    is_altered = source.start or source.pitch or source.speed != 1 or source.equaliser
    if is_altered or isinstance(source.sound, Noise):
        return integrated_loudness(waveform, sample_rate)
    if (key := (source.sound, source.duration, sample_rate)) not in sounds.loudness:
        sounds.loudness[key] = integrated_loudness(waveform, sample_rate)
    return sounds.loudness[key]


def _fade(waveform: np.ndarray, sample_rate: int) -> None:
    window = _quarter_sine(min(int(FADE_SECONDS * sample_rate), len(waveform) // 2))
    waveform[: len(window)] *= window
    waveform[len(waveform) - len(window) :] *= window[::-1]


@cache
def _quarter_sine(samples: int) -> np.ndarray:
    return np.sin(np.linspace(0, np.pi / 2, samples, dtype=np.float32))


def _response(room: Room | str, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    if isinstance(room, Room):
        return room_response(room.decay, room.direct_db, sample_rate, rng)
    with open_audio(room) as file:
        taps = MonoReader(file, room, channel=1).read(0, file.samples)
        if not taps.any():
            raise UserError(f"{room}: the room response is silent. Remove or restore it.")
        # Upsampling adds taps, which would make the response louder.
        gain = RECORDED_RESPONSE_GAIN * file.sample_rate / sample_rate
        return gain * resample(taps, file.sample_rate, sample_rate)
