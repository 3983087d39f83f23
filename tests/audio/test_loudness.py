import numpy as np
import pyloudnorm
import pytest

from sedsep.audio.loudness import integrated_loudness


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100, 192000])
@pytest.mark.parametrize("seconds", [0.5, 0.77, 3.14])
def test_equals_pyloudnorm(rate, seconds):
    rng = np.random.default_rng(0)
    time = np.arange(round(seconds * rate)) / rate
    # It falls by 80 dB, so that both gates have blocks to remove.
    sound = (rng.standard_normal(len(time)) + np.sin(300 * time)) * 0.1 ** (1 + 4 * time / seconds)
    expected = pyloudnorm.Meter(rate).integrated_loudness(sound)
    assert integrated_loudness(sound.astype(np.float32), rate) == pytest.approx(expected, abs=1e-3)


def test_a_sound_shorter_than_a_block_is_repeated():
    sound = np.random.default_rng(0).uniform(-0.1, 0.1, 1700).astype(np.float32)
    expected = pyloudnorm.Meter(16000).integrated_loudness(np.tile(sound, 5).astype(float))
    assert integrated_loudness(sound, 16000) == pytest.approx(expected, abs=1e-3)


def test_silence_has_no_loudness():
    assert integrated_loudness(np.zeros(16000, np.float32), 16000) == -np.inf
