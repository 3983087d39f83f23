"""Noticing that the user's labels or audio have changed since stage 1 read them."""

import os
from pathlib import Path

from sedsep.checksums import Checksums
from sedsep.corpora.prepared import Corpus
from sedsep.corpora.provider import CorpusProvider
from sedsep.errors import UserError
from sedsep.files import digest, read_json, write_json

INPUTS = Path("data", "inputs.json")
WORK_FOLDERS = ("data", "dump", "exp")


def record_inputs(provider: CorpusProvider) -> None:
    workdir = provider.workdir
    write_json(workdir / INPUTS, [_checksum(workdir, path) for path in provider.inputs()])


def check_inputs(provider: CorpusProvider) -> None:
    """Fail if labels or audio have changed since stage 1. Those that are gone are not missed."""
    workdir = provider.workdir
    roots, record = provider.inputs(), workdir / INPUTS
    if record.exists():
        pairs = zip(roots, read_json(record), strict=False)
        changed = [
            root for root, old in pairs if old and _checksum(workdir, root) not in (None, old)
        ]
    else:
        # sedsep 0.2 kept no checksums, so only the dates can tell.
        prepared = Corpus.path(record.parent).stat().st_mtime
        changed = [
            f for root in roots for f in _files(workdir, root) if f.stat().st_mtime > prepared
        ]
    if changed:
        raise UserError(f"{changed[0]} has changed since stage 1 read it. Run from --stage 1.")
    if not record.exists():
        record_inputs(provider)


def _checksum(workdir: Path, root: Path) -> str | None:
    """Of the names and the contents of the files at or below `root`."""
    files = [str(file) for file in _files(workdir, root)]
    names = [file.removeprefix(str(root)) for file in files]
    return digest([names, Checksums(workdir / "dump").of(files)]) if files else None


def _files(workdir: Path, root: Path) -> list[Path]:
    """Without hidden files, and without the work directory, which may lie among the user's."""
    files, seen = [root], {(workdir / name).resolve() for name in WORK_FOLDERS}
    for folder, subfolders, names in os.walk(root, followlinks=True):
        is_new = (real := Path(folder).resolve()) not in seen
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if is_new and name[0] != ".")
        files += [Path(folder, name) for name in sorted(names) if is_new and name[0] != "."]
    return [file for file in files if os.access(file, os.R_OK) and file.is_file()]
