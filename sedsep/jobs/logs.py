"""Job logs, with the header and footer that Kaldi's tools expect."""

import os
import re
import signal
import socket
import time
from pathlib import Path

TAIL_LINES = 20
TAIL_BYTES = 8192


def write_header(log: Path, script: str) -> None:
    _append(log, script, f"Running on {socket.gethostname()}", f"Started at {time.ctime()}", "")


def write_footer(log: Path, status: int, seconds: float, threads: int) -> None:
    if not _last_bytes(log).endswith(b"\n"):
        with log.open("ab") as file:
            file.write(b"\n")
    _append(
        log,
        f"Accounting: time={seconds:.0f} threads={threads}",
        f"Ended (code {status}) at {time.ctime()}, elapsed time {seconds:.0f} seconds",
    )


def write_requeued(log: Path) -> None:
    _append(log, f"Requeued at {time.ctime()}")


def final_status(log: Path) -> int | None:
    """The exit status of the job's last run, or None if the log does not show that run's end."""
    # "Finished at" is the footer of Kaldi's queue.pl and slurm.pl.
    markers = rb"# (?:Started at|Requeued at|(?:Ended \(code|Finished at .* with status) (\d+))"
    statuses = re.findall(markers, _last_bytes(log))
    return int(statuses[-1]) if statuses and statuses[-1] else None


def failure_report(log: Path, cause: str) -> str:
    """The message for a failed job: its `cause`, such as "ran out of time", and its log's end."""
    lines = _last_bytes(log).decode(errors="replace").splitlines()[-TAIL_LINES:]
    if not lines:
        return f"a job {cause}. Its log, {log}, is missing or empty."
    return "\n  ".join([f"a job {cause}. Its log, {log}, ends:", *lines])


def describe_status(status: int) -> str:
    if status - 128 in set(signal.Signals):
        return f"was killed by {signal.Signals(status - 128).name} (status {status})"
    return f"failed with status {status}"


def shell_status(returncode: int) -> int:
    """A subprocess's return code as a shell gives it: 128 + N for signal N."""
    return 128 - returncode if returncode < 0 else returncode


def _append(log: Path, *comments: str) -> None:
    lines = (line for comment in comments for line in comment.split("\n"))
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as file:
        file.write(os.fsencode("".join(f"# {line}".rstrip() + "\n" for line in lines)))


def _last_bytes(log: Path) -> bytes:
    try:
        with log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
            return file.read()
    except OSError:
        return b""
