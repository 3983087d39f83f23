"""Results are never reused in silence once their code, labels or audio have changed."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch

from sedsep.detection import mean_teacher
from sedsep.detection.encoders import gated
from sedsep.features.logmel import LogMel
from sedsep.separation.separator import Separator


@pytest.fixture
def recipe(finished, tmp_path):
    return finished.copied_to(tmp_path / "work")


@pytest.fixture
def edit(monkeypatch):
    """Replaces a function, as an edit of sedsep's source would."""
    monkeypatch.setattr("sedsep.provenance.code_digest", lambda: "edited")
    return monkeypatch.setattr


def weights(recipe, pattern="detector_*/"):
    (path,) = recipe.workdir.glob(f"exp/{pattern}model.safetensors")
    return path.read_bytes()


def test_an_edited_network_is_trained_again_and_the_old_one_kept(recipe, finished, edit):
    forward = gated.GatedLayer.forward
    edit(gated.GatedLayer, "forward", lambda *given: forward(*given).tanh())
    assert "Stage 6 makes it" in recipe.stage(9, status=1)
    output = recipe.run("--stage", 3, "--tag", "edited")
    assert "now computes something else" in output
    assert weights(recipe) != weights(finished)
    assert weights(recipe, "detector_*/replaced/1/") == weights(finished)
    assert weights(recipe, "separator_*/") == weights(finished, "separator_*/")
    assert recipe.results[1]["metrics"] != finished.results[1]["metrics"]


def test_an_edited_loss_front_end_or_separator_is_noticed(recipe, edit, monkeypatch):
    for owner, name, stage in [
        (mean_teacher, "_cross_entropy", 6),
        (LogMel, "forward", 3),
        (Separator, "forward", 4),
    ]:
        with monkeypatch.context() as patch:
            original = getattr(owner, name)
            patch.setattr(owner, name, lambda *given, f=original: 1.02 * f(*given))
            assert f"Stage {stage} makes it" in recipe.stage(10, status=1)
        # The record now holds this edit's digest for the networks that it did not change.
        edit("sedsep.provenance.code_digest", lambda name=name: name)


def test_an_upgrade_that_computes_the_same_keeps_the_training(recipe, finished, edit):
    output = recipe.run("--stage", 3)
    assert "computes the same" in output and "Step " not in output
    assert recipe.models == finished.models
    assert "computes the same" not in recipe.stage(6)


def test_another_processors_rounding_keeps_the_training(recipe):
    for record in recipe.workdir.glob("exp/*/provenance.json"):
        record.write_text(record.read_text().replace('"code": "', '"code": "older '))
    plain = {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "SSE41"}
    assert recipe.run_script("--stage", 10, env=plain).count("computes the same") == 2


def test_retrain_trains_again_and_later_stages_follow(recipe, finished, monkeypatch):
    # As on a GPU, the second training ends with other weights.
    monkeypatch.setattr("sedsep.recipe.training.seed_torch", lambda *_: torch.manual_seed(5))
    assert "Step 80 of 80" in recipe.stage(6, "--retrain", "true")
    assert weights(recipe, "detector_*/replaced/1/") == weights(finished) != weights(recipe)
    assert "Stage 8 makes it" in recipe.stage(10, status=1)
    assert "Redoing" in recipe.run("--stage", 8)
    assert recipe.results[1]["metrics"] != finished.results[1]["metrics"]


def test_two_files_of_one_size_and_date_that_swap_names_are_noticed(recipe):
    recipe.run("--stop-stage", 3)
    first, second = sorted(recipe.workdir.glob("data/local/strong_*/*.flac"))[:2]
    for path, hertz in (first, 300), (second, 1000):
        tone = 0.1 * np.sin(np.arange(16000) * hertz / 1273)
        soundfile.write(path, tone, 8000, format="WAV")
        os.utime(path, (0, 0))
    recipe.run("--stage", 2, "--stop-stage", 6)
    spare = first.rename(first.with_name("spare"))
    second.rename(first)
    spare.rename(second)
    assert "Stage 3 makes it" in recipe.stage(6, status=1)
    assert "Training again: the audio of strong" in recipe.run("--stage", 2, "--stop-stage", 6)


def test_a_soundbank_that_changed_since_stage_1_is_noticed(finished, tmp_path):
    folder = shutil.copytree(finished.folder, tmp_path / "recipe")
    sounds = shutil.copytree(finished.folder.parent / "sounds", tmp_path / "sounds")
    recipe = replace(finished.copied_to(tmp_path / "work"), folder=folder)
    recipe.run("--stop-stage", 2)
    assert "Already done" in recipe.stage(6)
    (sounds / "low/0.wav").rename(sounds / "high/misfiled.wav")
    assert "Run from --stage 1" in recipe.stage(6, status=1)
