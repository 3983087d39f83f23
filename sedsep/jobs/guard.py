"""Cleaning up after a process that may be killed with -9."""

import subprocess
from collections.abc import Mapping, Sequence

# The pipe closes when its writer dies, however it dies. A line sent first calls the guard off.
_SCRIPT = 'trap "" INT TERM HUP; read -r _ || exec "$@"'


class Guard:
    """Runs `command`, in a process group of its own, when this process dies or calls `fire`."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self._process = subprocess.Popen(
            ["sh", "-c", _SCRIPT, "guard", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=env,
            process_group=0,
        )
        self.group = self._process.pid

    def fire(self) -> int:
        """Run the command now, and return its exit status."""
        self._process.communicate()
        return self._process.returncode

    def dismiss(self) -> None:
        self._process.communicate(b"\n")
