import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch

from sedsep.features import yamnet_file
from sedsep.features.pretrained import PretrainedEncoder


@pytest.fixture
def sounds(shared_data):
    """One patch each of real sounds of all classes, and of two tones and noise at full scale."""
    files = sorted((shared_data / "household/soundbank/train/foreground").glob("*/*_0.ogg"))[::9]
    waveforms = [np.resize(soundfile.read(file, dtype="float32")[0], 15_600) for file in files]
    times = np.arange(15_600) / 16_000
    noise = np.random.default_rng(0).uniform(-1, 1, len(times))
    loud = [np.sin(2000 * times), np.sign(np.sin(9000 * times)), noise]
    return torch.tensor(np.stack([*waveforms, *loud]), dtype=torch.float32)


@pytest.mark.filterwarnings("ignore:.*preserve_all_tensors")
@pytest.mark.parametrize("precision", ["", "float32"])
def test_outputs_are_the_originals(yamnet_path, sounds, precision, monkeypatch):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    original = litert.Interpreter(str(yamnet_path), experimental_preserve_all_tensors=True)
    original.allocate_tensors()

    def run(waveform):
        """The log-mels, the eleventh block's output, and the scores."""
        original.set_tensor(0, waveform)
        original.invoke()
        scale, zero = original.get_tensor_details()[101]["quantization"]
        block = (original.get_tensor(101)[0].astype(float) - zero) * scale
        return original.get_tensor(25), block, original.get_tensor(120)[0]

    log_mels, blocks, scores = map(np.stack, zip(*map(run, sounds.numpy()), strict=True))
    monkeypatch.setenv("SEDSEP_PRECISION", precision)
    network = yamnet_file.read_network(yamnet_path)
    ours = network.log_mel(sounds)
    np.testing.assert_allclose(ours, log_mels, atol=0.02)
    (block,) = network.feature_maps(ours, (11,))
    assert np.corrcoef(block.ravel(), blocks.ravel())[0, 1] > 0.999
    found = network.logits(network.embeddings(ours)).sigmoid().numpy()
    # The original rounds every layer to bytes, and its logits to steps of 0.35.
    likely = scores > 0.1
    assert likely.sum() > 50
    assert np.abs(found - scores)[likely].mean() < 0.03
    assert np.abs(found - scores)[~likely].mean() < 0.0005


def test_outputs_are_the_originals_without_vnni(yamnet_path):
    """oneDNN reads its limit once, so this takes a process of its own."""
    test = f"{__file__}::test_outputs_are_the_originals[]"
    command = [sys.executable, "-m", "pytest", test, "-p", "no:cacheprovider"]
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "1 passed" in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize(("seconds", "onset", "rate"), [(10, 8.3, 16_000), (2.6, 1.1, 44_100)])
def test_the_encoders_steps_keep_time_whatever_the_level(yamnet_path, seconds, onset, rate):
    times = np.arange(round(seconds * rate)) / rate
    noise = 1e-4 * np.random.default_rng(0).normal(size=len(times))
    envelope = 3e-3 * (abs(times - onset - 0.25) < 0.25)
    low, high = (noise + envelope * np.sin(2 * np.pi * hertz * times) for hertz in (400, 3000))
    clips = torch.tensor(np.stack([low, 100 * low, high])).float()
    quiet, loud, other = PretrainedEncoder.fetch("yamnet")(clips[:, None], rate, frames=1000)[:, 0]
    assert len(quiet) == pytest.approx(seconds / 0.16, abs=1.5)
    assert torch.cosine_similarity(quiet, loud).min() > 0.98
    change = (quiet - other)[:, :1024].square().sum(1)
    middles = (change.topk(3).indices + 0.5) * seconds / len(quiet)
    assert middles.mean() == pytest.approx(onset + 0.25, abs=0.2)
