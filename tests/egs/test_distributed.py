"""Training in two CPU processes, here and on a real Slurm."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sedsep.recipe.options import Options
from sedsep.recipe.run import Run
from sedsep.recipe.variants import read_variants

LONG = "training.epochs=150 training.validations=30"


@pytest.fixture
def recipe(finished, tmp_path):
    copy = finished.copied_to(tmp_path / "work")
    for experiment in [*copy.workdir.glob("exp/*_quick_*")]:
        shutil.rmtree(experiment)
    return copy


def history(recipe, part):
    (path,) = recipe.workdir.glob(f"exp/{part}_*/history.json")
    return json.loads(path.read_text())


def test_ranks_get_their_own_clips_and_end_with_one_teacher(finished, tmp_path):
    script = Path(__file__).with_name("two_ranks.py")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, script, finished.folder, finished.workdir, tmp_path], check=True)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    for kind, size in {"strong": 2, "weak": 1, "unlabelled": 1}.items():
        for ours, theirs in zip(first["batches"][kind], second["batches"][kind], strict=True):
            assert len(ours) == len(theirs) == size
            assert not set(ours) & set(theirs)
    assert sorted(first["validated"] + second["validated"]) == list(range(11))
    assert first["teacher"] == second["teacher"]
    assert first["scores"] == second["scores"] == pytest.approx(first["alone"])


def test_a_batch_that_does_not_divide_keeps_its_ratio(repository, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    run = Run(Options(recipe_dir=repository / "egs/desed_fuss", preset="paper", ngpu=0, nproc=2))
    (variant,) = read_variants(run, is_full=False)
    assert variant.detector.batch.model_dump() == {"strong": 6, "weak": 6, "unlabelled": 12}
    assert variant.separator.batch.clips == 6


def test_separator_detector_and_fusion_train_in_two_processes(recipe):
    recipe.run("--stage", 4, "--stop-stage", 7, "--nproc", 2, "--integrations", "middle")
    for part in "separator", "detector", "middle":
        records = history(recipe, part)
        assert records[-1]["loss"] < records[0]["loss"]


def test_a_two_task_slurm_job_is_warned_requeued_and_finished(recipe, slurm, tmp_path):
    (tmp_path / "slurm.yaml").write_text("flags: [--nodes=1]\n")
    launcher = f"slurm.py --config {tmp_path / 'slurm.yaml'}"
    options = "--stage", 6, "--stop-stage", 6, "--num-nodes", 2, "--cmd", launcher
    run = recipe.start(*options, "--detector-args", LONG, env=slurm)
    while run.poll() is None and not list(recipe.workdir.glob("exp/detector_*/checkpoint.*")):
        time.sleep(0.05)
    subprocess.run(["scancel", "--me", "--batch", "--signal=USR1"], env=slurm, check=True)
    output = run.communicate()[0]
    assert run.returncode == 0, output
    (log,) = recipe.workdir.glob("exp/detector_*/train.log")
    assert "Resuming at step" in log.read_text()
    assert [record["step"] for record in history(recipe, "detector")] == list(range(20, 601, 20))


def test_array_jobs_on_slurm_give_the_local_result(finished, slurm, tmp_path):
    recipe = finished.in_folder(tmp_path)
    environment = slurm | {"cmd_backend": "slurm"}
    printed = recipe.run_script(env=environment | {"SEDSEP_DRY_RUN": "true"})
    assert "sbatch" in printed
    assert "--mem=3G" in printed
    assert not list(tmp_path.rglob("*.flac"))
    recipe.run_script("--stop-stage", 4, "--cmd", "slurm.py", env=slurm)
    (ours,), (theirs,) = (
        each.workdir.glob("exp/separator_*/model.*") for each in (recipe, finished)
    )
    assert ours.read_bytes() == theirs.read_bytes()
