"""Writing files so that a killed process leaves either the old one or the new one."""

import errno
import hashlib
import json
import logging
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from sedsep.errors import UserError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, and move it there once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise UserError(
            f"{path}: {os.strerror(error.errno)}. What was there is untouched; free some space "
            "and run the same command again."
        ) from None
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`. The lock dies with its process."""
    from filelock import FileLock, Timeout  # It imports asyncio, which `--help` can do without.

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        logging.getLogger(__name__).info("Waiting for the run that holds %s", lock.lock_file)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def remove_partials(folder: Path) -> None:
    """Clear away what killed writers left. No other process may be writing below `folder`."""
    for leftover in folder.rglob(".*.partial*"):
        if leftover.is_file():
            leftover.unlink()


def check_format(path: Path, found: object, supported: int) -> None:
    if not isinstance(found, int):
        raise UserError(f"{path}: not written by sedsep: it has no format version.")
    if found > supported:
        raise UserError(
            f"{path}: has format version {found}, and this sedsep reads up to {supported}. "
            "Upgrade sedsep."
        )


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except RecursionError:
        raise UserError(f"{path}: damaged: it is nested too deeply to be read as JSON.") from None


def digest(value: Any) -> str:
    """A short name for whatever can be written as JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's contents."""
    status = path.stat()
    return _file_digest(path.absolute(), status.st_ino, status.st_ctime_ns)


@lru_cache(maxsize=1024)
def _file_digest(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def signature(paths: Iterable[str | Path]) -> str:
    """Changes when a file does, without reading it. Moving the files does not change it."""
    return digest([(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)])
