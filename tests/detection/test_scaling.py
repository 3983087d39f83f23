"""What `scaling: background` and its front end ignore."""

import pytest
import torch
import torch.nn.functional as F

from sedsep.detection.scaling import Scaler
from sedsep.features.logmel import LogMel, LogMelConfig

RATE, HOP = 16000, 512
FEATURES = LogMelConfig(window=1024, hop=HOP, mels=64, window_function="hann", remove_dc=True)
TIME = torch.arange(4 * RATE, dtype=torch.float64) / RATE


def scaled_db(*signals):
    """`[signal, frame, mel]`. The scaler's unit is 20 dB."""
    features = LogMel(FEATURES, RATE)(torch.stack(signals).float()[None])
    return 20 * Scaler("background", FEATURES.mels)(features)[0]


def noise(seed):
    return torch.randn(len(TIME), generator=torch.Generator().manual_seed(seed))


@pytest.fixture
def quiet():
    """A beep from 0.5 to 1 s, over noise 80 dB below full scale."""
    return 1e-4 * noise(0) + 1e-3 * torch.sin(2000 * torch.pi * TIME) * (abs(TIME - 0.75) < 0.25)


@pytest.mark.parametrize("gain", [1e-3, 500])
def test_gain_changes_nothing(quiet, gain):
    torch.testing.assert_close(scaled_db(gain * quiet), scaled_db(quiet), atol=0.01, rtol=0)


@pytest.mark.parametrize("seconds", [0.001, 0.3, 0.9])
def test_a_sound_at_full_scale_leaves_the_other_frames_alone(quiet, seconds):
    loud = noise(1).clamp(-1, 1) * (abs(TIME - 3 - seconds / 2) < seconds / 2)
    before = slice(3 * RATE // HOP - 1)
    beside, alone = scaled_db(quiet + loud)[:, before], scaled_db(quiet)[:, before]
    torch.testing.assert_close(beside, alone, atol=0.3, rtol=0)


def test_a_loud_sound_keeps_the_shape_of_its_spectrum(quiet):
    loud = 0.3 * noise(1) * (TIME >= 3)
    scaled, plain = scaled_db(quiet + loud)[0, -20:], scaled_db(noise(1))[0, -20:]
    assert (scaled - plain).std(1).max() < 0.1
    assert 25 < (scaled - plain).mean() < 45


@pytest.mark.parametrize("offset", [0.05, -0.9])
def test_a_dc_offset_changes_nothing(quiet, offset):
    assert (scaled_db(quiet + offset) - scaled_db(quiet)).abs().mean() < 0.1


def test_a_loud_hum_leaves_the_bands_above_it_alone(quiet):
    hum = 0.5 * torch.sin(100 * torch.pi * TIME)
    change = (scaled_db(quiet + hum) - scaled_db(quiet))[0, 2:-2, 20:]
    assert change.abs().max() < 4


def test_padding_changes_nothing_and_stays_silent(quiet):
    padded, frames = scaled_db(F.pad(quiet, (0, 40 * RATE))), len(quiet) // HOP - 1
    torch.testing.assert_close(padded[:, :frames], scaled_db(quiet)[:, :frames], atol=0.3, rtol=0)
    assert (padded[:, frames + 4 :] == -40).all()
    assert (scaled_db(0 * quiet) == -40).all()


def test_a_source_keeps_its_level_while_the_mixture_is_loud(quiet):
    mixture = quiet + 0.3 * noise(1) * (TIME >= 3)
    _, source, faint = scaled_db(mixture, quiet, quiet / 2)
    torch.testing.assert_close(source, scaled_db(quiet)[0], atol=0.3, rtol=0)
    assert (source - faint).median() == pytest.approx(6.02, abs=0.01)
