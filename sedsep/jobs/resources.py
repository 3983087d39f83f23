"""This machine's cores and GPUs."""

import fcntl
import os
import re
import subprocess
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """The cores that this process may use, given its affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):  # no quota: the file is absent, or says "max"
        quota, period = map(int, CPU_QUOTA.read_text().split())
        cores = min(cores or 1, quota // period)
    return cores or 1


def thread_limits(threads: int) -> dict[str, str]:
    """The environment that holds the numerical libraries to `threads` threads."""
    return dict.fromkeys(THREAD_VARIABLES, str(threads))


def visible_gpus() -> list[str]:
    """The NVIDIA GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        # CUDA ignores all that follows an invalid index, such as -1.
        return re.findall(r"[^,\s]+", re.split(r"(?<!\w)-", listed)[0])
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    except FileNotFoundError:
        return []
    return re.findall(r"^GPU (\d+):", listing, re.MULTILINE)


class GpuPool:
    """Gives each job its own GPUs, also across the launchers that one process has started.

    A GPU is reserved by a lock on one byte of an empty file, which ends when its process dies.
    """

    def __init__(self, gpus: list[str]) -> None:
        self._free = list(gpus)
        self._bytes = {gpu: zlib.crc32(f"{os.getppid()} {gpu}".encode()) for gpu in gpus}
        if gpus:
            path = Path(tempfile.gettempdir(), f"sedsep-gpus-{os.getuid()}.lock")
            self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)

    def acquire(self, count: int) -> list[str] | None:
        """Take `count` GPUs, or none at all if too few are free."""
        taken: list[str] = []
        for gpu in list(self._free):
            if len(taken) < count:
                with suppress(BlockingIOError, PermissionError):
                    fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, self._bytes[gpu])
                    self._free.remove(gpu)
                    taken.append(gpu)
        if len(taken) == count:
            return taken
        self.release(taken)
        return None

    def release(self, gpus: list[str]) -> None:
        for gpu in gpus:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, self._bytes[gpu])
        self._free[:0] = gpus
