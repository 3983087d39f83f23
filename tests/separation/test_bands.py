"""Masks for mel bands: their loss against real waveforms, and that they learn."""

import numpy as np
import pandas as pd
import pytest
import torch

import sedsep
from sedsep.features.store import Store, write_store
from sedsep.scoring.separation import si_snr
from sedsep.separation import band_training
from sedsep.separation.band_training import BandMagnitudes, band_loss
from sedsep.separation.mixtures import Stems
from sedsep.separation.training import SeparatorTraining
from sedsep.training.batches import Rows
from sedsep.training.devices import CPU
from sedsep.training.loop import Trainer

RATE = 8000
SMALL = (
    "stft.window=256 stft.hop=128 network.bands=16 network.channels=16 network.hidden=16 "
    "network.blocks=2 network.repeats=1"
)


def build(overrides=""):
    torch.manual_seed(0)
    return sedsep.build_separator("quick", overrides=f"{SMALL} {overrides}")


def noise(low, high, samples=RATE):
    """Noise between two frequencies."""
    hertz = torch.fft.rfftfreq(samples, 1 / RATE)
    return torch.fft.irfft(torch.fft.rfft(torch.randn(samples)) * (low < hertz) * (hertz < high))


@pytest.fixture
def stems(tmp_path):
    """Eight clips, each of a low and of a high noise."""
    torch.manual_seed(0)
    waveforms = np.stack([noise(*band) for _ in range(8) for band in [(0, 600), (1500, 4000)]])
    rows = np.arange(len(waveforms))
    write_store(tmp_path, map(str, rows), lambda rows: waveforms[rows])
    table = pd.DataFrame({"filename": rows // 2, "role": "other", "label": "", "row": rows})
    return Stems(table, Store(tmp_path))


@pytest.mark.parametrize("samples", [1, 128, 1001])
def test_the_sources_sum_to_a_mixture_of_any_length(samples):
    sources = build()(mixtures := torch.randn(2, samples))
    torch.testing.assert_close(sources.sum(1), mixtures, atol=1e-5, rtol=0)


def test_the_loss_is_that_of_the_waveforms_in_the_best_order(monkeypatch):
    monkeypatch.setattr(band_training, "CROSS_ENTROPY_WEIGHT", 0)
    separator, samples = build(), 4 * RATE
    references = torch.stack([noise(0, 2000, samples), 0.5 * noise(1000, 4000, samples)])
    spectra, rising = separator.stft(references), torch.linspace(0.1, 0.9, 16)
    masks = torch.stack([rising, 1 - rising])[:, None].expand(2, spectra.size(1), 16)
    estimates = separator.stft.inverse(spectra.sum(0) * separator.bands.to_bins(masks), samples)
    estimates = estimates.flip(0)
    snr = 10 * (references.square().sum(1) / (references - estimates).square().sum(1)).log10()
    expected = -(snr.mean().item() + si_snr(references.numpy(), estimates.numpy()).mean()) / 2
    losses = band_loss(separator.bands.powers(spectra)[None], masks.log()[None], [range(2)], 1)
    assert losses["active"].item() == pytest.approx(expected, abs=0.15)
    assert losses["inactive"] == 0


def test_the_ideal_ratio_masks_have_the_least_cross_entropy(monkeypatch):
    monkeypatch.setattr(band_training, "_distortion", lambda *_: 0)
    torch.manual_seed(0)
    power = torch.rand(1, 1, 6, 5)
    powers = torch.cat([power, power.flip(2)], dim=1)  # Equal shares, and so equal weights.
    logits = powers.log().requires_grad_()
    band_loss(powers, logits.log_softmax(1), [], 0)["active"].backward()
    assert logits.grad.abs().max() < 1e-4


def test_magnitudes_do_not_depend_on_what_is_kept(stems, monkeypatch):
    rows, waveforms = np.array([3, 0, 3, 5]), Rows([stems.store], CPU)
    kept = BandMagnitudes(waveforms, build())[rows]
    monkeypatch.setattr(band_training, "KEPT_BYTES", 0)
    assert torch.equal(BandMagnitudes(waveforms, build())[rows], kept)


@pytest.mark.parametrize("batch", ["", "batch.seconds=0.5", "batch.seconds=0.5 batch.remix=false"])
def test_training_on_powers_separates_waveforms(stems, tmp_path, batch):
    schedule = "training.min_steps=30 training.max_steps=30 training.learning_rate=0.03"
    separator = build(f"{schedule} batch.clips=2 {batch}")
    task = SeparatorTraining(separator, [stems], [stems], RATE, 0, CPU)
    trainer = Trainer(task, separator.config.training, tmp_path, 0, CPU)
    for _ in range(30):
        trainer.step()
    with torch.no_grad():
        assert task.validate()["msi"] > 12
