"""The Slurm launcher, utils/slurm.py: submits a request's jobs and follows them to their end."""

import os
import re
import shlex
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from sedsep.errors import UserError
from sedsep.jobs import REQUEUE_STATUS, logs
from sedsep.jobs.guard import CleanupGuard
from sedsep.jobs.launcher import StopSignals, run_launcher
from sedsep.jobs.request import Request
from sedsep.jobs.sbatch import Site, batch_script, read_site, sbatch_command, user_sets_memory
from sedsep.jobs.squeue import Entry, Queue, SubmissionRefused

FIRST_POLL_SECONDS = 0.1
LONGEST_POLL_SECONDS = 10
LOG_WAIT_SECONDS = 3  # for the shared disk to show the end of a failed job's log
MAX_MEMORY_DOUBLINGS = 3
FAILURES = {
    "BOOT_FAIL": "lost its node",
    "CANCELLED": "was cancelled",
    "DEADLINE": "missed its deadline",
    "NODE_FAIL": "lost its node",
    "OUT_OF_MEMORY": "ran out of memory: set or raise --mem in cmd.sh",
    "TIMEOUT": "ran out of time: raise `time` in conf/slurm.yaml",
}
# In any other state, also one that a later Slurm adds, a job may still run.
FINAL_STATES = {"COMPLETED", "FAILED", "PREEMPTED", *FAILURES}
WAITING_STATES = {"PENDING", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"}
USUAL_REASONS = {"", "None", "Priority", "Resources", "BeginTime", "JobArrayTaskLimit", "Cleaning"}

Verdict = Literal["wait", "done", "requeue"]


@dataclass
class Job:
    index: int
    log: Path
    id: str = ""
    requeues: int = 0
    ended_at: float | None = None
    memory_doublings: int = 0

    def verdict(self, entry: Entry | None, site: Site) -> Verdict:
        """What to do next, given squeue's entry or the lack of one. Raises if the job failed."""
        if entry and entry.state not in FINAL_STATES:
            self.ended_at = None
            return "wait"
        self.ended_at = self.ended_at or time.monotonic()
        waited = time.monotonic() - self.ended_at
        logged = logs.final_status(self.log)
        log_wait = min(LOG_WAIT_SECONDS, site.disk_wait_seconds)
        state = entry.state if entry else None
        if state in ("COMPLETED", None):
            # While the shared disk does not show the end of the log, it may not show the job's
            # output either. And a job that squeue left out once may be listed again.
            if logged != 0 and waited < site.disk_wait_seconds:
                return "wait"
            if state or logged == 0:
                return "done"
        elif logged is None and state != "CANCELLED" and waited < log_wait:
            return "wait"

        status = (entry.status or logged) if entry and state == "FAILED" else logged
        # A job that scancel stops saves and exits with this status too, but must stay cancelled.
        if state == "PREEMPTED" or (status == REQUEUE_STATUS and state != "CANCELLED"):
            if self.requeues < site.max_requeues:
                return "requeue"
            cause = f"was requeued {self.requeues} times, which is `max_requeues`"
        elif state in FAILURES:
            cause = FAILURES[state]
        elif status:
            cause = logs.describe_status(status)
        else:
            cause = "failed" if state else "vanished from the queue"
        raise UserError(logs.failure_report(self.log, f"({self.id}) {cause}"))

    def verdict_from_log(self, site: Site) -> Verdict:
        """The verdict while squeue is of no help. Only the job's own success or error ends it."""
        logged = logs.final_status(self.log)
        # After a signal or a request to requeue, Slurm itself may be about to start the job again.
        if logged is None or logged == REQUEUE_STATUS or logged > 128:
            self.ended_at = None
            return "wait"
        return self.verdict(None, site)


class Submission:
    """The jobs of one request, from sbatch to their end."""

    def __init__(self, request: Request, site: Site, name: str) -> None:
        self._request, self._site, self._name = request, site, name
        self._jobs = {index: Job(index, request.log_of(index)) for index in request.indices}
        self._queue = Queue(name)
        self._estimates_memory = bool(request.mem_estimate) and not user_sets_memory(request, site)
        self._printed: set[str] = set()

    def run(self, stop: StopSignals) -> None:
        for job in self._jobs.values():
            job.log.parent.mkdir(parents=True, exist_ok=True)
            job.log.unlink(missing_ok=True)
        guard = CleanupGuard(self._queue.cancel_command, self._queue.env)
        try:
            job_id = self._submit(self._request)
            if guard.command != self._queue.cancel_command:  # The job went to another cluster.
                guard.dismiss()
                guard = CleanupGuard(self._queue.cancel_command, self._queue.env)
            self._print_once(f"submitted job {job_id}; log: {self._request.log}")
            started = time.monotonic()
            while self._jobs:
                age = time.monotonic() - started
                stop.sleep(min(FIRST_POLL_SECONDS + age / 20, LONGEST_POLL_SECONDS))
                self._poll()
        except BaseException:
            if guard.run_now():
                retry = shlex.join(self._queue.cancel_command)
                print(f"slurm.py: jobs may be left in the queue. Run: {retry}", file=sys.stderr)
            raise
        guard.dismiss()

    def _submit(self, request: Request) -> str:
        sbatch = sbatch_command(request, self._site, self._name, request.indices)
        try:
            job_id = self._queue.submit(sbatch, batch_script(request))
        except SubmissionRefused as refusal:
            if not self._estimates_memory or "Memory specification" not in str(refusal):
                raise
            # The estimate has a margin, and some clusters do not declare their nodes' memory.
            self._print_once(f"no node has {request.mem_estimate}G; asking for all of a node's.")
            self._estimates_memory, self._request = False, replace(self._request, mem="0")
            return self._submit(replace(request, mem="0"))
        for index in request.indices:
            self._jobs[index].id = f"{job_id}_{index}" if request.variable else job_id
        return job_id

    def _poll(self) -> None:
        entries, problem = self._queue.listing()
        for job in list(self._jobs.values()):
            entry = entries.get(job.id)
            if entry and entry.state in WAITING_STATES and entry.reason not in USUAL_REASONS:
                self._print_once(f"job {job.id.partition('_')[0]} is waiting: {entry.reason}")
            if problem and not entry:
                self._print_once(f"{problem}; still waiting.")
                verdict = job.verdict_from_log(self._site)
            elif entry and entry.state == "OUT_OF_MEMORY" and self._may_ask_for_more(job):
                self._print_once(f"job {job.id} ran out of memory; asking for twice as much.")
                job.memory_doublings += 1
                verdict = "requeue"
            else:
                verdict = job.verdict(entry, self._site)
            if verdict == "done":
                del self._jobs[job.index]
            elif verdict == "requeue":
                self._requeue(job)

    def _may_ask_for_more(self, job: Job) -> bool:
        return self._estimates_memory and job.memory_doublings < MAX_MEMORY_DOUBLINGS

    def _requeue(self, job: Job) -> None:
        # As a new job, because `scontrol requeue` delays it by two minutes, and sites forbid it.
        logs.write_requeued(job.log)
        job.requeues, job.ended_at = job.requeues + 1, None
        memory = self._request.mem_estimate * 2**job.memory_doublings
        indices = range(job.index, job.index + 1)
        self._submit(replace(self._request, indices=indices, mem_estimate=memory))
        self._print_once(f"requeued as job {job.id}; log: {job.log}")

    def _print_once(self, message: str) -> None:
        if message not in self._printed:
            self._printed.add(message)
            print(f"slurm.py: {message}", flush=True)


def launch(request: Request, stop: StopSignals) -> None:
    site = read_site(request)
    title = "_".join(re.findall(r"\w+", Path(request.log).stem, re.ASCII))
    name = f"{title}-{os.urandom(4).hex()}"
    sbatch = sbatch_command(request, site, name, request.indices)
    if request.dry_run:
        print(f"{shlex.join(sbatch)} <<'EOF'\n{batch_script(request)}EOF")
    else:
        Submission(request, site, name).run(stop)


def main() -> None:
    run_launcher("slurm.py", launch)


if __name__ == "__main__":
    main()
