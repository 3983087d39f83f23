"""Generated sounds. Similar classes overlap, so that no detector can be perfect.

Each function takes the time of every sample, in seconds, and draws the rest.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from sedsep.audio.files import write_audio
from sedsep.soundscapes.sampling import seeded
from sedsep.soundscapes.soundbank import COLUMNS

SAMPLE_RATE = 16000


def _log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _tone(hertz: np.ndarray, harmonics: int, rolloff: float, rng: Generator) -> np.ndarray:
    """Harmonics of a frequency given for every sample, up to where they would alias."""
    phase = (2 * np.pi * (np.cumsum(hertz, dtype=float) / SAMPLE_RATE % 1)).astype(np.float32)
    tone = np.sin(phase)
    for number in range(2, min(harmonics, int(0.48 * SAMPLE_RATE / hertz.max())) + 1):
        tone += rng.uniform(0.3, 1) * number**-rolloff * np.sin(number * phase + rng.uniform(0, 6))
    return tone


def _band(time: np.ndarray, centre: float, octaves: float, rng: Generator) -> np.ndarray:
    """Noise of unit power, in a band that falls away gently on either side."""
    size = 1 << len(time).bit_length()
    distance = np.log2(np.fft.rfftfreq(size, 1 / SAMPLE_RATE).clip(20) / centre) / octaves
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) / (1 + distance**4))[: len(time)]
    return noise / noise.std()


def _wave(time: np.ndarray, hertz: float, rng: Generator) -> np.ndarray:
    return np.sin(2 * np.pi * (hertz * time + rng.random()))


def _cycles(time: np.ndarray, period: float) -> np.ndarray:
    """Seconds into the current cycle, with `period` adjusted so that the last one is whole."""
    duration = len(time) / SAMPLE_RATE
    return time % (duration / max(1, round(duration / period)))


def _struck(time: np.ndarray, lowest: float, decay: float, rng: Generator) -> np.ndarray:
    """Inharmonic modes that die away, the higher ones first."""
    ratios = np.cumprod([1, *rng.uniform(1.2, 1.7, 3)])[:, None]
    modes = np.sin(2 * np.pi * lowest * ratios * time) * np.exp(-time * ratios**0.5 / decay)
    return (modes / ratios).sum(axis=0)


def beep(time: np.ndarray, rng: Generator) -> np.ndarray:
    hertz = _log_uniform(600, 2800, rng) * (1 + rng.uniform(0, 0.012) * _wave(time, 6, rng))
    gate = np.clip(4 * _wave(time, rng.uniform(4, 8), rng) + rng.uniform(2, 7), 0, 1)
    return gate * _tone(hertz, 3, rng.uniform(1, 4), rng)


def chirp(time: np.ndarray, rng: Generator) -> np.ndarray:
    sweep = _cycles(time, rng.uniform(0.1, 0.3))
    sweep = sweep / sweep.max()
    octaves = rng.choice([-1, 1]) * rng.uniform(0.3, 1.2)
    hertz = _log_uniform(1500, 4000, rng) * 2 ** (octaves * (sweep - 0.5))
    return np.minimum(3 * np.sin(np.pi * sweep), 1) * _tone(hertz, 2, 3, rng)


def hiss(time: np.ndarray, rng: Generator) -> np.ndarray:
    swell = 1 + rng.uniform(0, 0.4) * _wave(time, rng.uniform(0.5, 4), rng)
    return swell * _band(time, _log_uniform(2000, 6500, rng), rng.uniform(0.2, 0.8), rng)


def hum(time: np.ndarray, rng: Generator) -> np.ndarray:
    hertz = _log_uniform(90, 280, rng) * (1 + 0.01 * _wave(time, rng.uniform(0.3, 2), rng))
    return _tone(hertz, 8, rng.uniform(0.7, 2), rng)


def knock(time: np.ndarray, rng: Generator) -> np.ndarray:
    since = _cycles(time, rng.uniform(0.1, 0.2))
    thud = 0.2 * np.exp(-since / 0.006) * _band(time, 1500, 1.5, rng)
    return thud + _struck(since, _log_uniform(200, 800, rng), rng.uniform(0.015, 0.04), rng)


def warble(time: np.ndarray, rng: Generator) -> np.ndarray:
    octaves = rng.uniform(0.04, 0.3) * _wave(time, rng.uniform(3, 9), rng)
    return _tone(_log_uniform(450, 1800, rng) * 2**octaves, 3, rng.uniform(1, 3), rng)


def buzz(time: np.ndarray, rng: Generator) -> np.ndarray:
    flutter = 1 + rng.uniform(0.2, 0.9) * _wave(time, rng.uniform(10, 40), rng)
    hertz = np.full_like(time, _log_uniform(200, 500, rng))
    return flutter * _tone(hertz, 14, rng.uniform(0.2, 0.9), rng)


def crackle(time: np.ndarray, rng: Generator) -> np.ndarray:
    clicks = rng.random(len(time)) < rng.uniform(20, 80) / SAMPLE_RATE
    envelope = np.convolve(clicks, np.exp(-np.arange(80) / 20), "same") + 0.01
    return envelope * _band(time, _log_uniform(1200, 5000, rng), 1, rng)


def ding(time: np.ndarray, rng: Generator) -> np.ndarray:
    return _struck(time, _log_uniform(600, 1600, rng), time[-1] / rng.uniform(2, 4), rng)


def breeze(time: np.ndarray, rng: Generator) -> np.ndarray:
    gusts = 1 + rng.uniform(0.1, 0.5) * _wave(time, rng.uniform(0.1, 0.7), rng)
    return gusts * _band(time, _log_uniform(400, 1500, rng), rng.uniform(1, 2), rng)


def fan(time: np.ndarray, rng: Generator) -> np.ndarray:
    motor = _tone(np.full_like(time, rng.uniform(45, 110)), 5, 1, rng)
    return rng.uniform(0.2, 0.8) * motor + _band(time, _log_uniform(200, 800, rng), 2, rng)


def rumble(time: np.ndarray, rng: Generator) -> np.ndarray:
    return _band(time, _log_uniform(60, 200, rng), rng.uniform(1.2, 2), rng)


Voice = Callable[[np.ndarray, Generator], np.ndarray]

# The shortest and longest duration of each kind of sound, in seconds.
VOICES: dict[str, dict[Voice, tuple[float, float]]] = {
    "foreground": {
        beep: (0.3, 1.5),
        chirp: (0.4, 1.5),
        hiss: (0.5, 2.2),
        hum: (0.7, 2.5),
        knock: (0.3, 1.2),
        warble: (0.5, 2.0),
    },
    "interference": {buzz: (0.4, 1.8), crackle: (0.5, 2.0), ding: (0.4, 1.5)},
    "background": {breeze: (6, 8), fan: (6, 8), rumble: (6, 8)},
}
FILES_PER_CLASS = {
    "foreground": {"train": 30, "validation": 10, "eval": 10},
    "interference": {"train": 15, "validation": 5, "eval": 5},
    "background": {"train": 8, "validation": 3, "eval": 3},
}
CLASSES = tuple(voice.__name__ for voice in VOICES["foreground"])


def write_soundbank(root: Path, seed: int) -> pd.DataFrame:
    """Write `audio/<split>/soundbank/<role>/<label>/*.wav`, and return the soundbank's table."""
    rows = []
    for role, voices in VOICES.items():
        for voice, durations in voices.items():
            label = voice.__name__
            for split, count in FILES_PER_CLASS[role].items():
                folder = root.absolute() / "audio" / split / "soundbank" / role / label
                for index in range(count):
                    rng = seeded(seed, split, label, index)
                    samples = round(rng.uniform(*durations) * SAMPLE_RATE)
                    sound = voice(np.arange(samples, dtype=np.float32) / SAMPLE_RATE, rng)
                    path = folder / f"{label}{index:02d}.wav"
                    write_audio(path, 0.5 * sound / np.abs(sound).max(), SAMPLE_RATE)
                    rows.append((str(path), split, role, label, samples / SAMPLE_RATE))
    return pd.DataFrame(rows, columns=COLUMNS)
