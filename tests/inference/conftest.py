"""Models whose right answers are known: the networks are replaced, and all else is real."""

from itertools import count

import numpy as np
import pytest
import soundfile
import torch

from sedsep.config import read_yaml
from sedsep.detection.detector import Detector
from sedsep.detection.head import Prediction
from sedsep.inference.pipeline import Description, Pipeline
from sedsep.separation.separator import Separator

RATE = 8000
HERTZ = {"low": 500, "middle": 1500, "high": 3000}
BAND_EDGES = [1000, 2200]


def hear_tones(detector, scaled):
    """A class is active where its tone's band is within 20 dB of the mixture's peak."""
    bands = [round(hertz / (RATE / 2) * 33) - 1 for hertz in HERTZ.values()]
    frames = (scaled[:, 0, :-1:2, bands] - 1).mul(8).sigmoid()
    return Prediction(frames, frames.amax(1))


def split_bands(separator, mixtures):
    """A slot for each tone's band and a silent one, shuffled anew for every clip."""
    spectra, samples = torch.fft.rfft(mixtures), mixtures.size(1)
    bands = torch.bucketize(torch.fft.rfftfreq(samples, 1 / RATE), torch.tensor(BAND_EDGES))
    sources = torch.fft.irfft(spectra[:, None] * (bands == torch.arange(4)[:, None]), samples)
    for clip in sources:
        for span in separator.slots.permuted:
            clip[span] = clip[torch.randperm(len(span)) + span.start]
    return sources


@pytest.fixture
def make_model(repository, tmp_path, monkeypatch):
    """Saves a model of 2 s clips at 8 kHz, with frames of 32 ms, and returns its path."""
    monkeypatch.setattr(Detector, "forward", hear_tones)
    monkeypatch.setattr(Separator, "forward", split_bands)
    monkeypatch.setattr("sedsep.inference.windows.CPU_WORKERS", 1)  # For the same shuffles.
    torch.manual_seed(0)
    conf, numbers = repository / "egs/TEMPLATE/conf", count()
    features = {"window": 256, "hop": 128, "mels": 32, "mel_scale": "linear"}
    encoder = {"type": "strided", "channels": [2], "pooling": [[2, 2]]}
    network = {"type": "tdcn", "channels": 2, "hidden": 2, "blocks": 1, "repeats": 1}

    def make(*networks, separator=(), **fields):
        configs = {
            "detector": read_yaml(conf / "detector/quick.yaml")
            | {"scaling": "level"}  # `hear_tones` compares bands with the peak.
            | {"features": features, "encoder": encoder, "head": {"hidden": 2}},
            "separator": read_yaml(conf / "separator/quick.yaml")
            | {"network": network, "batch": {"clips": 1}, **dict(separator)},
        }
        fields |= {name: configs[name] for name in networks}
        description = Description(
            corpus="tones", classes=tuple(HERTZ), sample_rate=RATE, clip_seconds=2, **fields
        )
        Pipeline(description).save(path := tmp_path / f"model{next(numbers)}.safetensors")
        return path

    return make


@pytest.fixture
def detector(make_model):
    return make_model("detector")


@pytest.fixture
def separator(make_model):
    return make_model("separator")


@pytest.fixture
def tones():
    def render(events, seconds, rate=RATE):
        """`events` are (onset, offset, class or hertz), each with a ramp of 10 ms at its ends."""
        times = np.arange(round(seconds * rate)) / rate
        waveform = np.zeros(len(times))
        for onset, offset, pitch in events:
            envelope = (np.minimum(times - onset, offset - times) / 0.01).clip(0, 1)
            waveform += 0.25 * envelope * np.sin(2 * np.pi * HERTZ.get(pitch, pitch) * times)
        return waveform.astype(np.float32)

    return render


@pytest.fixture
def record(tones, tmp_path):
    def write(name, events=((0.5, 1.5, "low"),), seconds=2, rate=RATE):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, tones(events, seconds, rate), rate)
        return path

    return write


@pytest.fixture
def clips_run(make_model, monkeypatch):
    """The size of each batch that a network was given. `interrupt_after` batches, Ctrl-C."""

    class Batches(list):
        interrupt_after = None

    def counting(network):
        def forward(module, batch):
            if len(batches) == batches.interrupt_after:
                raise KeyboardInterrupt
            batches.append(len(batch))
            return network(module, batch)

        return forward

    batches = Batches()
    monkeypatch.setattr("sedsep.inference.windows.CPU_BATCH", 2 * 2 * RATE)
    monkeypatch.setattr(Detector, "forward", counting(hear_tones))
    monkeypatch.setattr(Separator, "forward", counting(split_bands))
    return batches
