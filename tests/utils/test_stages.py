import os
import shutil
import subprocess

import pytest


@pytest.fixture
def calls(repository, tmp_path):
    """Runs the template's run.sh after an edit, with a `sedsep` that only prints its stages."""
    recipe = shutil.copytree(repository / "egs/TEMPLATE", tmp_path / "my recipe")
    fake = 'for word; do [[ $word == --* ]] || words+=("$word"); done; echo "${words[*]}"'
    (tmp_path / "sedsep").write_text(f"#!/usr/bin/env bash\n{fake}\nexit ${{STATUS:-0}}")
    (tmp_path / "sedsep").chmod(0o755)

    def calls(options, old="", new="", status=0):
        (recipe / "run.sh").write_text((recipe / "run.sh").read_text().replace(old, new))
        env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        command = ["my recipe/run.sh", *options.split()]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (status, "")
        return done.stdout.splitlines()

    return calls


def test_stages_that_stand_together_share_a_process(calls):
    assert calls("--stage 2 --stop-stage 4") == ["mix extract train-separator"]
    assert calls("--stage 10") == ["pack"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("# A remark.\n\nstage 2 mix", ["obtain prepare mix extract"]),
        ("echo mine\nstage 2 mix", ["obtain prepare", "mine", "mix extract"]),
        ("stage 2 mix; echo mine", ["obtain prepare", "mix", "mine", "extract"]),
        ("stage 2 mix | tr m M", ["obtain prepare", "Mix", "extract"]),
        ("if false; then\nstage 2 mix\nfi", ["obtain prepare", "extract"]),
        ("for i in 1 2; do\nstage 2 mix\ndone", ["obtain prepare", "mix", "mix", "extract"]),
        ("# stage 2 mix", ["obtain prepare extract"]),
    ],
)
def test_a_users_own_line_runs_in_its_place(calls, line, expected):
    assert calls("--stop-stage 3", "stage 2 mix", line) == expected


@pytest.mark.parametrize(("stage_status", "status"), [(1, 1), (3, 0)])
def test_a_failure_or_a_dry_run_ends_the_script(calls, stage_status, status):
    line = f"export STATUS={stage_status}\nstage 2 mix\necho mine"
    assert calls("--stop-stage 3", "stage 2 mix", line, status) == ["obtain prepare", "mix"]
