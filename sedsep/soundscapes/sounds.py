"""Excerpts of a soundbank's files, with the decoded files kept in bounded memory."""

import numpy as np

from sedsep.audio.files import fit_length, read_audio
from sedsep.errors import UserError
from sedsep.soundscapes.scene import Sound

LONGEST_KEPT_SECONDS = 30.0
CACHE_BYTES = 400 * 2**20


class SoundCache:
    """Keeps decoded sounds until it is full. Access is random, so evicting would gain nothing."""

    def __init__(self, capacity: int = CACHE_BYTES) -> None:
        self._free = capacity
        self._kept: dict[tuple[Sound, int], np.ndarray] = {}
        self.loudness: dict[tuple[Sound, float, int], float] = {}
        """LUFS at full scale of unaltered sounds, by sound, duration and sample rate."""

    def excerpt(self, sound: Sound, start: float, duration: float, sample_rate: int) -> np.ndarray:
        """`duration` seconds from `start`, looped where the file ends. The result is shared."""
        samples = max(1, round(duration * sample_rate))
        # The labels are fixed already, so if this excerpt is silent, take the next that is not.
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
            return fit_length(
                read_audio(sound.path, sample_rate, sound.start + start, duration), samples
            )
        whole = self._whole(sound, sample_rate)
        first = int(start * sample_rate)
        if first + samples <= len(whole):
            return whole[first : first + samples]
        first %= len(whole)
        loops, rest = divmod(first + samples, len(whole))
        return np.concatenate([*[whole] * loops, whole[:rest]])[first:]

    def _whole(self, sound: Sound, sample_rate: int) -> np.ndarray:
        if (waveform := self._kept.get((sound, sample_rate))) is None:
            waveform = read_audio(sound.path, sample_rate, sound.start, sound.duration)
            if waveform.nbytes <= self._free:
                self._free -= waveform.nbytes
                self._kept[sound, sample_rate] = waveform
        return waveform
