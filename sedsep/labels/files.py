"""Finding label files, and opening each as a table."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from sedsep.errors import UserError, listed
from sedsep.labels.cells import is_audio_name
from sedsep.labels.delimited import parse_table
from sedsep.labels.documents import parse_document
from sedsep.labels.notmat import parse_notmat
from sedsep.labels.table import Table
from sedsep.labels.textgrid import is_textgrid, parse_textgrid
from sedsep.limits import MAX_TABLE_BYTES

log = logging.getLogger(__name__)

LABEL_SUFFIXES = (".tsv", ".csv", ".txt", ".ann", ".lab", ".jams", ".json", ".textgrid", ".not.mat")

_NOT_LABELS = re.compile(r"readme|licen[cs]e|birdnet.*params", re.IGNORECASE)
_TOOL_SUFFIX = re.compile(
    r"(\.Table\.\d+)?\.selections$|\.BirdNET\.(selection\.table|results(\.r|\.kaleidoscope)?)$"
    r"|\.(audacity|labels)$|(\.cbin)?\.not$",
    re.IGNORECASE,
)


def read_text(path: Path) -> str:
    """A user's text file: UTF-16 if it is marked so, UTF-8 if it is valid, else a Western page."""
    from ftfy import guess_bytes  # slow to import

    try:
        text, _ = guess_bytes(_read_bytes(path))
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UserError(f"{path}: not a text file in a known encoding. Save it as CSV UTF-8.")
    # Files that were joined keep a byte-order mark each.
    return text.replace("\ufeff", "")


def read_table(path: Path, columns: Mapping[str, str] | None = None) -> Table:
    """Open a file of any format. `columns` gives the user's heading for each role."""
    origin, columns = str(path), columns or {}
    if path.name.lower().endswith(".not.mat"):
        table = parse_notmat(_read_bytes(path), origin)
    elif is_textgrid(text := read_text(path)) or path.suffix.lower() == ".textgrid":
        table = parse_textgrid(text, origin)
    elif path.suffix.lower() in (".json", ".jams") or re.match(r"\s*(\{|\[\s*[]{])", text):
        table = parse_document(text, origin)
    else:
        table = parse_table(text, origin, columns)
    return replace(table, chosen=columns)


def _read_bytes(path: Path) -> bytes:
    if not path.exists():
        raise UserError(f"{path}: no such file.")
    if (size := path.stat().st_size) > MAX_TABLE_BYTES:
        raise UserError(
            f"{path}: has {size / 1e6:,.0f} MB, and the limit for a table is "
            f"{MAX_TABLE_BYTES / 1e6:.0f} MB. Split it into several files, and give their folder."
        )
    return path.read_bytes()


def recording_name(path: Path, tool: str) -> str:
    """The recording that a table without file names is about: its path, less the suffixes."""
    name = _TOOL_SUFFIX.sub("", path.with_suffix("").as_posix())
    return name.removesuffix("_annotations") if tool == "DAS" else name


def find_label_files(folder: Path, name_others: bool = False) -> list[Path]:
    """The label files below `folder`, sorted. `name_others` logs the files that are passed over."""
    files = set(_walk(folder, frozenset()))
    labels = {
        file
        for file in files
        if file.name.lower().endswith(LABEL_SUFFIXES)
        and not _NOT_LABELS.fullmatch(file.stem)
        and not file.is_dir()
        # Scaper writes each soundscape's events twice, and DESED tidies only those in the `.txt`.
        and not (file.suffix == ".jams" and file.with_suffix(".txt") in files)
    }
    if name_others:
        by_suffix = defaultdict(list)
        for file in sorted(files - labels):
            if not is_audio_name(file.name):
                by_suffix[file.suffix.lower()].append(file.relative_to(folder).as_posix())
        for names in by_suffix.values():
            log.warning(f"{folder}: not read as labels: {listed(names)}.")
    return sorted(labels)


def _walk(folder: Path, parents: frozenset[Path]) -> Iterator[Path]:
    """Every file that is not hidden, and every folder that cannot be opened. Links are followed."""
    if (real := folder.resolve()) in parents:
        return
    for entry in folder.iterdir():
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.is_dir() and os.access(entry, os.R_OK | os.X_OK):
            yield from _walk(entry, parents | {real})
        else:
            yield entry
