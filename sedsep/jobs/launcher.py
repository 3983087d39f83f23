"""What run.py and slurm.py share: their `main`, and the handling of signals that stop them."""

import os
import signal
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from sedsep.errors import UserError
from sedsep.jobs.request import USAGE, Request, parse_request

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(Exception):
    """The launcher got a stop signal, or the process that started it has died."""


class StopSignals:
    """Records stop signals, and raises `Stopped` only in `sleep`, so no job is half started."""

    def __init__(self) -> None:
        self.signal = 0
        self._parent = os.getppid()
        self._nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        for number in STOP_SIGNALS:
            # An ignored signal is not meant for us: nohup ignores SIGHUP, and a script's `&`
            # ignores SIGINT, so that Ctrl-C stops only the command in the foreground.
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda number, _: setattr(self, "signal", number))

    @property
    def has_lost_parent(self) -> bool:
        return os.getppid() != self._parent

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while True:
            if self.has_lost_parent and not self._nohup:
                self.signal = self.signal or signal.SIGHUP
            if self.signal:
                raise Stopped
            if (left := deadline - time.monotonic()) <= 0:
                return
            time.sleep(min(left, 0.05))


def shell_command(script: str) -> list[str]:
    return ["bash", "-o", "pipefail", "-c", script]


def run_launcher(name: str, launch: Callable[[Request, StopSignals], None]) -> NoReturn:
    """Exit with 0 if all jobs succeeded and 1 if not. After a stop signal, die of that signal."""
    if sys.argv[1:] in (["--help"], ["-h"]):
        print(f"Usage: {name} {USAGE}")
        sys.exit()
    stop = StopSignals()
    try:
        launch(parse_request(sys.argv[1:]), stop)
    except (UserError, OSError, Stopped) as error:
        if stop.signal:
            # A shell script stops at Ctrl-C only if its command died of the signal.
            signal.signal(stop.signal, signal.SIG_DFL)
            signal.raise_signal(stop.signal)
        sys.exit(f"{name}: {error}")
    sys.exit()
