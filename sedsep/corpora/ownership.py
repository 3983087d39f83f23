"""Which sets in `data/` sedsep wrote, and may replace, and which are the user's.

`data/.generated.json` holds a checksum of every table that sedsep wrote. A set that it does not
list, or whose tables have changed since, is hand-written.
"""

import hashlib
import shutil
from pathlib import Path

from sedsep.files import read_json, write_json

RECORD = ".generated.json"
SET_MARKERS = ("set.json", "clips.tsv", "stems.tsv")
"""A folder of `data/` that has any of these is a set."""

Checksums = dict[str, str] | None
"""By file name. None, while a set is being written, accepts any contents."""


def set_folders(data: Path) -> list[Path]:
    return folders_with(data, SET_MARKERS)


def folders_with(data: Path, names: tuple[str, ...]) -> list[Path]:
    """The folders that hold one of these files. As in Kaldi, `data/local` is for scratch work."""
    folders = {file.parent for name in names for file in data.glob(f"[!.]*/{name}")}
    return sorted(folders - {data / "local"})


def hand_written_folders(data: Path) -> list[Path]:
    return [folder for folder in set_folders(data) if not is_generated(folder)]


def generated_names(data: Path) -> set[str]:
    """The sets that sedsep wrote, including those that have been edited since."""
    return set(_read_record(data))


def is_generated(folder: Path) -> bool:
    """Whether sedsep wrote the set, and none of its tables has been edited or added since."""
    record = _read_record(folder.parent)
    if folder.name not in record:
        return False
    written = record[folder.name]
    return written is None or _checksums(folder).items() <= written.items()


def mark_generated(folder: Path, is_complete: bool) -> None:
    checksums = _checksums(folder) if is_complete else None
    write_json(folder.parent / RECORD, _read_record(folder.parent) | {folder.name: checksums})


def remove_generated(data: Path, keep: set[str]) -> None:
    """Delete the sets that sedsep wrote, except those in `keep` and those that were edited."""
    record = _read_record(data)
    for name in record.keys() - keep:
        if is_generated(data / name):
            shutil.rmtree(data / name, ignore_errors=True)
    write_json(data / RECORD, {name: record[name] for name in sorted(record.keys() & keep)})


def _checksums(folder: Path) -> dict[str, str]:
    tables = sorted([*folder.glob("set.json"), *folder.glob("[!.]*.tsv")])
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in tables}


def _read_record(data: Path) -> dict[str, Checksums]:
    if (data / RECORD).exists():
        return read_json(data / RECORD)
    # Version 0.2 kept no such record. Its sets are those that its other records list, and those
    # that stage 2 mixed or paired under earlier settings.
    records = [data / name for name in ("corpus.json", "mixed.json") if (data / name).exists()]
    listed = {name for path in records for name in read_json(path).get("sets", ())}
    return {
        folder.name: None
        for folder in (set_folders(data) if records else [])
        if _has_generated_info(folder)
        and (
            folder.name in listed
            or folder.name.startswith("paired_")
            or any((data / "local").glob(f"{folder.name}_*/.done"))
        )
    }


def _has_generated_info(folder: Path) -> bool:
    """Whether `set.json` is laid out as sedsep writes it: indented, and with all three keys."""
    path = folder / "set.json"
    text = path.read_bytes() if path.exists() else b""
    return text.startswith(b'{\n  "kind": ') and b'\n  "family": ' in text
