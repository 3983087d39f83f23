import numpy as np
import pytest
import soundfile

from sedsep.audio.files import read_audio
from sedsep.audio.recording import AudioFile, Waveform

RATE = 8000


@pytest.fixture(params=["short", "long"], autouse=True)
def _length(request, monkeypatch):
    if request.param == "long":
        monkeypatch.setattr("sedsep.audio.channels.SHORT_VALUES", 50_000)
        monkeypatch.setattr("sedsep.audio.channels.PROBES", 2)


def microphones(count, noise):
    """Twenty seconds of each microphone's own noise, with a tone in all of them at 9 to 10 s."""
    channels = noise * np.random.default_rng(0).standard_normal((20 * RATE, count))
    channels[9 * RATE : 10 * RATE] += 0.3 * np.sin(np.arange(RATE) * 0.3)[:, None]
    return channels.astype(np.float32)


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("signs", [(1, 1), (1, -1), (1, -1, -1, 1), (1, 1, -1)])
def test_channels_in_opposite_phase_add_up_in_every_part(tmp_path, signs, noise):
    channels = microphones(len(signs), noise)
    wired, expected = channels * np.float32(signs), channels.mean(1)
    soundfile.write(path := tmp_path / "a.wav", wired, RATE, "FLOAT")
    for blocks in (
        AudioFile.open(path).blocks(7001),
        Waveform(wired.T, RATE).blocks(7001),
        [read_audio(path, RATE, start, 4) for start in range(0, 20, 4)],
    ):
        np.testing.assert_allclose(np.concatenate([*blocks]), expected, atol=1e-6)
    np.testing.assert_array_equal(next(AudioFile.open(path, 2).blocks(10**6)), wired[:, 1])


def test_opposite_offsets_and_dead_channels_are_not_opposite_phase():
    channels = microphones(3, 0.01) * np.float32([1, 1, 0]) + np.float32([0.4, -0.4, 0])
    (mono,) = Waveform(channels, RATE).blocks(10**6)
    np.testing.assert_allclose(mono, channels.mean(1), atol=1e-6)


@pytest.mark.parametrize("suffix", ["mp3", "ogg", "flac"])
def test_examining_a_compressed_file_does_not_disturb_reading_it(tmp_path, caplog, suffix):
    soundfile.write(path := tmp_path / f"a.{suffix}", microphones(1, 0.01) * [1, -1], RATE)
    expected = soundfile.read(path, dtype="float32")[0] @ [0.5, -0.5]
    found = np.concatenate([*AudioFile.open(path).blocks(7001)])
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert not caplog.text
