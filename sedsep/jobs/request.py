"""Kaldi's calling convention: `launcher [options] [JOB=1:N] log command...`."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sedsep.errors import UserError

DRY_RUN_VARIABLE = "SEDSEP_DRY_RUN"
MAX_JOBS = 100_000
USAGE = """\
[options] [JOB=1:N] LOG COMMAND...

Runs COMMAND through bash, once for each index, which replaces JOB in LOG and COMMAND.

  --gpu N            GPUs for each job, on each of its nodes
  --num-threads N    cores for each job, on each of its nodes
  --max-jobs-run N   run at most N jobs at a time
  --dry-run true     print what would be run, and run nothing
Slurm only:
  --config FILE      account, partition and the like (default: conf/slurm.yaml, if it exists)
  --mem SIZE         memory for each job, on each of its nodes: 500M, 8G
  --mem-estimate NG  memory to ask for unless you set it; doubled if the job runs out of it
  --time LIMIT       time limit: minutes, H:MM:SS or D-H:MM:SS
  --num-nodes N      run COMMAND once on each of N nodes"""


@dataclass(frozen=True)
class Request:
    """What a launcher was asked to run. `variable` stands for the index in `log` and `script`."""

    log: str
    script: str
    variable: str | None = None
    indices: range = range(1, 2)
    gpu: int = 0
    num_threads: int | None = None
    num_nodes: int = 1
    max_jobs_run: int | None = None
    mem: str | None = None
    mem_estimate: int = 0  # in gigabytes
    time: str | None = None
    config: Path | None = None
    dry_run: bool = False

    def log_of(self, index: int) -> Path:
        return Path(self._with_index(self.log, index))

    def script_of(self, index: int) -> str:
        return self._with_index(self.script, index)

    def _with_index(self, text: str, index: int) -> str:
        return text.replace(self.variable, str(index)) if self.variable else text


def parse_request(arguments: Sequence[str]) -> Request:
    words = list(arguments)
    values: dict[str, Any] = {}
    while len(words) > 1:
        if words[0].startswith("-"):
            values |= _parse_option(words.pop(0), words.pop(0))
        elif re.fullmatch(r"\w+=[^/.]*", words[0]):
            values |= _parse_range(words.pop(0))
        else:
            break
    if len(words) < 2:
        raise UserError("expected [options] [JOB=1:N] LOG COMMAND... See --help.")
    values["dry_run"] = is_dry_run(arguments[: -len(words)])
    # As in Kaldi, bash sees a word without spaces as it is, so that `\|` makes a pipe.
    script = " ".join(w if re.fullmatch(r"\S+", w) else shlex.quote(w) for w in words[1:])
    request = Request(log=words[0], script=script, **values)
    if len(request.indices) > 1 and str(request.variable) not in request.log:
        raise UserError(f"{request.log}: jobs cannot share a log. Put {request.variable} in it.")
    return request


def is_dry_run(options: Sequence[str]) -> bool:
    """Whether a launcher's options, or the environment, ask for a dry run."""
    answers = {DRY_RUN_VARIABLE: os.environ.get(DRY_RUN_VARIABLE) or "false"}
    for name, value in zip(options, [*options[1:], ""], strict=False):
        if name in ("--dry-run", "--dry_run"):
            answers["--dry-run"] = value
    for name, value in answers.items():
        if value not in ("true", "false"):
            raise UserError(f"{name} takes true or false, not '{value}'.")
    return "true" in answers.values()


def whole_number(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise ValueError(f"expected a whole number from {least} up, not '{text}'")
    return int(text)


_OPTIONS: dict[str, Callable[[str], Any]] = {
    "gpu": lambda text: whole_number(text, least=0),
    "num_threads": whole_number,
    "num_nodes": whole_number,
    "max_jobs_run": whole_number,
    "mem": str,
    "mem_estimate": lambda text: whole_number(text.removesuffix("G")),
    "time": str,
    "config": Path,
    "dry_run": str,
}


def _parse_option(option: str, value: str) -> dict[str, Any]:
    name = option.removeprefix("--").replace("-", "_")
    if name not in _OPTIONS:
        raise UserError(f"unknown option {option}. Options are written --name value; see --help.")
    try:
        return {name: _OPTIONS[name](value)}
    except ValueError as error:
        raise UserError(f"{option}: {error}.") from None


def _parse_range(word: str) -> dict[str, Any]:
    if match := re.fullmatch(r"(\w+)=(\d+)(?::(\d+))?", word):
        first, last = int(match[2]), int(match[3] or match[2])
        if 1 <= first <= last <= MAX_JOBS:
            return {"variable": match[1], "indices": range(first, last + 1)}
    raise UserError(f"{word}: expected a range such as JOB=1:8, between 1 and {MAX_JOBS}.")
