import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("backend", "status", "word"), [("", 0, "# log:"), ("slurm", 0, "sbatch "), ("sge", 2, "sge")]
)
def test_the_backend_chooses_three_launchers(repository, backend, status, word):
    script = """set -eu; . ./cmd.sh
    for cmd in "$train_cmd" "$cuda_cmd" "$decode_cmd"; do "$0" ../../utils/$cmd x.log true; done"""
    done = subprocess.run(
        ["bash", "-c", script, sys.executable],
        cwd=repository / "egs/TEMPLATE",
        env=os.environ | {"cmd_backend": backend, "SEDSEP_DRY_RUN": "true"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status
    assert (done.stdout + done.stderr).count(word) == (1 if status else 3)
