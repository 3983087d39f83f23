"""The local launcher, utils/run.py: runs a request's jobs on this machine's cores and GPUs."""

import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from sedsep.errors import UserError
from sedsep.jobs import logs, reaper
from sedsep.jobs.forking import Fork
from sedsep.jobs.guard import CleanupGuard
from sedsep.jobs.launcher import StopSignals, run_launcher, shell_command
from sedsep.jobs.request import Request
from sedsep.jobs.resources import GpuPool, thread_limits, usable_cores, visible_gpus

POLL_SECONDS = 0.02
SAVE_SECONDS = 10  # between SIGTERM and SIGKILL, for a cancelled job to save its work


class Job:
    """A running job. All its processes are killed at `close`, or when the launcher dies.

    `forked` is the request's script as words, if it is to run in a fork of this process.
    """

    def __init__(
        self, request: Request, index: int, threads: int, gpus: list[str], forked: Sequence[str]
    ) -> None:
        log, script = request.log_of(index), request.script_of(index)
        self.log, self.gpus, self._threads = log, gpus, threads
        self._started = time.monotonic()
        log.unlink(missing_ok=True)
        logs.write_header(log, script)
        marker = f"SEDSEP_JOB_{os.urandom(8).hex()}"
        env = os.environ | thread_limits(threads) | {marker: "1"}
        if gpus:
            env["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
        self._guard = CleanupGuard([sys.executable, "-I", "-S", reaper.__file__, f"{marker}=1"])
        self._process: Fork | subprocess.Popen
        if forked:
            words = [str(index) if word == "JOB" else word for word in forked]
            self._process = Fork(words, log, env, self._guard.group)
            return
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
        self._guard.run_now()
        self._process.kill()
        status = logs.shell_status(self._process.wait())
        logs.write_footer(self.log, status, time.monotonic() - self._started, self._threads)
        return status


def share(request: Request, cores: int, gpus: int) -> tuple[int, int]:
    """How many jobs run at a time, and with how many threads each."""
    at_once = min(len(request.indices), request.max_jobs_run or len(request.indices))
    if request.gpu:
        # A job that has half of the GPUs gets half of the cores, even if it runs alone.
        # If nvidia-smi shows no GPU, there may be one of another maker, so jobs run one at a time.
        core_shares = max(1, gpus // request.gpu)
        at_once = min(at_once, core_shares)
    else:
        core_shares = at_once
    threads = max(1, cores // core_shares)
    if request.num_threads:
        threads = min(request.num_threads, cores)
    elif (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        threads = min(threads, int(limit) or threads)
    return min(at_once, cores // threads), threads


def launch(request: Request, stop: StopSignals) -> None:
    if request.num_nodes > 1:
        raise UserError("--num-nodes needs Slurm. Set cmd_backend=slurm.")
    if request.dry_run:
        for index in request.indices:
            print(f"{request.script_of(index)}  # log: {request.log_of(index)}")
        return
    run_jobs(request, stop.sleep, lambda: stop.has_lost_parent)


def run_jobs(
    request: Request,
    sleep: Callable[[float], None],
    is_orphaned: Callable[[], bool] = lambda: False,
    forked: Sequence[str] = (),
) -> None:
    """Run all the jobs, and cancel them if one fails or `sleep` raises an exception."""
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
            job_gpus = pool.acquire(request.gpu if gpus else 0) if has_room else None
            sleep(POLL_SECONDS if job_gpus is None else 0)
            if job_gpus is not None:
                running.append(Job(request, waiting.popleft(), threads, job_gpus, forked))
            for job in [job for job in running if job.has_ended]:
                running.remove(job)
                if status := job.close():
                    raise UserError(logs.failure_report(job.log, logs.describe_status(status)))
                pool.release(job.gpus)
    finally:
        _cancel(running, is_orphaned)


def _cancel(jobs: list[Job], is_orphaned: Callable[[], bool]) -> None:
    for job in jobs:
        job.terminate()
    deadline = time.monotonic() + SAVE_SECONDS
    # Once the parent is gone a rerun may start at any moment, so there is no time to save.
    while not all(job.has_ended for job in jobs):
        if is_orphaned() or time.monotonic() > deadline:
            break
        time.sleep(POLL_SECONDS)
    for job in jobs:
        job.close()


def main() -> None:
    run_launcher("run.py", launch)


if __name__ == "__main__":
    main()
