"""Writing files so that a killed process leaves either the old one or the new one."""

import errno
import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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
    return json.loads(path.read_bytes())


def digest(value: Any) -> str:
    """A short name for whatever can be written as JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def signature(paths: Iterable[str | Path]) -> str:
    """Changes when a file does, without reading it. Moving the files does not change it."""
    return digest([(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)])
