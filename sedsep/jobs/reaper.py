"""A script that kills what is left of a local job: `reaper.py NAME=VALUE`.

It runs in the job's process group, and kills that. Processes that left the group, as torchrun's
workers do, are found through /proc by the variable NAME=VALUE in their environment.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

if __name__ == "__main__":
    marker = os.fsencode(sys.argv[1])
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if marker in (process / "environ").read_bytes().split(b"\0"):
                os.kill(int(process.name), signal.SIGKILL)
    os.killpg(0, signal.SIGKILL)
