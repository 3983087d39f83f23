"""What the stages ask of a launcher that is not the local one."""

import os
import sys
from unittest import mock

import pytest

from sedsep.cli.main import main


@pytest.fixture(scope="module")
def train(tiny, tmp_path_factory):
    """Runs stage 4 in this process, with the real launchers. Gives its exit status."""
    recipe = tiny.in_folder(tmp_path_factory.mktemp("extracted"))
    recipe.run("--stop-stage", 3)

    def train(*options):
        places = "--recipe-dir", recipe.folder, "--workdir", recipe.workdir
        with mock.patch.dict(os.environ):
            return main(list(map(str, ["run", *places, "--stage", 4, "--stop-stage", 4, *options])))

    return train


@pytest.mark.parametrize(
    ("own", "options", "memory"),
    [("", "", "4G"), ("", "--nproc 2", "7G"), ("", "--ngpu 2", "12G"), ("--mem 1G", "", "1G")],
)
def test_training_asks_slurm_for_memory_by_its_processes(train, capfd, own, options, memory):
    assert train("--cmd", f"slurm.py --dry-run true {own}", *options.split()) == 0
    assert f" --mem={memory} " in capfd.readouterr().out


def test_a_job_fails_if_it_cannot_use_the_gpu_that_was_asked_for(train, capfd, tmp_path):
    # This launcher drops `--gpu 1`, and hides any GPU from the job.
    local = f"CUDA_VISIBLE_DEVICES= exec '{sys.executable}' -m sedsep.jobs.local"
    (tmp_path / "queue.pl").write_text(f'#!/bin/sh\nshift 2; {local} "$@"')
    (tmp_path / "queue.pl").chmod(0o755)
    assert train("--ngpu", 1, "--cmd", tmp_path / "queue.pl") == 1
    assert "--ngpu 1: PyTorch" in capfd.readouterr().err


def test_stages_go_on_in_a_new_program_once_this_one_holds_a_gpu(tiny, tmp_path, command):
    places = f"--recipe-dir={tiny.folder}", f"--workdir={tmp_path}"
    with (
        mock.patch("torch.cuda.memory_reserved", return_value=1),
        mock.patch("os.execv", side_effect=SystemExit) as execv,
        pytest.raises(SystemExit),
    ):
        command("obtain", *places, "--then", "prepare", "mix")
    printed = command(*execv.call_args.args[1][3:-1])
    assert execv.call_args.args[1][-2:] == ["--then", "mix"]
    assert "Stage 1" in printed and "Stage 0" not in printed and "Stage 2" not in printed
