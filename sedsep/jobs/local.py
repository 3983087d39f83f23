"""The local launcher, utils/run.py."""

import os
import signal
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from sedsep.errors import UserError
from sedsep.jobs import logs, reaper
from sedsep.jobs.guard import Guard
from sedsep.jobs.launcher import Watch, run_launcher, shell_command
from sedsep.jobs.request import Request
from sedsep.jobs.resources import GpuPool, thread_limits, usable_cores, visible_gpus

POLL_SECONDS = 0.02
SAVE_SECONDS = 10  # between SIGTERM and SIGKILL, for a cancelled job to save its work


class Job:
    """A running job. None of its processes outlives `close`, or the launcher."""

    def __init__(self, script: str, log: Path, threads: int, gpus: list[str]) -> None:
        self.log, self.gpus, self._threads = log, gpus, threads
        self._started = time.monotonic()
        log.unlink(missing_ok=True)
        logs.write_header(log, script)
        mark = f"SEDSEP_JOB_{os.urandom(8).hex()}"
        env = os.environ | thread_limits(threads) | {mark: "1"}
        if gpus:
            env["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
        self._guard = Guard([sys.executable, "-I", "-S", reaper.__file__, f"{mark}=1"])
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                shell_command(script),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                process_group=self._guard.group,
            )

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def terminate(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._guard.group, signal.SIGTERM)

    def close(self) -> int:
        """Kill what is left of the job, finish its log and return its exit status."""
        self._guard.fire()
        self._process.kill()
        status = logs.shell_status(self._process.wait())
        logs.write_footer(self.log, status, time.monotonic() - self._started, self._threads)
        return status


def share(request: Request, cores: int, gpus: int) -> tuple[int, int]:
    """How many jobs run at a time, and with how many threads each."""
    at_once = min(len(request.indices), request.max_jobs_run or len(request.indices))
    if request.gpu:
        # A job's share of the cores is its share of the GPUs, whoever is using the others.
        # Where nvidia-smi shows none, there may be another maker's: jobs take turns at it.
        sharers = max(1, gpus // request.gpu)
        at_once = min(at_once, sharers)
    else:
        sharers = at_once
    threads = max(1, cores // sharers)
    if request.num_threads:
        threads = min(request.num_threads, cores)
    elif (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        threads = min(threads, int(limit) or threads)
    return min(at_once, cores // threads), threads


def launch(request: Request, watch: Watch) -> None:
    if request.num_nodes > 1:
        raise UserError("--num-nodes needs Slurm. Set cmd_backend=slurm.")
    if request.dry_run:
        for index in request.indices:
            print(f"{request.script_of(index)}  # log: {request.log_of(index)}")
        return
    gpus = visible_gpus() if request.gpu else []
    if 0 < len(gpus) < request.gpu:
        raise UserError(f"--gpu {request.gpu}: only {len(gpus)} can be used ({','.join(gpus)}).")
    at_once, threads = share(request, usable_cores(), len(gpus))
    pool = GpuPool(gpus)
    waiting = deque(request.indices)
    running: list[Job] = []
    try:
        while waiting or running:
            has_room = waiting and len(running) < at_once
            lent = pool.borrow(request.gpu if gpus else 0) if has_room else None
            watch.sleep(POLL_SECONDS if lent is None else 0)
            if lent is not None:
                index = waiting.popleft()
                running.append(Job(request.script_of(index), request.log_of(index), threads, lent))
            for job in [job for job in running if job.has_ended]:
                running.remove(job)
                if status := job.close():
                    raise UserError(logs.failure_report(job.log, logs.describe_status(status)))
                pool.give_back(job.gpus)
    finally:
        _cancel(running, watch)


def _cancel(jobs: list[Job], watch: Watch) -> None:
    for job in jobs:
        job.terminate()
    deadline = time.monotonic() + SAVE_SECONDS
    # Once the parent is gone a rerun may start at any moment, so there is no time to save.
    while not (all(job.has_ended for job in jobs) or watch.orphaned or time.monotonic() > deadline):
        time.sleep(POLL_SECONDS)
    for job in jobs:
        job.close()


def main() -> None:
    run_launcher("run.py", launch)


if __name__ == "__main__":
    main()
