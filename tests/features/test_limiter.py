import pytest
import torch
import torch.nn.functional as F

from sedsep.features.limiter import limit

SAMPLES = 48_000


@pytest.fixture
def quiet():
    """`[clip, signal, sample]`: noise, with an event 20 dB above it."""
    noise = 1e-4 * torch.randn(1, 1, SAMPLES, generator=torch.Generator().manual_seed(0))
    noise[..., 8000:16_000] *= 10
    return noise


def test_an_ordinary_clip_passes(quiet):
    torch.testing.assert_close(limit(quiet), quiet, atol=2e-6, rtol=0)
    assert not limit(0 * quiet).any()


@pytest.mark.parametrize("length", [16, 4800])
def test_a_loud_sound_is_turned_down_and_nothing_else_is(quiet, length):
    loud = quiet.clone()
    loud[..., 30_000 : 30_000 + length] = 0.9
    limited = limit(loud)
    torch.testing.assert_close(limited[..., :28_000], quiet[..., :28_000], atol=3e-6, rtol=0)
    assert quiet.max() < limited.abs().max() < 3 * quiet.max()
    torch.testing.assert_close(limit(loud / 100), limited / 100, atol=1e-8, rtol=1e-3)


def test_an_offset_is_removed_without_a_step_into_the_padding(quiet):
    padded = F.pad(quiet, (0, 5 * SAMPLES))
    limited = limit(F.pad(quiet + 0.05, (0, 5 * SAMPLES)))
    torch.testing.assert_close(limited, padded, atol=2e-6, rtol=0)
