"""Stage 0 for any corpus on Zenodo: bringing the parts that it lacks into its root.

Work on a part happens in `<root>/.unpacking/<part>/`. An archive is unpacked there, renamed to
`<archive>.ready`, and only then moved into the root. That name stays until the part is complete,
so a rerun knows what is left to do.
"""

import logging
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from sedsep.downloads.archives import (
    DamagedArchive,
    locate,
    merge,
    require_space,
    unpack,
    verify,
)
from sedsep.downloads.fetch import fetch
from sedsep.errors import UserError

logger = logging.getLogger(__name__)

ZENODO = "https://zenodo.org"
MIRROR_VARIABLE = "SEDSEP_ZENODO"
STAGING = ".unpacking"


@dataclass(frozen=True)
class Archive:
    name: str
    marker: str
    """A relative path that marks the folder to keep, at whatever depth the archive has it."""
    into: str = "."
    """Where that folder's contents go, below the corpus's root."""
    checksum: str | None = None
    keep: Callable[[], set[str]] | None = None
    """Gives the names of the only files in that folder that are wanted."""


@dataclass(frozen=True)
class Part:
    name: str
    record: int
    archives: tuple[Archive, ...]
    licence: str
    size: float | None
    """Bytes to download, where that is known."""
    on_disk: Callable[[], bool]


def obtain_parts(root: Path, parts: Sequence[Part], download: bool, base_url: str | None) -> None:
    """Unpack the unfinished parts; fetch the archives that are not at hand, if `download`."""
    base_url = (base_url or os.environ.get(MIRROR_VARIABLE) or ZENODO).rstrip("/")
    wanted = []
    for part in parts:
        if _finished(root, part):
            continue
        lacking = [archive.name for archive in part.archives if not _at_hand(root, part, archive)]
        if download or not lacking:
            wanted.append(part)
        else:
            logger.warning(
                "%s lacks %s. To add it, put %s from %s/record/%d in that folder.",
                *(root, _describe(part), ", ".join(lacking), base_url, part.record),
            )
    for part in wanted:
        logger.info("To obtain: %s.", _describe(part))
    if wanted:
        try:
            _install_all(root, wanted, base_url)
        except OSError as error:
            raise UserError(f"{error.filename or root}: {error.strerror or error}.") from None


def _describe(part: Part) -> str:
    size = f"{part.size / 1e9:.1f} GB" if part.size else "size not known"
    return f"{part.name} ({size}; licence: {part.licence})"


def _staging(root: Path, part: Part) -> Path:
    return root / STAGING / part.name


def begun(root: Path, part: Part) -> bool:
    """Whether a run was stopped with some, but perhaps not all, of the part's files in place."""
    return any(_staging(root, part).glob("*.ready"))


def _finished(root: Path, part: Part) -> bool:
    return not begun(root, part) and part.on_disk()


def _hand_placed(root: Path, archive: Archive) -> Path | None:
    # wget keeps the query of Zenodo's links in the file's name.
    names = (archive.name, f"{archive.name}?download=1")
    paths = (folder / name for folder in (root, root / "downloads") for name in names)
    return next((path for path in paths if path.is_file()), None)


def _at_hand(root: Path, part: Part, archive: Archive) -> bool:
    staged = (_staging(root, part) / f"{archive.name}{suffix}" for suffix in ("", ".ready"))
    return bool(_hand_placed(root, archive)) or any(path.exists() for path in staged)


def _install_all(root: Path, parts: Sequence[Part], base_url: str) -> None:
    (root / STAGING).mkdir(parents=True, exist_ok=True)
    # Two recipes may share a corpus and start together.
    with FileLock(root / STAGING / "lock"):
        parts = [part for part in parts if not _finished(root, part)]
        # A lower bound: a part takes as much as one of its archives, and a download is deleted
        # once it is unpacked. Parts that were begun are checked as they go on.
        fresh = [part for part in parts if not _staging(root, part).exists()]
        sizes = [(part.size or 0) / len(part.archives) for part in fresh]
        require_space(root, sum(sizes), "the corpus")
        for part in parts:
            for archive in part.archives:
                _install(root, part, archive, base_url)
            _remove(_staging(root, part), root / STAGING / "discarded")


def _remove(folder: Path, via: Path) -> None:
    """Delete a folder so that it is never seen half empty."""
    shutil.rmtree(via, ignore_errors=True)
    shutil.rmtree(folder.rename(via))


def _install(root: Path, part: Part, archive: Archive, base_url: str) -> None:
    staging = _staging(root, part)
    staging.mkdir(exist_ok=True)
    fetched, ready = staging / archive.name, staging / f"{archive.name}.ready"
    if not ready.exists():
        source = _hand_placed(root, archive) or fetched
        if not source.exists():
            url = f"{base_url}/record/{part.record}/files/{archive.name}"
            try:
                fetch(url, fetched)
            except UserError as error:
                raise UserError(f"{error} You can also put {archive.name} in {root}.") from None
        try:
            _extract(source, archive, ready)
        except DamagedArchive as error:
            if source != fetched:
                raise UserError(f"{error} Replace it, or remove it.") from None
            fetched.unlink()
            raise UserError(f"{error} It has been deleted: run again to fetch it anew.") from None
    fetched.unlink(missing_ok=True)
    # Entry by entry, because `ready` itself must stay, as the mark of an unpacked archive.
    for entry in sorted(ready.iterdir()):
        merge(entry, root / archive.into / entry.name)


def _extract(source: Path, archive: Archive, ready: Path) -> None:
    """Unpack `source`, and in one step make its wanted folder appear as `ready`."""
    verify(source, archive.checksum)
    scratch = ready.with_name("scratch")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        unpack(source, scratch)
        if not (folder := locate(scratch, archive.marker)):
            raise UserError(
                f"{source}: holds no {archive.marker}. Unpack it by hand, into the layout that "
                "docs/corpora.md shows."
            )
        if archive.keep:
            for name in {entry.name for entry in folder.iterdir()} - archive.keep():
                (folder / name).unlink()
        folder.rename(ready)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
