import threading

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

from sedsep.audio.loudness import integrated_loudness
from sedsep.errors import UserError
from sedsep.training.dynamic_mixing import DynamicMixer, DynamicMixingConfig

RATE, SECONDS = 8000, 3.0
HERTZ = {"low": 500, "high": 2500}


@pytest.fixture
def mixer(tmp_path, monkeypatch):
    monkeypatch.setattr("sedsep.training.dynamic_mixing.STOCK_SAMPLES", 0)
    rows = []
    for split, shift in ("train", 0), ("eval", 1000):
        for label, hertz in HERTZ.items():
            path = tmp_path / f"{split}_{label}.wav"
            tone = np.sin(2 * np.pi * (hertz + shift) * np.arange(RATE) / RATE)
            soundfile.write(path, tone / 2, RATE)
            rows.append((str(path), split, "foreground", label, 1.0))
    soundbank = pd.DataFrame(rows, columns=["path", "split", "role", "label", "duration"])

    def build(seed=0, **scene):
        config = DynamicMixingConfig(scene=scene, reuse=2)
        return DynamicMixer(soundbank, config, RATE, SECONDS, seed, torch.device("cpu"))

    return build


def with_stems(dynamic, step):
    clips = []
    for whole in dynamic.draw(step, 4):
        stems = dynamic.mix([whole._replace(parts=[part]) for part in whole.parts])
        torch.testing.assert_close(stems.sum(0), dynamic.mix([whole])[0])
        clips.append((whole.scene, stems.numpy()))
    return clips


def test_each_source_sounds_when_and_as_loud_as_its_scene_says(mixer):
    dynamic = mixer(reverb=False, variation=True)
    for scene, stems in (clip for step in range(8) for clip in with_stems(dynamic, step)):
        for source, stem in zip(scene.sources, stems, strict=False):
            first, last = np.flatnonzero(stem)[[0, -1]]
            assert first / RATE == pytest.approx(source.onset, abs=0.002)
            assert last / RATE == pytest.approx(source.onset + source.duration, abs=0.002)
            loudness = integrated_loudness(stem[first : last + 1], RATE)
            assert loudness == pytest.approx(scene.ref_db + source.snr, abs=0.3)


def test_sources_vary_in_pitch_and_come_from_the_training_split(mixer):
    dynamic = mixer(pitch=(-3, 3))
    semitones = [
        12 * np.log2(np.abs(np.fft.rfft(stem)).argmax() / SECONDS / HERTZ[source.label])
        for step in range(8)
        for scene, stems in with_stems(dynamic, step)
        for source, stem in zip(scene.sources[1:], stems[1:], strict=False)
    ]
    assert -3.2 < min(semitones) < -2 and 2 < max(semitones) < 3.2


def test_a_batch_follows_from_seed_and_step_and_never_comes_twice(mixer):
    def batch(dynamic, step):
        return dynamic.mix(dynamic.draw(step, 4)).numpy().tobytes()

    unbroken = mixer()
    batches = [batch(unbroken, step) for step in range(12)]
    assert len(set(batches)) == 12
    assert [batch(mixer(), step) for step in (2, 9)] == [batches[2], batches[9]]
    assert batch(mixer(seed=1), 2) != batches[2]


def test_spare_cores_render_each_later_stock_once_and_change_no_batch(mixer, monkeypatch):
    def batches(dynamic, steps):
        return [dynamic.mix(dynamic.draw(step, 4)).numpy().tobytes() for step in steps]

    def render_stock(dynamic, generation, render=DynamicMixer._render_stock):
        rendered.append((generation, threading.current_thread() is threading.main_thread()))
        return render(dynamic, generation)

    expected, rendered = batches(mixer(pitch=(-3, 3)), range(16)), []
    monkeypatch.setattr("sedsep.training.dynamic_mixing.spare_cores", lambda device: 5)
    monkeypatch.setattr(DynamicMixer, "_render_stock", render_stock)
    # A stock lasts for four steps, so this resumes in the middle of the second.
    assert batches(mixer(pitch=(-3, 3)), range(6, 16)) == expected[6:]
    assert sorted(rendered)[:3] == [(1, True), (2, False), (3, False)]


def test_an_error_in_rendering_ahead_reaches_the_step_that_needs_the_stock(mixer, monkeypatch):
    def render_stock(dynamic, generation, render=DynamicMixer._render_stock):
        if generation == 1:
            raise UserError("a file has gone")
        return render(dynamic, generation)

    monkeypatch.setattr("sedsep.training.dynamic_mixing.spare_cores", lambda device: 1)
    monkeypatch.setattr(DynamicMixer, "_render_stock", render_stock)
    dynamic = mixer()
    assert all(len(dynamic.draw(step, 4)) == 4 for step in range(4))
    with pytest.raises(UserError, match="has gone"):
        dynamic.draw(4, 4)
