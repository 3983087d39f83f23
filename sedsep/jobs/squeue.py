"""Talking to Slurm about the jobs of one launcher."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from sedsep.errors import UserError
from sedsep.jobs.logs import shell_status

SQUEUE_SECONDS = 60
_FIELDS = "ArrayJobID:30,ArrayTaskID:30,State:30,exit_code:30,Reason:200"


class Entry(NamedTuple):
    """A job as squeue shows it."""

    state: str
    status: int
    reason: str


class Queue:
    """The user's jobs of one name, which finds them even if sbatch died before it told their id."""

    def __init__(self, name: str) -> None:
        if not shutil.which("sbatch"):
            raise UserError("sbatch is not on PATH. Use a login node, or set cmd_backend=local.")
        self._selection = [f"--user={os.getuid()}", f"--name={name}"]
        self.cancel_command = ["scancel", *self._selection]
        self.env = {name: value for name, value in os.environ.items() if not _misleads(name)}

    def submit(self, sbatch: Sequence[str], script: str) -> str:
        """Return the new job's id."""
        # In a group of its own, so that Ctrl-C cannot cut it short and leave a job on its way.
        done = subprocess.run(
            sbatch, input=os.fsencode(script), capture_output=True, env=self.env, process_group=0
        )
        if done.returncode or not done.stdout.strip():
            raise UserError(
                f"Slurm refused the job: {done.stderr.decode(errors='replace').strip()}"
            )
        return done.stdout.decode().split()[-1].partition(";")[0]

    def entries(self) -> dict[str, Entry] | None:
        """Jobs by id ("41", or "41_2" in an array); None if Slurm does not answer."""
        options = ["--noheader", "--all", "--array", "--states=all", f"--Format={_FIELDS}"]
        command = ["squeue", *self._selection, *options]
        try:
            listing = subprocess.check_output(
                command, stderr=subprocess.DEVNULL, text=True, env=self.env, timeout=SQUEUE_SECONDS
            )
        except (subprocess.SubprocessError, OSError):
            return None
        entries = {}
        for line in listing.splitlines():
            match line.split(maxsplit=4):
                case [job, task, state, code, reason] if code.isdecimal():
                    # The code is a wait status: the exit status, above a byte for the signal.
                    status = shell_status(-(int(code) & 0x7F) or int(code) >> 8)
                    key = f"{job}_{task}" if task.isdecimal() else job
                    entries[key] = Entry(state, status, reason.strip())
        return entries


def _misleads(variable: str) -> bool:
    """Whether a variable would hide jobs from us, or pass this machine's allocation to theirs."""
    if variable.startswith(("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")):
        return False
    return variable.startswith(("SLURM_", "SQUEUE_", "SCANCEL_", "CUDA_VISIBLE_DEVICES"))
