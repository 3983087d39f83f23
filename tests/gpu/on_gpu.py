"""Training and inference on a GPU. `test_gpu.py` starts these tests. To run them by hand:

TESTED_GPU=simulated tools/test.sh tests/gpu/on_gpu.py -n 0  # or TESTED_GPU=0
"""

import os
import traceback
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file

import sedsep
from sedsep.features.store import Store
from sedsep.training.loop import Trainer
from sedsep.training.process import STOP

from ..egs.conftest import command_fixture, tiny  # noqa: F401
from . import simulated_gpu

IS_SIMULATED = os.environ.get("TESTED_GPU") == "simulated"
SHORT = "training.min_steps=2 training.max_steps=2 training.validations=1"
AUGMENTATIONS = ("mixup", "overlay", "plain_noise", "low_pass", "loud_sounds", "clicks", "loop")
DETECTOR = " ".join([SHORT, *(f"augmentation.{key}=0.45" for key in AUGMENTATIONS)])


@pytest.fixture(scope="session", autouse=True)
def gpu():
    if IS_SIMULATED:
        simulated_gpu.install()


@contextmanager
def recording_waits():
    """Gives a list that gets a traceback wherever the host waits for the GPU."""
    waits = []

    def record(message, *_):
        if "synchronizing CUDA operation" in str(message):
            waits.append("".join(traceback.format_stack(limit=12)))

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = record
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield waits
        finally:
            torch.cuda.set_sync_debug_mode("default")


@pytest.fixture(scope="session", autouse=True)
def steps():
    """For each training's folder and each of its steps, the device and the waits."""
    watched, step = {}, Trainer.step

    def watched_step(trainer):
        with recording_waits() as waits:
            step(trainer)
        watched.setdefault(trainer.folder, []).append((trainer.device.type, waits))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "step", watched_step)
        # Small stocks, which dynamic mixing replaces within a few steps.
        patch.setattr("sedsep.training.dynamic_mixing.STOCK_SAMPLES", 0)
        # Spare cores, so that threads render and read ahead on any machine.
        patch.setattr("sedsep.training.devices.usable_cores", lambda: 8)
        yield watched


@pytest.fixture(scope="session")
def recipe(tiny):  # noqa: F811
    tiny.run(
        *("--ngpu", 1, "--nj", 1, "--integrations", "early middle late finetuned"),
        *("--separator-args", f"{SHORT} batch.remix=true batch.gain_db=3"),
        *("--detector-args", f"{DETECTOR} fresh=on"),
    )
    return tiny


def assert_never_waited(watched_steps):
    for device, waits in watched_steps:
        assert device == "cuda"
        assert not waits, waits[0]


def test_mixed_devices_and_waits_would_be_noticed():
    values = torch.ones(3, device="cuda")
    with pytest.raises(RuntimeError, match="same device"):
        values + torch.ones(3)
    for waiting in (values.cpu, values.sum().item, lambda: values[[0, 2]], torch.ones(3).cuda):
        with recording_waits() as waits:
            waiting()
        assert waits


def test_no_training_step_of_a_recipe_waits_for_the_gpu(recipe, steps):
    folders = [path.parent for path in recipe.workdir.glob("exp/*/train.log")]
    assert len(folders) >= 5  # The separator, the detector and three integrations.
    for folder in folders:
        assert_never_waited(steps[folder])


def test_a_training_resumes_where_it_was_stopped(recipe, steps, tmp_path, monkeypatch):
    # These keys choose what the recipe leaves out: remixing, the GRU and the teacher's weights.
    keys = "training.min_steps=4 training.max_steps=4 training.validations=2"
    keys += " remix.reuse=1 head.rnn=gru keep=teacher"
    config, data = recipe.folder / "conf/detector/quick.yaml", recipe.workdir / "data/strong"

    def train(name):
        places = {"output": tmp_path / name, "dump": recipe.workdir / "dump"}
        return load_file(sedsep.train_detector(config, data, detector_args=keys, **places))

    unbroken = train("unbroken")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        step = Trainer.step
        patch.setattr(Trainer, "step", lambda self: (step(self), (self.folder / STOP).touch()))
        train("stopped")
    assert len(steps[tmp_path / "stopped"]) == 2
    resumed = train("stopped")
    assert len(steps[tmp_path / "stopped"]) == 4
    assert_never_waited(steps[tmp_path / "stopped"])
    # A real GPU adds in no fixed order, and Adam turns a tiny gradient's sign into a whole step.
    differences = torch.cat([(resumed[key] - unbroken[key]).flatten() for key in unbroken]).abs()
    assert differences.max() == 0 if IS_SIMULATED else differences.median() < 1e-3


