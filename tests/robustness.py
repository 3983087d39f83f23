"""Checks on a trained mini detector: what it must ignore, and where it must find nothing."""

import numpy as np
import pandas as pd
import soundfile
import soxr

import sedsep
from sedsep.scoring.detection import evaluate
from sedsep.scoring.reference import Reference

RATE = 16000


def check_robustness(model_path, audio_paths, events):
    """`events` is a table of the true events in the files, which are 16 kHz mini clips."""
    model, random = sedsep.load(model_path), np.random.default_rng(0)
    clips = {path.name: soundfile.read(path, dtype="float32")[0] for path in audio_paths}
    durations = {name: len(clip) / RATE for name, clip in clips.items()}
    reference = Reference(events[events["filename"].isin(clips)], durations)

    def collar_f1(change):
        found = [
            model.detect(change(clip), RATE).assign(filename=name) for name, clip in clips.items()
        ]
        return evaluate(reference, pd.concat(found)).metrics["collar_f1"]

    def quiet(clip):
        return clip * 0.003 / np.abs(clip).max()

    def ending_in(sound):
        def change(clip):
            changed = quiet(clip)
            changed[-len(sound) :] += sound
            return changed

        return change

    slam = random.uniform(-0.9, 0.9, 2400) * np.exp(-np.arange(2400) / 500)
    changes = {
        "gain": quiet,
        "slam": ending_in(slam),
        "click": ending_in(np.r_[np.full(16, 0.9), np.zeros(800)]),
        "offset": lambda clip: quiet(clip) + 0.05,
    }
    plain = collar_f1(lambda clip: clip)
    losses = {name: plain - collar_f1(change) for name, change in changes.items()}
    # Scaled by its peak, this detector loses 0.1 to 0.8. A few events are covered by the slam.
    assert plain > 0.5 and max(losses.values()) < 0.07, (plain, losses)

    white = random.normal(0, 0.01, 30 * RATE)
    backgrounds = {
        "silence": (np.zeros(30 * RATE), RATE),
        "dither": (random.integers(-1, 2, 30 * RATE).astype(np.int16), RATE),
        "white noise": (white, RATE),
        "8 kHz noise": (soxr.resample(white, RATE, 8000), 8000),
    }
    for name, (samples, rate) in backgrounds.items():
        found = model.detect(samples, rate)
        assert (found["offset"] - found["onset"]).sum() < 1, name
    return plain, losses
