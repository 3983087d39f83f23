"""What export puts in place of layers and operators computes the same as they do."""

import numpy as np
import pytest
import soxr
import torch

from sedsep.export.layers import MatrixLogMel, Resampler, replace_layers
from sedsep.export.operators import Substitutes
from sedsep.features.logmel import LogMel, LogMelConfig


@pytest.mark.parametrize(
    ("window", "hop"), [(1024, 512), (2048, 255), (400, 160), (255, 64), (127, 200)]
)
def test_log_mels_by_matrix_products(window, hop):
    original = LogMel(LogMelConfig(window=window, hop=hop, mels=16), 16000)
    replace_layers(holder := torch.nn.Sequential(original))
    waveforms = torch.randn(1, 2, 20480, generator=torch.manual_seed(0))
    assert isinstance(holder[0], MatrixLogMel)
    torch.testing.assert_close(holder(waveforms), original(waveforms), atol=0.01, rtol=0)


@pytest.mark.parametrize("rate", [4000, 22050, 48000])
def test_resampling_by_convolution(rate):
    noise = np.random.default_rng(0).standard_normal(rate // 2 + 7, np.float32)
    found = Resampler(rate, 16000)(torch.from_numpy(noise)[None])[0]
    # soxr starts its filter a little differently.
    np.testing.assert_allclose(found[8:], soxr.resample(noise, rate, 16000)[8:], atol=2e-3)


def test_substitutes_for_missing_operators():
    values = torch.randn(4, 10, generator=torch.manual_seed(0))
    holed = values.where(torch.arange(10) < torch.tensor([[0], [1], [6], [9]]), torch.nan)

    def compute():
        spectra = torch.fft.rfft(values, 16)
        masked = spectra.sgn() * torch.complex(values[:, :9], values[:, 1:]).unsqueeze(0)
        return [
            values.median(1).values,
            holed.nanmedian(-1, keepdim=True).values,
            holed.nanquantile(0.1, dim=1, keepdim=True),
            torch.view_as_real(spectra.mT),
            torch.fft.irfft(masked, 16),
        ]

    with Substitutes():
        found = compute()
    torch.testing.assert_close(found, compute(), equal_nan=True)
