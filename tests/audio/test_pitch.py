import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sedsep.audio.pitch import shift_pitch


@pytest.mark.parametrize("rate", [8000, 44100, 192000])
@pytest.mark.parametrize(("semitones", "speed"), [(-3, 1), (2.5, 1), (12, 1), (0, 1.25), (-2, 0.8)])
def test_a_tone_moves_and_stays_pure_to_its_end(rate, semitones, speed):
    tone = np.sin(2 * np.pi * 440 * np.arange(rate) / rate).astype(np.float32)
    shifted = shift_pitch(tone, rate, semitones, speed)
    assert len(shifted) == round(rate / speed)
    power = np.abs(np.fft.rfft(shifted * np.hanning(len(shifted)))) ** 2
    near = np.abs(np.fft.rfftfreq(len(shifted), 1 / rate) - 440 * speed * 2 ** (semitones / 12)) < 8
    assert power[near].sum() > 0.995 * power.sum()
    window = rate // 200
    peaks = np.abs(shifted[len(shifted) % window :]).reshape(-1, window).max(axis=1)
    assert peaks.min() > 0.9


@pytest.mark.parametrize("semitones", [-3, 3])
def test_a_burst_keeps_its_place(semitones):
    sound = np.zeros(48000, np.float32)
    sound[32000:40000] = np.random.default_rng(0).uniform(-1, 1, 8000)
    loud = np.flatnonzero(np.abs(shift_pitch(sound, 16000, semitones)) > 0.2) / 16000
    assert (loud[0], loud[-1]) == pytest.approx((2, 2.5), abs=0.025)


@given(st.integers(1, 5000), st.floats(-12, 12), st.sampled_from([8000, 96000]))
def test_any_length_is_kept(samples, semitones, rate):
    shifted = shift_pitch(np.ones(samples, np.float32), rate, semitones)
    assert len(shifted) == samples
    assert np.abs(shifted).max() < 1.5
