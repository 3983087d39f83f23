"""Ends of a Slurm job that take a real cluster minutes, a broken node or a slow disk."""

import time
from pathlib import Path

import pytest

from sedsep.errors import UserError
from sedsep.jobs import logs
from sedsep.jobs.sbatch import Site
from sedsep.jobs.slurm import Job
from sedsep.jobs.squeue import Entry


def verdict(state, logged, seconds_ago, requeues=0):
    log = Path("x.log")
    logs.write_header(log, "train")
    if logged is not None:
        logs.write_footer(log, logged, seconds=1, threads=1)
        log.write_text(log.read_text() + "The site's epilog says goodbye.\n")
    job = Job(1, log, "7", requeues, ended_at=time.monotonic() - seconds_ago)
    return job.verdict(state and Entry(state, logged or 0, "None"), Site())


@pytest.mark.parametrize(
    ("state", "logged", "seconds_ago", "expected"),
    [
        ("COMPLETED", 0, 0, "done"),
        ("COMPLETED", None, 10, "wait"),
        ("COMPLETED", None, 70, "done"),
        (None, 0, 0, "done"),
        (None, None, 10, "wait"),
        (None, 75, 10, "wait"),
        (None, 75, 70, "requeue"),
        ("SUSPENDED", None, 70, "wait"),
        ("TIMEOUT", 75, 0, "requeue"),
        ("PREEMPTED", 143, 0, "requeue"),
    ],
)
def test_a_healthy_job_does_not_fail(state, logged, seconds_ago, expected):
    assert verdict(state, logged, seconds_ago) == expected


@pytest.mark.parametrize(
    ("state", "logged", "seconds_ago", "cause"),
    [
        ("TIMEOUT", 143, 0, "ran out of time"),
        ("OUT_OF_MEMORY", 137, 0, "raise --mem"),
        ("NODE_FAIL", None, 5, "lost its node"),
        (None, None, 70, "vanished"),
        (None, 2, 70, "status 2"),
    ],
)
def test_a_failure_gives_its_cause_and_log(state, logged, seconds_ago, cause):
    with pytest.raises(UserError, match=rf"{cause}.* x\.log, ends:\n  # train"):
        verdict(state, logged, seconds_ago)


def test_requeueing_has_an_end():
    with pytest.raises(UserError, match="max_requeues"):
        verdict("FAILED", 75, 0, requeues=100)


def test_an_earlier_runs_footer_does_not_count():
    logs.write_header(Path("x.log"), "train")
    logs.write_footer(Path("x.log"), 75, seconds=1, threads=1)
    logs.write_requeued(Path("x.log"))
    assert logs.final_status(Path("x.log")) is None