def test_the_gpu_scores_and_separates_as_the_cpu_does(recipe):
    audio, rate = np.random.default_rng(0).normal(0, 0.1, 30_000).astype(np.float32), 8000
    models = recipe.workdir / "exp/models"
    (early,) = recipe.workdir.glob("exp/early_*/model.safetensors")
    for path in (models / "detector.safetensors", models / "fused.safetensors", early):
        on_gpu, on_cpu = sedsep.load(path), sedsep.load(path, "cpu")
        assert next(on_gpu.pipeline.parameters()).is_cuda
        np.testing.assert_allclose(
            on_gpu.scores(audio, rate), on_cpu.scores(audio, rate), atol=0.05
        )
    on_gpu, on_cpu = (sedsep.load(models / "separator.safetensors", d) for d in (None, "cpu"))
    np.testing.assert_allclose(
        on_gpu.separate(audio, rate), on_cpu.separate(audio, rate), atol=0.02
    )


def test_a_stage_stores_the_same_rows_in_the_gpus_batches(recipe, command, tmp_path, monkeypatch):
    monkeypatch.setattr("sedsep.inference.windows.GPU_BATCH", 3 * 16_000)
    model, data = recipe.workdir / "exp/models/separator.safetensors", recipe.workdir / "data/eval"
    words = "separate-sets", "--model", model, "--set", data, "--output"
    for job in 1, 2:
        assert "on cuda" in command(*words, tmp_path / "gpu", "--job", job, "--jobs", 2)
    assert "on cpu" in command(*words, tmp_path / "cpu", "--ngpu", 0)
    on_gpu, on_cpu = Store(tmp_path / "gpu"), Store(tmp_path / "cpu")
    assert on_gpu.names == on_cpu.names
    expected = on_cpu.read(range(9)).astype(float)
    errors = np.linalg.norm(on_gpu.read(range(9)) - expected, axis=(1, 2))
    assert (errors < 0.1 * np.linalg.norm(expected, axis=(1, 2))).all()


def test_the_commands_detect_and_separate(recipe, command, tmp_path):
    soundfile.write(audio := tmp_path / "tone.wav", 0.3 * np.sin(0.8 * np.arange(20_000)), 8000)
    models, events = recipe.workdir / "exp/models", tmp_path / "events.tsv"
    said = command("detect", models / "fused.safetensors", audio, "--output", events)
    assert "cuda" in said and events.read_text().startswith("filename\t")
    said = command("separate", models / "separator.safetensors", audio, "--output", tmp_path / "s")
    assert "cuda" in said and list(tmp_path.glob("s/tone/*.wav"))


def test_a_detector_trains_on_yamnets_embeddings(recipe, steps, yamnet_path, tmp_path):
    config, data = recipe.folder / "conf/detector/quick.yaml", recipe.workdir / "data/strong"
    keys = f"{SHORT} fresh=on pretrained.model=yamnet"
    # At any other rate than YAMNet's own, each step waits while the CPU resamples its clips.
    sedsep.train_detector(config, data, output=tmp_path, detector_args=keys, sample_rate=16_000)
    assert "mixed from the soundbank" in (tmp_path / "train.log").read_text()
    assert_never_waited(steps[tmp_path])


def test_a_separator_learns_the_classes_without_waiting(recipe, steps, tmp_path):
    sets = [recipe.workdir / "data" / name for name in ("strong", "dry_train")]
    keys = f"{SHORT} batch.clips=2 network.channels=[2,2,2] network.hidden=2"
    path = sedsep.train_separator("named", sets, sets[0].with_name("validation"), tmp_path, keys)
    assert "from the soundbank and stems" in (tmp_path / "train.log").read_text()
    assert_never_waited(steps[tmp_path])
    audio = np.random.default_rng(0).normal(0, 0.1, 30_000).astype(np.float32)
    on_gpu, on_cpu = (
        sedsep.load(path, device).separate(audio, 8000, classes="low") for device in (None, "cpu")
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.02)


def test_band_masks_train_without_waiting(recipe, steps, tmp_path):
    keys = f"{SHORT} batch.clips=2 network.channels=4 network.hidden=4 network.blocks=1"
    path = sedsep.train_separator("quick", recipe.workdir / "data/dry_train", (), tmp_path, keys)
    assert_never_waited(steps[tmp_path])
    audio = np.random.default_rng(0).normal(0, 0.1, 30_000).astype(np.float32)
    on_gpu, on_cpu = (sedsep.load(path, device).separate(audio, 8000) for device in (None, "cpu"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.02)
