"""Running `python -m MODULE ...` in a fork of this process, which has done its imports already.

A new Python takes seconds to import PyTorch, and that is longer than many a job's work.
"""

import logging
import multiprocessing
import os
import runpy
import signal
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from sedsep.jobs.guard import CleanupGuard


def can_fork(threads: int | None, gpus: int) -> bool:
    """Neither OpenMP's threads nor CUDA work in a fork, and macOS's libraries may crash in one."""
    return sys.platform == "linux" and threads == 1 and not gpus


class Fork:
    """Runs `command` on one thread, in the process group `group`. It is used like a `Popen`."""

    def __init__(
        self, command: Sequence[str], log: Path, env: Mapping[str, str], group: int
    ) -> None:
        context = multiprocessing.get_context("fork")
        self._process = context.Process(target=_run, args=(command, log, env, group))
        # Python warns of the idle threads of the numerical libraries, which the fork does not use.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._process.start()

    def poll(self) -> int | None:
        return self._process.exitcode

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> int:
        self._process.join()
        return self._process.exitcode or 0


def _run(command: Sequence[str], log: Path, env: Mapping[str, str], group: int) -> None:
    from threadpoolctl import threadpool_limits

    # In this order, so that a guard cannot clean up before this process is in its group.
    os.setpgid(0, group)
    CleanupGuard.release_in_fork()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stdout = sys.stderr = log.open("a", buffering=1, errors="backslashreplace")
    for descriptor in (1, 2):
        os.dup2(sys.stderr.fileno(), descriptor)
    logging.root.handlers.clear()
    # The libraries that are loaded have read their environment, so they are limited directly.
    os.environ.update(env)
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    _python, _flag, *sys.argv = command
    runpy.run_module(sys.argv[0], run_name="__main__")
