"""Submitting, listing and cancelling the Slurm jobs of one launcher."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from sedsep.errors import UserError

SQUEUE_TIMEOUT_SECONDS = 60
_FIELDS = "ArrayJobID:30,ArrayTaskID:30,State:30,exit_code:30,Reason:200"
_LINE = re.compile(
    r"(?P<job>\d+)\s+(?:(?P<task>\d+)|N/A)\s+(?P<state>[A-Z_]+)"
    r"(?:\s+(?P<code>-?\d+|\d+:\d+))?(?:\s+(?P<reason>.*))?"
)
_KEPT_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
# These would filter squeue's answer, or pass this machine's allocation on to the jobs.
_DROPPED_PREFIXES = ("SLURM_", "SQUEUE_", "SCANCEL_")
# These would make sbatch block, or change the jobs' ids, logs or GPUs.
_DROPPED_VARIABLES = {"SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_ERROR", "CUDA_VISIBLE_DEVICES"}


class SubmissionRefused(UserError):
    """sbatch did not accept a job."""


class Entry(NamedTuple):
    """A job as squeue shows it. `status` is the exit status as a shell gives it, if it is known."""

    state: str
    status: int | None
    reason: str


class Listing(NamedTuple):
    """Jobs by id: "41", or "41_2" in an array.

    `problem` is set if squeue failed, or if a part of its answer was not understood. A job that is
    not among the entries may then still be in the queue.
    """

    entries: dict[str, Entry]
    problem: str | None = None


class Queue:
    """The user's jobs of one name. The name finds them even if sbatch never reported their id."""

    def __init__(self, name: str) -> None:
        if not shutil.which("sbatch"):
            raise UserError("sbatch is not on PATH. Use a login node, or set cmd_backend=local.")
        self._selection = [f"--user={os.getuid()}", f"--name={name}"]
        self._cluster: list[str] = []
        self.env = {name: value for name, value in os.environ.items() if _is_passed_on(name)}

    @property
    def cancel_command(self) -> list[str]:
        return ["scancel", *self._selection, *self._cluster]

    def submit(self, sbatch: Sequence[str], script: str) -> str:
        """Return the new job's id."""
        # In its own process group, or Ctrl-C could end sbatch while the job is still on its way.
        done = subprocess.run(
            sbatch, input=os.fsencode(script), capture_output=True, env=self.env, process_group=0
        )
        answers = re.findall(r"^(\d+)(?:;(\S+))?\s*$", os.fsdecode(done.stdout), re.MULTILINE)
        if done.returncode or not answers:
            message = (done.stderr or done.stdout).decode(errors="replace").strip()
            raise SubmissionRefused(f"Slurm refused the job: {message}")
        job_id, cluster = answers[-1]
        if cluster:  # With --clusters, the job may have gone to another one than the default.
            self._cluster = [f"--clusters={cluster}"]
        return job_id

    def listing(self) -> Listing:
        options = ["--noheader", "--all", "--array", "--states=all", f"--Format={_FIELDS}"]
        try:
            answer = subprocess.check_output(
                ["squeue", *self._selection, *self._cluster, *options],
                stderr=subprocess.DEVNULL,
                errors="replace",
                env=self.env,
                timeout=SQUEUE_TIMEOUT_SECONDS,
            )
        except (subprocess.SubprocessError, OSError):
            return Listing({}, "squeue does not answer")
        return parse_listing(answer)


def parse_listing(answer: str) -> Listing:
    entries, problem = {}, None
    for line in filter(None, map(str.strip, answer.splitlines())):
        if job := _LINE.fullmatch(line):
            job_id = f"{job['job']}_{job['task']}" if job["task"] else job["job"]
            entries[job_id] = Entry(job["state"], _exit_status(job["code"]), job["reason"] or "")
        elif not line.startswith("CLUSTER: "):
            problem = f"squeue's answer is not understood ('{' '.join(line.split())}')"
    return Listing(entries, problem)


def _exit_status(code: str | None) -> int | None:
    """Read squeue's `exit_code`.

    Up to 22.05 it is the integer of wait(2), or -2 if there is none. From 23.02 on it is
    "status:signal", or empty.
    """
    if not code or code.startswith("-"):
        return None
    if ":" in code:
        status, signal = map(int, code.split(":"))
    else:
        status, signal = int(code) >> 8, int(code) & 0x7F
    return 128 + signal if signal else status


def _is_passed_on(variable: str) -> bool:
    is_dropped = variable.startswith(_DROPPED_PREFIXES) or variable in _DROPPED_VARIABLES
    return variable.startswith(_KEPT_VARIABLES) or not is_dropped
