"""Running a cleanup command when this process dies, even by `kill -9`."""

import subprocess
from collections.abc import Mapping, Sequence
from typing import ClassVar
from weakref import WeakSet

# The shell waits on a pipe, which closes when this process dies. It then runs the command, unless
# it was sent a line first.
_SCRIPT = 'trap "" INT TERM HUP; read -r _ || exec "$@"'


class CleanupGuard:
    """Runs `command`, in a process group of its own, when this process dies or calls `run_now`."""

    _all: ClassVar[WeakSet["CleanupGuard"]] = WeakSet()

    def __init__(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self.command = list(command)
        self._process = subprocess.Popen(
            ["sh", "-c", _SCRIPT, "guard", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=env,
            process_group=0,
        )
        self.group = self._process.pid
        self._all.add(self)

    @classmethod
    def release_in_fork(cls) -> None:
        """Close a fork's copies of the pipes, which would hide its parent's death."""
        for guard in cls._all:
            assert guard._process.stdin is not None
            guard._process.stdin.close()

    def run_now(self) -> int:
        """Run the command, and return its exit status."""
        self._process.communicate()
        return self._process.returncode

    def dismiss(self) -> None:
        """End the guard without running the command."""
        self._process.communicate(b"\n")
