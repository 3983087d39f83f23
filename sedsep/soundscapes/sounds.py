"""Excerpts of a soundbank's files, with the decoded files kept in bounded memory."""

import numpy as np

from sedsep.audio.files import fit_length, read_audio
from sedsep.errors import UserError
from sedsep.soundscapes.scene import Sound

LONGEST_KEPT_SECONDS = 30.0
CACHE_BYTES = 400 * 2**20


class SoundCache:
    """Keeps files until it is full. They are asked for at random, so evicting gains nothing."""

    def __init__(self, capacity: int = CACHE_BYTES) -> None:
        self._free = capacity
        self._kept: dict[tuple[str, int], np.ndarray] = {}

    def excerpt(self, sound: Sound, start: float, duration: float, sample_rate: int) -> np.ndarray:
        """`duration` seconds from `start`, looped where the file ends. Not to be written to."""
        samples = max(1, round(duration * sample_rate))
        # Labels are made without hearing the audio, so a silent part gives way to one with sound.
        step = samples / sample_rate
        for offset in (0, *np.arange(step, sound.duration, step)):
            place = (start + offset) % sound.duration
            if (excerpt := self._read(sound, place, samples, sample_rate)).any():
                return excerpt
        raise UserError(f"{sound.path}: holds only silence. Remove it from the soundbank.")

    def _read(self, sound: Sound, start: float, samples: int, sample_rate: int) -> np.ndarray:
        duration = samples / sample_rate
        if sound.duration > max(LONGEST_KEPT_SECONDS, duration):
            start = min(start, sound.duration - duration)
            return fit_length(read_audio(sound.path, sample_rate, start, duration), samples)
        whole = self._whole(sound.path, sample_rate)
        first = int(start * sample_rate)
        if first + samples <= len(whole):
            return whole[first : first + samples]
        return np.resize(np.roll(whole, -first), samples)

    def _whole(self, path: str, sample_rate: int) -> np.ndarray:
        if (waveform := self._kept.get((path, sample_rate))) is None:
            waveform = read_audio(path, sample_rate)
            if waveform.nbytes <= self._free:
                self._free -= waveform.nbytes
                self._kept[path, sample_rate] = waveform
        return waveform
