"""Getting unfinished work done: as an array of jobs, through a launcher."""

import importlib
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from sedsep.errors import UserError
from sedsep.files import digest, read_json, remove_partials, write_json
from sedsep.jobs.submit import submit
from sedsep.work.base import Work

logger = logging.getLogger(__name__)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`. The lock dies with its process."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        logger.info("Waiting for the run that holds %s", lock.lock_file)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claimed(works: Iterable[Work]) -> Iterator[list[Work]]:
    """Those of `works` that are still to do, kept from other runs until the block ends."""
    distinct = {work.key: work for work in works}
    pending = [work for work in distinct.values() if not work.is_done]
    for needed in sorted((i for work in pending for i in work.inputs()), key=lambda i: i.stage):
        needed.require()
    with ExitStack() as locks:
        # In one order for all runs, or two could wait for each other.
        for work in sorted(pending, key=lambda work: work.key):
            locks.enter_context(locked(work.folder))
            remove_partials(work.folder)
        pending = [work for work in pending if not work.is_done]
        if distinct and not pending:
            logger.info("Already done: %s", ", ".join(work.name for work in distinct.values()))
        yield pending


def complete(works: Iterable[Work], cmd: str, logs: Path, jobs: int, gpus: int = 0) -> None:
    """Do what is not done yet, in one array: starting a process costs more than many a shard."""
    with claimed(works) as pending:
        if pending:
            jobs = jobs if any(work.sharded for work in pending) else min(jobs, len(pending))
            logger.info("In %d jobs: %s", jobs, ", ".join(work.name for work in pending))
            # One thread each, so that no result depends on how many jobs there are.
            submit_array(pending, cmd, logs, jobs, gpus=gpus, threads=1)
            for work in pending:
                work.mark_done()


def submit_array(
    works: Sequence[Work],
    cmd: str,
    logs: Path,
    jobs: int,
    *,
    gpus: int,
    threads: int | None,
    nodes: int = 1,
) -> None:
    path = write_jobs(works, logs, jobs)
    command = [sys.executable, "-m", "sedsep", "job", str(path), "JOB"]
    log = path.with_suffix(".JOB.log")
    submit(cmd, log, command, jobs=jobs, gpus=gpus, nodes=nodes, threads=threads)


def write_jobs(works: Sequence[Work], logs: Path, jobs: int) -> Path:
    entries = [
        [
            type(work).__module__.rpartition(".")[2],
            type(work).__name__,
            work.model_dump(mode="json"),
        ]
        for work in works
    ]
    path = logs / f"{type(works[0]).__name__.lower()}_{digest([jobs, entries])}.json"
    write_json(path, {"jobs": jobs, "works": entries})
    return path


def read_jobs(path: Path) -> tuple[list[Work], int]:
    listed = read_json(path)
    works = [
        getattr(importlib.import_module(f"sedsep.work.{module}"), kind)(**fields)
        for module, kind, fields in listed["works"]
    ]
    return works, listed["jobs"]


def run_share(works: Sequence[Work], job: int, jobs: int) -> None:
    if not 1 <= job <= jobs:
        raise UserError(f"this array has the jobs 1 to {jobs}, and no job {job}.")
    for index, work in enumerate(works):
        if work.sharded:
            work.run(job, jobs)
        elif index % jobs == job - 1:
            work.run(1, 1)
