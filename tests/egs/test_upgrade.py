"""Work directories and recipes of the released sedsep 0.2.0, made here by its own code."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace

import pytest

RELEASED = "f16eb6c"
ALL_KINDS = (
    "--integrations",
    "early late finetuned",
    "--detector-args",
    "fresh=on training.epochs=2",
)
# It runs the stages and their jobs in one process. The last training stops at its first checkpoint.
OLD_RUN = """
import sys
from sedsep.cli.main import main
from sedsep.stages import STAGES
from sedsep.training.loop import Trainer
from sedsep.work import dispatch

dispatch.submit_array = lambda works, *_, **__: [work.run(1, 1) for work in works]
assert main(["new-recipe", "made", "--soundbank", sys.argv.pop(1)]) == 0
assert not any(main([stage, *sys.argv[1:]]) for stage in STAGES)
run = Trainer.run
Trainer.run = lambda self, _: run(self, lambda: True)
main(["train-detector", *sys.argv[1:], "--seed", "1"])
"""


@pytest.fixture(scope="module")
def released(repository, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASED], cwd=repository, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {RELEASED}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="tar")
    recipe = tiny.in_folder(folder / "work")
    options = "--recipe-dir", recipe.folder, "--workdir", recipe.workdir, "--ngpu", "0", *ALL_KINDS
    command = [sys.executable, "-c", OLD_RUN, recipe.folder.parent / "sounds", *options]
    subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(folder)}, check=True)
    return recipe


def results_of_work(recipe):
    patterns = "dump/**/*.h5", "data/**/*.flac", "exp/*_*/model.*", "exp/tuning/*/choices.json"
    return {p: p.stat().st_mtime_ns for each in patterns for p in recipe.workdir.glob(each)}


def test_all_that_was_finished_is_found_and_used(released, tmp_path):
    recipe = released.copied_to(tmp_path / "work")
    before = results_of_work(recipe)
    output = recipe.run(*ALL_KINDS)
    assert "jobs" not in output and "Step " not in output
    assert output.count("an earlier release trained it") == 5
    assert results_of_work(recipe) == before
    for ours, theirs in zip(recipe.results, released.results, strict=True):
        assert ours["metrics"].items() >= theirs["metrics"].items()


def test_an_interrupted_training_is_resumed(released, tmp_path):
    output = released.copied_to(tmp_path / "work").stage(6, *ALL_KINDS, "--seed", 1)
    assert "Resuming at step 2 of 8" in output


def test_results_that_rest_on_a_retrained_model_are_not_kept(released, tmp_path):
    recipe = released.copied_to(tmp_path / "work")
    recipe.stage(4, *ALL_KINDS, "--retrain", "true")
    assert "Redoing" in recipe.stage(5, *ALL_KINDS)


def test_a_generated_recipe_still_runs(released, tiny, tmp_path):
    folder = shutil.copytree(released.workdir.parent / "made", tmp_path / "made")
    for name in ("recipe", "detector/quick"):
        shutil.copy(tiny.folder / f"conf/{name}.yaml", folder / f"conf/{name}.yaml")
    recipe = replace(released.copied_to(tmp_path / "work"), folder=folder)
    (tmp_path / "sounds").symlink_to(tiny.folder.parent / "sounds")
    output = recipe.run_script("--stage", 6, "--stop-stage", 6, "--detector-args", "keep=teacher")
    assert "Step 80 of 80" in output
