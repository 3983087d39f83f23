"""The clips on which an exported graph is checked and calibrated."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sedsep.audio.files import audio_info, fit_length, read_audio
from sedsep.inference.base_pipeline import BaseDescription

CALIBRATION_CLIPS = 32


def recorded_clips(paths: Sequence[Path], model: BaseDescription) -> list[np.ndarray]:
    """Up to `CALIBRATION_CLIPS`, evenly spread over the recordings."""
    places = [
        (path, start)
        for path in paths
        for start in np.arange(0, audio_info(path).duration, model.clip_seconds)
    ]
    rows = np.unique(np.linspace(0, len(places) - 1, CALIBRATION_CLIPS).astype(int))
    clips = (
        read_audio(path, model.sample_rate, start, model.clip_seconds, model.channel)
        for path, start in (places[row] for row in rows)
    )
    return [fit_length(clip, model.clip_samples) for clip in clips]


def generated_clips(samples: int, count: int = CALIBRATION_CLIPS) -> list[np.ndarray]:
    """Coloured noise, with louder bursts of noise and of harmonic sweeps."""
    random = np.random.default_rng(0)

    def noise(length: int) -> np.ndarray:
        spectrum = np.fft.rfft(random.standard_normal(length))
        knots = random.normal(0, 1, 6) - np.arange(6) * random.uniform(0, 1)
        spectrum *= np.exp(np.interp(np.linspace(0, 5, len(spectrum)), np.arange(6), knots))
        return np.fft.irfft(spectrum, length)

    def sweep(length: int) -> np.ndarray:
        pitch = np.exp(random.uniform(np.log(0.006), np.log(0.3)))  # In cycles per sample.
        phases = 2 * np.pi * np.cumsum(pitch * np.geomspace(1, random.uniform(0.7, 1.4), length))
        harmonics = np.arange(1, min(int(random.integers(1, 9)), int(0.5 / pitch)) + 1)[:, None]
        return (np.sin(harmonics * phases) / harmonics).sum(0)

    def at_level(sound: np.ndarray, low_db: float, high_db: float) -> np.ndarray:
        return sound / (sound.std() + 1e-9) * 10 ** (random.uniform(low_db, high_db) / 20)

    clips = []
    for _ in range(count):
        clip = at_level(noise(samples), -65, -35)
        for make in noise, sweep, noise, sweep:
            span = clip[random.integers(samples) :][
                : 1 + int(samples * random.uniform(0.1, 0.6) ** 2)
            ]
            span += at_level(make(len(span)), -40, -15)
        clips.append(clip.astype(np.float32))
    return clips
