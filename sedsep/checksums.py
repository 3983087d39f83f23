"""Checksums of many files, each of which is read again only when it may have changed."""

import json
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

from sedsep.files import digest, read_json, write_text
from sedsep.progress import progress


class Checksums:
    """A file's size and date miss a swap of names, but its change time does not."""

    def __init__(self, folder: Path) -> None:
        self._cache = folder / "checksums.json"
        self._known: dict[str, list[int]] | None = None
        """By path: the size, modification time, change time and CRC-32."""
        self._checked: set[str] = set()

    def of(self, paths: Sequence[str]) -> str | None:
        """One checksum for the contents of all. A file that is gone counts as it was last seen."""
        if self._known is None:
            self._known = read_json(self._cache) if self._cache.exists() else {}
        known = self._known
        statuses = {path: _status(path) for path in paths if path not in self._checked}
        self._checked.update(statuses)
        changed = {p: s for p, s in statuses.items() if s and s != known.get(p, [])[:3]}
        if changed:
            for path in progress(changed, "Reading checksums"):
                known[path] = [*changed[path], _crc(path)]
            # As ASCII, since a file's name need not be valid Unicode.
            write_text(self._cache, json.dumps(known))
        return digest([known[p][3] for p in paths]) if all(p in known for p in paths) else None


def _status(path: str) -> list[int] | None:
    if not os.access(path, os.R_OK):
        return None
    status = os.stat(path)  # noqa: PTH116
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _crc(path: str) -> int:
    crc = 0
    with Path(path).open("rb") as file:
        while block := file.read(2**20):
            crc = zlib.crc32(block, crc)
    return crc
