"""Running a command through the user's launcher: run.py, slurm.py or one of Kaldi's."""

import math
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from sedsep.errors import UserError
from sedsep.jobs import local, logs
from sedsep.jobs.forking import can_fork
from sedsep.jobs.guard import CleanupGuard
from sedsep.jobs.request import is_dry_run, parse_request

BUILT_IN_LAUNCHERS = {"run.py": "sedsep.jobs.local", "slurm.py": "sedsep.jobs.slurm"}
_SPECIAL = re.compile(r"[^\w./:,+@%=-]")  # characters that a shell might interpret


class DryRun(Exception):
    """The jobs were printed and not run, so nothing that needs their output can go on."""


def is_local(cmd: str) -> bool:
    """Whether `cmd` runs jobs on this machine. In a dry run it runs them nowhere."""
    launcher, *options = _split(cmd)
    return Path(launcher).name in ("run.py", "run.pl") and not is_dry_run(options)


def submit(
    cmd: str,
    log: Path,
    command: Sequence[str],
    *,
    jobs: int | None = None,
    gpus: int = 0,
    nodes: int = 1,
    threads: int | None = None,
    memory_gb: float | None = None,
    may_fork: bool = False,
    while_waiting: Callable[[], None] = lambda: None,
) -> None:
    """Run `command` through the launcher `cmd` (empty: the local one), and wait for it.

    With `jobs` it runs that many times, and the index, from 1, replaces JOB in the name of `log`
    and each word of `command` that is just JOB. All other words arrive unchanged.
    `gpus`, `threads` and `memory_gb` are for each job on each of its `nodes`. The memory is an
    estimate, which slurm.py asks for unless the user has set an amount.
    With `may_fork`, `command` is `python -m MODULE ...`, and local jobs may be forks of this
    process. `while_waiting` is called every second or more often.

    Raises UserError if a job fails, KeyboardInterrupt at Ctrl-C (in any thread), and DryRun.
    """
    launcher, *options = _split(cmd)
    name = Path(launcher).name
    is_built_in, dry_run = name in BUILT_IN_LAUNCHERS, is_dry_run(options)
    if nodes > 1 and name != "slurm.py":
        raise UserError(f"{name} cannot run a job on {nodes} nodes. Set cmd_backend=slurm.")
    wanted = {"--gpu": gpus, "--num-threads": threads, "--num-nodes": nodes if nodes > 1 else 0}
    options += [word for option, count in wanted.items() if count for word in (option, str(count))]
    if memory_gb and name == "slurm.py":
        options += ["--mem-estimate", f"{math.ceil(memory_gb)}G"]
    folder = log.parent.absolute() if is_built_in else _unquoted_folder(log, name)
    program = [launcher]
    if launcher in BUILT_IN_LAUNCHERS:
        program = [sys.executable, "-m", BUILT_IN_LAUNCHERS[launcher]]
    options += _job_words(folder, log.name, command, jobs)
    arguments = [*program, *options]

    def sleep(seconds: float) -> None:
        while_waiting()
        time.sleep(seconds)

    request = parse_request(options) if may_fork and launcher == "run.py" else None
    if request and not dry_run and can_fork(request.num_threads, request.gpu):
        local.run_jobs(request, sleep, forked=command)
    elif dry_run and not is_built_in:
        print(shlex.join(arguments))
    elif error := _run(arguments, dry_run, while_waiting):
        raise UserError(error if is_built_in else error + _failed_log(log, jobs))
    if dry_run:
        raise DryRun


def _split(cmd: str) -> list[str]:
    try:
        return shlex.split(cmd) or ["run.py"]
    except ValueError as error:
        raise UserError(f"launcher `{cmd}`: {error}. Check cmd.sh and --cmd.") from None


def _job_words(folder: Path, log_name: str, command: Sequence[str], jobs: int | None) -> list[str]:
    """The `[JOB=1:N] log command...` part of a launcher's arguments."""
    words = [_escaped(word) for word in command]
    if jobs is None:
        return [f"{folder}/{log_name}", *words]
    # Launchers replace the variable wherever it occurs, so it needs a name that nothing contains.
    literal = " ".join([str(folder), *(word for word in words if word != "JOB")])
    variable = "JOB"
    while variable in literal:
        variable += "X"
    log = f"{folder}/{log_name.replace('JOB', variable)}"
    return [f"{variable}=1:{jobs}", log, *(variable if word == "JOB" else word for word in words)]


def _escaped(word: str) -> str:
    """Quote a word for bash without using spaces. Kaldi's launchers requote words with spaces."""
    if word and not _SPECIAL.search(word):
        return word
    escaped = _SPECIAL.sub(
        lambda match: "".join(f"\\x{b:02x}" for b in os.fsencode(match[0])), word
    )
    return f"$'{escaped}'"


def _unquoted_folder(log: Path, launcher: str) -> Path:
    """The log's folder in a form that needs no quotes, because Kaldi's launchers add none."""
    for folder in (log.parent.absolute(), Path(os.path.relpath(log.parent.resolve()))):
        if not _SPECIAL.search(str(folder / log.name)):
            return folder
    raise UserError(
        f"{log}: {launcher} cannot write to a path with spaces or shell characters. "
        "Use another work directory, or run.py or slurm.py."
    )


def _run(arguments: list[str], dry_run: bool, while_waiting: Callable[[], None]) -> str | None:
    """Run a launcher to its end, and return its error message if it failed."""
    try:
        # It stays in our process group, so Ctrl-C reaches it.
        process = subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=None if dry_run else 2,
            stderr=subprocess.PIPE,
            errors="replace",
        )
    except OSError as error:
        cause = f"launcher {arguments[0]}: {error.strerror}"
        raise UserError(f"{cause}. Check cmd.sh, --cmd and PATH.") from None
    guard = CleanupGuard(["sh", "-c", f"kill {process.pid}"])
    try:
        errors = None
        while errors is None:
            while_waiting()
            with suppress(subprocess.TimeoutExpired):
                errors = process.communicate(timeout=1)[1]
    except BaseException:
        process.terminate()
        process.wait()
        raise
    finally:
        guard.dismiss()
    status = logs.shell_status(process.returncode)
    if status == 128 + signal.SIGINT:
        raise KeyboardInterrupt
    if status:
        return errors.strip() or f"the launcher {logs.describe_status(status)}."
    sys.stderr.write(errors)
    return None


def _failed_log(log: Path, jobs: int | None) -> str:
    """The end of the first log that shows a failure, which Kaldi's launchers do not print."""
    names = [log.name.replace("JOB", str(i + 1)) for i in range(jobs)] if jobs else [log.name]
    for path in map(log.with_name, names):
        if status := logs.final_status(path):
            return "\n" + logs.failure_report(path, logs.describe_status(status))
    return ""
