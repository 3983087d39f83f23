"""What runs inside a Slurm job: `batch` once, and `task` on each node if there are several."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sedsep.jobs import REQUEUE_STATUS, logs
from sedsep.jobs.launcher import shell_command
from sedsep.jobs.request import Request
from sedsep.jobs.resources import thread_limits

PORTS = range(20000, 30000)  # below those that Linux gives to outgoing connections
# Slurm may signal every process of a task, and SIGUSR1 would kill a data loader's workers.
# So the time limit's warning is sent to the tasks as a signal that is ignored by default.
RELAYED_WARNING = signal.SIGURG
GPU_ALLOCATION_VARIABLES = ("SLURM_GPUS_ON_NODE", "SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES")


def run_batch(request: Request) -> int:
    index = int(os.environ.get("SLURM_ARRAY_TASK_ID", 1))
    threads = int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
    log, script = request.log_of(index), request.script_of(index)
    os.environ.update(thread_limits(threads))
    started = time.monotonic()
    logs.write_header(log, script)
    status = run_on_nodes(script, threads) if request.num_nodes > 1 else supervise(script)
    logs.write_footer(log, status, time.monotonic() - started, threads)
    return status


def supervise(script: str) -> int:
    """Run `script` to its end, passing on the time limit's warning and SIGTERM."""
    # Without control groups, a job sees all the GPUs of its node, which belong to other jobs.
    if not any(name in os.environ for name in GPU_ALLOCATION_VARIABLES):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    warnings: list[int] = []
    for number in (signal.SIGUSR1, RELAYED_WARNING):
        signal.signal(number, lambda number, _: warnings.append(number))
    process = subprocess.Popen(shell_command(script), stdin=subprocess.DEVNULL, stdout=sys.stderr)
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    warned: set[int] = set()
    while True:
        with suppress(subprocess.TimeoutExpired):
            return logs.shell_status(process.wait(timeout=0.2))
        if warnings:
            for pid in set(_warning_handlers(process.pid)) - warned:
                warned.add(pid)
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGUSR1)


def run_on_nodes(script: str, threads: int) -> int:
    """Run `script` on each node. Return the first failure's status, or else 75 if any task's is."""
    job = os.environ["SLURM_JOB_ID"]
    if task := os.environ.get("SLURM_ARRAY_TASK_ID"):
        job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{task}"
    relay = ["scancel", f"--signal={RELAYED_WARNING.value}", job]
    signal.signal(signal.SIGUSR1, lambda *_: subprocess.run(relay))
    signal.signal(signal.SIGTERM, lambda *_: None)  # the tasks get their own
    srun = ["srun", "--export=ALL", "--kill-on-bad-exit=1", f"--cpus-per-task={threads}"]
    # Slurm sends SIGTERM to this script's descendants, and srun would then kill the tasks at once.
    # Detached, srun does not get it, so the tasks have time to save.
    detached = ["sh", "-c", '{ "$@"; echo $?; } &', "sh"]
    reports = subprocess.check_output(
        [*detached, *srun, sys.executable, "-m", "sedsep.jobs.worker", "task", script],
        stdin=subprocess.DEVNULL,
        env=os.environ | {"MASTER_ADDR": _address(), "MASTER_PORT": str(_free_port())},
        start_new_session=True,
    )
    statuses = [int(status) for status in re.findall(rb"^\d+$", reports, re.MULTILINE)] or [1]
    return next((s for s in statuses if s not in (0, REQUEUE_STATUS)), max(statuses))


def run_task(script: str) -> int:
    """Run `script` on this node, and print its status.

    A request to requeue exits with 0, or srun would kill the tasks that are still saving.
    """
    os.environ["SEDSEP_NODES"] = os.environ["SLURM_NTASKS"]
    os.environ["SEDSEP_NODE_RANK"] = os.environ["SLURM_PROCID"]
    status = supervise(script)
    print(status)
    return 0 if status == REQUEUE_STATUS else status


def _warning_handlers(pid: int) -> Iterator[int]:
    """The topmost processes, from `pid` down, that handle SIGUSR1. Any other would die of it."""
    with suppress(OSError):
        caught = re.search(rb"SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_bytes())
        if not caught or int(caught[1], 16) >> (signal.SIGUSR1 - 1) & 1:
            yield pid
        else:
            for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                yield from _warning_handlers(int(child))


def _address() -> str:
    """This node's address as Slurm knows it. The batch script runs on the node of rank 0."""
    command = ["scontrol", "show", "node", os.environ["SLURMD_NODENAME"]]
    match = re.search(
        r"NodeAddr=(\S+)", subprocess.run(command, capture_output=True, text=True).stdout
    )
    return match[1] if match else socket.gethostname()


def _free_port() -> int:
    first = int(os.environ["SLURM_JOB_ID"])
    for number in range(first, first + len(PORTS)):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("", PORTS[number % len(PORTS)]))
            return probe.getsockname()[1]
    raise OSError(f"no port is free between {PORTS[0]} and {PORTS[-1]}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["batch", nodes, variable, log, script]:
            sys.exit(run_batch(Request(log, script, variable, num_nodes=int(nodes))))
        case ["task", script]:
            sys.exit(run_task(script))
