import numpy as np
import pytest
import torch

from sedsep.errors import UserError
from sedsep.features.logmel import LogMel, LogMelConfig, mel_filters

librosa = pytest.importorskip("librosa")


@pytest.mark.parametrize("scale", ["htk", "slaney"])
@pytest.mark.parametrize(("rate", "low", "high"), [(16000, 0, 8000), (192000, 15000, 90000)])
def test_filters_are_librosas(scale, rate, low, high):
    config = LogMelConfig(mel_scale=scale, min_frequency=low, max_frequency=high)
    expected = librosa.filters.mel(
        sr=rate, n_fft=2048, n_mels=128, fmin=low, fmax=high, htk=scale == "htk", norm=None
    )
    np.testing.assert_allclose(mel_filters(config, rate), expected.T, atol=1e-5)


@pytest.mark.parametrize(("hop", "frames"), [(255, 628), (256, 626)])
def test_features_are_the_baselines(hop, frames):
    waveform = np.random.default_rng(0).normal(0, 0.01, 160000).astype(np.float32)
    padded = np.pad(waveform, 1024, mode="reflect")
    windows = np.stack([padded[i * hop : i * hop + 2048] for i in range(frames)])
    filters = librosa.filters.mel(sr=16000, n_fft=2048, n_mels=128, htk=True, norm=None)
    expected = 20 * np.log10(np.abs(np.fft.rfft(windows * np.hamming(2048))) @ filters.T)
    features = LogMel(LogMelConfig(hop=hop), 16000)(torch.from_numpy(waveform)[None])[0]
    np.testing.assert_allclose(features, expected, atol=2e-3)


def test_a_band_above_nyquist_is_refused():
    with pytest.raises(UserError, match="sample_rate"):
        LogMel(LogMelConfig(max_frequency=12000), 16000)
