"""Nothing may be lost, and nothing stale may be used."""

import os
import random
import shutil
import signal
import time
from dataclasses import replace

import pandas as pd
import pytest
import torch

from sedsep.separation.separator import Separator


def experiments(recipe, part):
    return {
        path: path.read_bytes() for path in recipe.workdir.glob(f"exp/{part}_*/model.safetensors")
    }


def scores(recipe):
    return [(row["system"], row["set"], row["metrics"]) for row in recipe.results]


def test_a_rerun_does_nothing_again_even_after_a_move(finished, tmp_path):
    recipe = finished.copied_to(tmp_path / "moved")
    kept = [
        *recipe.workdir.rglob("*.h5"),
        *recipe.workdir.rglob("*.flac"),
        *experiments(recipe, "*"),
    ]
    before = [path.stat().st_mtime_ns for path in kept]
    (recipe.workdir / "exp/models/.killed.partial.safetensors").touch()
    assert "jobs" not in recipe.run()
    assert [path.stat().st_mtime_ns for path in kept] == before
    assert recipe.models == finished.models


def test_killed_in_every_stage_a_run_ends_as_an_unbroken_one(finished, tmp_path):
    """With another number of jobs too, which must not matter either."""
    recipe, chance = finished.in_folder(tmp_path), random.Random(0)

    def files():
        return {(folder, name) for folder, _, names in os.walk(tmp_path) for name in names}

    for stage in range(1, 11):
        known, victim = files(), recipe.start("--stage", stage, "--stop-stage", stage, "--nj", 3)
        # Counting new files finds the moments at which a stage writes, on a machine of any speed.
        wanted = chance.randint(5, 6) if stage in (4, 6) else chance.randint(1, 8)
        while victim.poll() is None and len(files() - known) < wanted:
            time.sleep(0.002)
        if victim.poll() is None:
            os.killpg(victim.pid, signal.SIGKILL)
        victim.communicate()
        recipe.stage(stage, "--nj", 1)
    assert recipe.models == finished.models
    assert scores(recipe) == scores(finished)


def test_two_runs_at_once_share_the_work(finished, tmp_path):
    recipe = finished.in_folder(tmp_path)
    runs = [
        recipe.start("--nj", 1, program=["sedsep", "run", "--recipe-dir", recipe.folder])
        for _ in range(2)
    ]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    assert "".join(outputs).count("Step 80 of 80") == 1
    assert recipe.models == finished.models


def test_a_changed_configuration_is_a_new_experiment(finished, tmp_path):
    recipe = finished.copied_to(tmp_path / "work")
    before = experiments(recipe, "detector")
    assert "Stage 3 makes it" in recipe.stage(6, "--detector-args", "features.hop=128", status=1)
    assert "Stage 4 makes it" in recipe.stage(9, "--separator-args", "training.epochs=2", status=1)
    recipe.stage(6, "--detector-args", "training.epochs=2")
    after = experiments(recipe, "detector")
    assert len(after) == 2
    assert before.items() < after.items()


def test_a_changed_recipe_names_the_first_stage_that_reads_the_key(finished, tmp_path):
    folder = shutil.copytree(finished.folder, tmp_path / "recipe")
    recipe = replace(finished.copied_to(tmp_path / "work"), folder=folder)
    path = folder / "conf/recipe.yaml"
    path.write_text(path.read_text().replace("clips: 16", "clips: 17"))
    assert "Stage 2 mixes it" in recipe.stage(6, status=1)
    path.write_text(path.read_text() + "seed: 1")
    assert "Run from --stage 0" in recipe.stage(2, status=1)


def test_fine_tuning_a_detector_keeps_the_separator_and_its_own_start(finished, tmp_path):
    recipe = finished.copied_to(tmp_path / "work")
    packed = recipe.workdir / "exp/models/detector.safetensors"
    assert "would replace it" in recipe.run("--start-from", packed, status=1)
    start = "--start-from", shutil.copy(packed, tmp_path)
    assert "Already done" in recipe.stage(4, *start)
    assert "and 3 classes" in recipe.stage(6, *start)


def test_a_new_sound_is_noticed(finished, tmp_path):
    recipe = finished.copied_to(tmp_path / "work")
    sounds = shutil.copytree(finished.folder.parent / "sounds", tmp_path / "sounds")
    (sounds / "low/new.wav").write_bytes((sounds / "low/7.wav").read_bytes()[:-2] + b"\0\1")
    recipe.stage(1, "--soundbank", sounds)
    assert "Stage 2 mixes it" in recipe.stage(9, status=1)
    recipe.stage(2)
    assert "Stage 3 makes it" in recipe.stage(9, status=1)


def test_the_test_labels_decide_nothing(finished, tmp_path):
    recipe = finished.copied_to(tmp_path / "work")
    shutil.rmtree(recipe.workdir / "exp/tuning")
    path = recipe.workdir / "data/eval/events.tsv"
    events = pd.read_csv(path, sep="\t")
    scrambled = events["event_label"].map({"low": "high", "high": "middle", "middle": "low"})
    events.assign(event_label=scrambled).to_csv(path, sep="\t", index=False)
    recipe.run("--stage", 3)
    assert scores(recipe) != scores(finished)
    assert recipe.models == finished.models


@pytest.mark.parametrize("limit", ["size", "memory", "loss"])
def test_a_doomed_training_says_why(finished, tmp_path, monkeypatch, limit):
    if limit == "memory":
        monkeypatch.setattr(Separator, "forward", lambda *_: torch.empty(10**15))
    change, message = {
        "size": ("network.hidden=100000000000", "too large"),
        "memory": ("training.epochs=1", "ran out of memory"),
        "loss": ("training.learning_rate=1e30", "non-finite"),
    }[limit]
    recipe = finished.copied_to(tmp_path / "work")
    assert message in recipe.stage(4, "--separator-args", change, status=1)
