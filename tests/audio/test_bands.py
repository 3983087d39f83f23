import tracemalloc

import numpy as np
import pytest

from sedsep.audio.bands import estimate_bands
from sedsep.audio.recording import Waveform


def noise(random, samples, rate, low, high):
    """Noise of unit power, with a flat spectrum from `low` to `high` hertz."""
    hertz = np.fft.rfftfreq(samples, 1 / rate)
    spectrum = np.fft.rfft(random.normal(size=samples)) * ((hertz >= low) & (hertz <= high))
    return (signal := np.fft.irfft(spectrum, samples)) / signal.std()


def bands_of(events, rate, seconds, seed=0, highest_hz=np.inf):
    """`events` are (onset, offset, low, high), over a hiss and a rumble ten times as strong."""
    random, samples = np.random.default_rng(seed), round(seconds * rate)
    audio = 0.1 * random.normal(size=samples) + 3 * noise(random, samples, rate, 0, rate / 100)
    for onset, offset, low, high in events:
        first, stop = round(onset * rate), round(offset * rate)
        audio[first:stop] += noise(random, stop - first, rate, low, high)
    onsets, offsets, *_ = np.transpose(events)
    return estimate_bands(Waveform(audio, rate), onsets, offsets, highest_hz)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("rate", "event"),
    [
        (4000, (1.0, 1.3, 300, 600)),
        (32000, (1.0, 1.08, 4000, 9000)),
        (384000, (0.3, 0.305, 40000, 70000)),
        (16000, (0.0, 1.5, 2000, 2500)),
    ],
)
def test_the_band_is_the_events_and_not_the_backgrounds(rate, event, seed):
    (band,) = bands_of([event], rate, 2, seed)
    assert band == pytest.approx(event[2:], abs=0.2 * (event[3] - event[2]))


def test_overlapping_and_crowded_events_keep_their_own_bands():
    events = [(1, 5, 1000, 2000), (2, 2.5, 5000, 6000)]
    events += [(6 + n / 10, 6.07 + n / 10, 3000, 4000) for n in range(10)]
    bands = bands_of(events, 16000, 8)
    np.testing.assert_allclose(bands, np.array(events)[:, 2:], atol=250)


def test_a_band_stays_below_the_limit():
    assert bands_of([(1, 1.5, 3000, 7000)], 16000, 2, highest_hz=4000)[0, 1] == 4000


def test_silence_and_instants_get_a_valid_band():
    onsets, offsets = np.array([0, 0.5, 1]), np.array([1, 0.5, 1.2])
    assert (estimate_bands(Waveform(np.zeros(8000), 8000), onsets, offsets, 1e9) == [0, 4000]).all()


def test_an_event_of_ten_hours_takes_little_memory():
    recording = Waveform(np.broadcast_to(np.float32(0), 48000 * 36000), 48000)
    tracemalloc.start()
    estimate_bands(recording, np.array([10.0]), np.array([35990.0]), 24000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
