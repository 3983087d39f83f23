"""The Slurm launcher, utils/slurm.py."""

import os
import re
import shlex
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sedsep.errors import UserError
from sedsep.jobs import REQUEUE_STATUS, logs
from sedsep.jobs.guard import Guard
from sedsep.jobs.launcher import Watch, run_launcher
from sedsep.jobs.request import Request
from sedsep.jobs.sbatch import Site, batch_script, read_site, sbatch_command
from sedsep.jobs.squeue import Entry, Queue

LONGEST_POLL_SECONDS = 10
LAST_LINES_SECONDS = 3  # for the disk to show the end of a failed job's log
MISHAPS = {
    "BOOT_FAIL": "lost its node",
    "CANCELLED": "was cancelled",
    "DEADLINE": "missed its deadline",
    "NODE_FAIL": "lost its node",
    "OUT_OF_MEMORY": "ran out of memory: raise --mem in cmd.sh",
    "TIMEOUT": "ran out of time: raise `time` in conf/slurm.yaml",
}
ENDED = {"COMPLETED", "FAILED", "PREEMPTED", *MISHAPS}
USUAL_REASONS = {"None", "Priority", "Resources", "BeginTime", "JobArrayTaskLimit"}


@dataclass
class Job:
    index: int
    log: Path
    id: str = ""
    requeues: int = 0
    ended_at: float | None = None

    def verdict(self, entry: Entry | None, site: Site) -> Literal["wait", "done", "requeue"]:
        """What to do about the job, given what squeue shows of it. Raises if it has failed."""
        if entry and entry.state not in ENDED:
            self.ended_at = None
            return "wait"
        self.ended_at = self.ended_at or time.monotonic()
        waited = time.monotonic() - self.ended_at
        logged = logs.final_status(self.log)
        state = entry.state if entry else None
        if state in ("COMPLETED", None):
            # Until the log's end shows here, the job's output may not either. And a job that
            # squeue has left out may be back at the next look.
            if logged != 0 and waited < site.disk_wait_seconds:
                return "wait"
            if state or logged == 0:
                return "done"
        elif logged is None and state != "CANCELLED" and waited < LAST_LINES_SECONDS:
            return "wait"

        status = entry.status if entry and state == "FAILED" else logged
        # A job saves at scancel's SIGTERM too, but whoever cancelled it wants it to stay so.
        if state == "PREEMPTED" or (status == REQUEUE_STATUS and state != "CANCELLED"):
            if self.requeues < site.max_requeues:
                return "requeue"
            cause = f"was requeued {self.requeues} times, which is `max_requeues`"
        elif state in MISHAPS:
            cause = MISHAPS[state]
        else:
            cause = logs.describe_status(status) if status else "vanished from the queue"
        raise UserError(logs.failure_report(self.log, f"({self.id}) {cause}"))


class Submission:
    """The jobs of one request, from sbatch to their end."""

    def __init__(self, request: Request, site: Site, name: str) -> None:
        self._request, self._site, self._name = request, site, name
        self._jobs = {index: Job(index, request.log_of(index)) for index in request.indices}
        self._queue = Queue(name)
        self._said: set[str] = set()

    def run(self, watch: Watch) -> None:
        for job in self._jobs.values():
            job.log.parent.mkdir(parents=True, exist_ok=True)
            job.log.unlink(missing_ok=True)
        guard = Guard(self._queue.cancel_command, self._queue.env)
        try:
            job_id = self._submit(self._request.indices)
            self._say(f"submitted job {job_id}; log: {self._request.log}")
            started = time.monotonic()
            while self._jobs:
                watch.sleep(min(0.2 + (time.monotonic() - started) / 20, LONGEST_POLL_SECONDS))
                self._poll()
        except BaseException:
            if guard.fire():
                retry = shlex.join(self._queue.cancel_command)
                print(f"slurm.py: jobs may be left in the queue. Run: {retry}", file=sys.stderr)
            raise
        guard.dismiss()

    def _submit(self, indices: range) -> str:
        sbatch = sbatch_command(self._request, self._site, self._name, indices)
        job_id = self._queue.submit(sbatch, batch_script(self._request))
        for index in indices:
            self._jobs[index].id = f"{job_id}_{index}" if self._request.variable else job_id
        return job_id

    def _poll(self) -> None:
        entries = self._queue.entries()
        if entries is None:
            self._say("squeue does not answer; still waiting.")
            return
        for job in list(self._jobs.values()):
            entry = entries.get(job.id)
            if entry and entry.state == "PENDING" and entry.reason not in USUAL_REASONS:
                self._say(f"job {job.id.partition('_')[0]} is waiting: {entry.reason}")
            match job.verdict(entry, self._site):
                case "done":
                    del self._jobs[job.index]
                case "requeue":
                    self._requeue(job)

    def _requeue(self, job: Job) -> None:
        # A new job, since `scontrol requeue` holds one back for two minutes, and sites forbid it.
        logs.write_requeued(job.log)
        job.requeues, job.ended_at = job.requeues + 1, None
        self._submit(range(job.index, job.index + 1))
        self._say(f"requeued as job {job.id}; log: {job.log}")

    def _say(self, news: str) -> None:
        if news not in self._said:
            self._said.add(news)
            print(f"slurm.py: {news}", flush=True)


def launch(request: Request, watch: Watch) -> None:
    site = read_site(request)
    title = "_".join(re.findall(r"\w+", Path(request.log).stem, re.ASCII))
    name = f"{title}-{os.urandom(4).hex()}"
    sbatch = sbatch_command(request, site, name, request.indices)
    if request.dry_run:
        print(f"{shlex.join(sbatch)} <<'EOF'\n{batch_script(request)}EOF")
    else:
        Submission(request, site, name).run(watch)


def main() -> None:
    run_launcher("slurm.py", launch)


if __name__ == "__main__":
    main()
