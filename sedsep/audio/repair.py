"""Reading a file whose header gives a wrong length.

A recorder writes the length last, so one that loses power leaves it stale or zero. The file is
never changed: the decoder is shown a corrected header, followed by the file's own samples.
"""

import io
import os
from dataclasses import dataclass
from typing import Any


class CutShort(Exception):
    """The end of the file is missing, as after an interrupted copy."""


@dataclass(frozen=True)
class Repair:
    header: bytes
    start: int
    stop: int
    """The bytes of the file that follow `header`."""


class RepairedFile(io.RawIOBase):
    """A read-only view of an open file, as `repair` corrects it."""

    def __init__(self, descriptor: int, repair: Repair) -> None:
        self._descriptor, self._repair, self._position = descriptor, repair, 0
        self._size = len(repair.header) + repair.stop - repair.start

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        header, first = self._repair.header, self._position
        stop = min(first + len(buffer), self._size)
        data = header[first:stop]
        if (rest := stop - first - len(data)) > 0:
            offset = self._repair.start + first + len(data) - len(header)
            data += os.pread(self._descriptor, rest, offset)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
