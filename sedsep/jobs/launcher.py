"""What the launchers share: the command line, and noticing that it is time to stop."""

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
    """The launcher was told to stop, or has lost its parent."""


class Watch:
    """Notes stop signals, and acts on them only in `sleep`, so no job is left half started."""

    def __init__(self) -> None:
        self.signal = 0
        self._parent = os.getppid()
        self._nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        for number in STOP_SIGNALS:
            if not (number == signal.SIGHUP and self._nohup):
                signal.signal(number, lambda number, _: setattr(self, "signal", number))

    @property
    def orphaned(self) -> bool:
        return os.getppid() != self._parent

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while True:
            if self.orphaned and not self._nohup:
                self.signal = self.signal or signal.SIGHUP
            if self.signal:
                raise Stopped
            if (left := deadline - time.monotonic()) <= 0:
                return
            time.sleep(min(left, 0.05))


def shell_command(script: str) -> list[str]:
    return ["bash", "-o", "pipefail", "-c", script]


def run_launcher(name: str, launch: Callable[[Request, Watch], None]) -> NoReturn:
    """Exit with 0 if all jobs succeeded, 1 if not, and by the signal that stopped them, if any."""
    if sys.argv[1:] in (["--help"], ["-h"]):
        print(f"Usage: {name} {USAGE}")
        sys.exit()
    watch = Watch()
    try:
        launch(parse_request(sys.argv[1:]), watch)
    except (UserError, OSError, Stopped) as error:
        if watch.signal:
            # A shell script stops at Ctrl-C only if its command died of the signal.
            signal.signal(watch.signal, signal.SIG_DFL)
            signal.raise_signal(watch.signal)
        sys.exit(f"{name}: {error}")
    sys.exit()
