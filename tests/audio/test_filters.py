import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sedsep.audio.filters import coloured_noise, convolve, equalise


@given(st.integers(1, 20000), st.integers(1, 3000))
def test_convolution_equals_the_direct_one(samples, taps):
    rng = np.random.default_rng(0)
    waveform, response = (rng.standard_normal(size, np.float32) for size in (samples, taps))
    expected = np.convolve(waveform.astype(float), response)
    np.testing.assert_allclose(convolve(waveform, response), expected, atol=1e-3)


def test_the_equaliser_follows_its_curve_without_delay():
    # The middle of three points lies midway, in octaves, between 60 and 8000 Hz.
    tone = np.sin(2 * np.pi * (60 * 8000) ** 0.5 * np.arange(8000) / 16000).astype(np.float32)
    np.testing.assert_allclose(equalise(tone, 16000, (0, 0, 0)), tone, atol=1e-5)
    boosted = equalise(tone, 16000, (0, 6.02, 0))
    np.testing.assert_allclose(boosted[500:-500], 2 * tone[500:-500], atol=0.05)


@pytest.mark.parametrize("exponent", [0, 1, 2])
def test_noise_has_its_colour(exponent):
    noise = coloured_noise(160000, 16000, exponent, np.random.default_rng(0))
    power = np.abs(np.fft.rfft(noise)) ** 2
    two_octaves = power[10000:12000].mean() / power[40000:48000].mean()
    assert two_octaves == pytest.approx(4**exponent, rel=0.1)
