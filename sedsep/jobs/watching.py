"""The progress of an array of jobs, read from their logs, so that it works with any launcher."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sedsep.progress import progress

PROMPT = "$ "
"""A job logs each of its commands after this, as it starts it."""
SECONDS_BETWEEN_READS = 2
_PROGRESS_LINE = re.compile(r".+: \d+/\d+ \[.*\]")


class JobLog:
    """Follows a log as it grows."""

    def __init__(self, path: Path) -> None:
        self.path, self._position, self._begun = path, 0, 0
        self._earlier = self._changed_at()
        """An earlier run may have left a log here, which says nothing of this one."""
        self.finished_commands = 0
        self.activity = ""
        """The last progress line of the running command."""

    def _changed_at(self) -> int | None:
        with suppress(OSError):
            return self.path.stat().st_mtime_ns
        return None

    def read_new_lines(self) -> None:
        if self._changed_at() == self._earlier:
            return
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(self._position)
            for line in file:
                if line.endswith(b"\n"):
                    self._position += len(line)
                    self._take(line.decode(errors="replace").rstrip())

    def _take(self, line: str) -> None:
        if line.startswith("# Started at"):
            self._begun = self.finished_commands = 0  # A job that is requeued begins again.
        elif line.startswith((PROMPT, "# Accounting")):
            self.finished_commands, self.activity = self._begun, ""
            self._begun += 1
        elif _PROGRESS_LINE.fullmatch(line):
            self.activity = line


@contextmanager
def watching(logs: Sequence[Path], commands: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call often while the jobs run. It shows how many of their `commands`
    are done, and how far the job that lags most has come with its present one."""
    jobs, read_at = [*map(JobLog, logs)], time.monotonic()
    # Commands differ too much in length for an estimate of the time that is left.
    layout = "{desc}: {n_fmt} of {total_fmt} commands done after {elapsed}{postfix}"
    with progress(None, "Jobs", total=commands, bar_format=layout, miniters=0, leave=False) as bar:

        def show() -> None:
            nonlocal read_at
            if time.monotonic() - read_at < SECONDS_BETWEEN_READS:
                return
            for job in jobs:
                job.read_new_lines()
            lagging = min(jobs, key=lambda job: (not job.activity, job.finished_commands))
            bar.set_postfix_str(lagging.activity, refresh=False)
            bar.update(sum(job.finished_commands for job in jobs) - bar.n)
            read_at = time.monotonic()

        yield show
