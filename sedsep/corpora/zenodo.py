"""Stage 0 for any corpus on Zenodo: downloading and unpacking what its root lacks.

Work in progress lies in `<root>/.unpacking/<download>/`. An archive is unpacked there, renamed to
`<archive>.ready`, and only then moved into the root. That name stays until the whole download is
in place, so a rerun knows what is left to do.
"""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from sedsep.downloads.archives import DamagedArchive, locate, merge, unpack, verify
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
    """A relative path inside the folder that is wanted, which may lie at any depth."""
    into: str = "."
    """Where that folder's contents go, below the corpus's root."""
    checksum: str | None = None
    keep: Callable[[], set[str]] | None = None
    """If only some files of that folder are wanted, a function that lists their names."""


@dataclass(frozen=True)
class Download:
    """One piece of a corpus, such as its soundbank: the archives of a Zenodo record."""

    name: str
    root: Path
    record: int
    archives: tuple[Archive, ...]
    licence: str
    size: float | None
    """Bytes to download, where that is known."""
    on_disk: Callable[[], bool]

    def __str__(self) -> str:
        size = f"{self.size / 1e9:.1f} GB" if self.size else "size not known"
        return f"{self.name} ({size}; licence: {self.licence})"

    @property
    def staging(self) -> Path:
        return self.root / STAGING / self.name

    @property
    def was_interrupted(self) -> bool:
        """Whether a run was stopped with only some of the files in place."""
        return any(self.staging.glob("*.ready"))

    @property
    def is_finished(self) -> bool:
        return not self.was_interrupted and self.on_disk()

    @property
    def absent_archives(self) -> list[str]:
        """The archives that would have to be fetched."""
        return [
            archive.name
            for archive in self.archives
            if not _hand_placed(self.root, archive)
            and not any((self.staging / f"{archive.name}{end}").exists() for end in ("", ".ready"))
        ]


def pending(downloads: Sequence[Download], may_fetch: bool) -> list[Download]:
    """The unfinished downloads that can be completed, with or without the network."""
    unfinished = [each for each in downloads if not each.is_finished]
    return [each for each in unfinished if may_fetch or not each.absent_archives]


def check_disk_space(downloads: Sequence[Download]) -> None:
    """Fail unless each disk has room for all the downloads that go to it, as far as is known.

    This is a lower bound. A download of many archives is counted as one of them, since only a
    few of its files are kept, and one that was begun is checked as it goes on.
    """
    kept, peak = Counter[int](), Counter[int]()
    folders = {}
    for each in downloads:
        if each.staging.exists():
            continue
        root = each.root.absolute()
        folder = next(path for path in (root, *root.parents) if path.exists())
        disk, size = folder.stat().st_dev, round((each.size or 0) / len(each.archives))
        folders[disk] = folder
        kept[disk] += size
        # A fetched archive lies beside its contents until it has been unpacked.
        peak[disk] = max(peak[disk], kept[disk] + (size if each.absent_archives else 0))
    for disk, folder in folders.items():
        if peak[disk] > (free := shutil.disk_usage(folder).free):
            raise UserError(
                f"{folder}: the corpus needs at least {kept[disk] / 1e9:.1f}GB, and "
                f"{peak[disk] / 1e9:.1f}GB while it is unpacked, but only {free / 1e9:.1f}GB are "
                "free. Make room, or choose another disk."
            )


def install_missing(downloads: Sequence[Download], may_fetch: bool, base_url: str | None) -> None:
    """Unpack the unfinished downloads of one root. Without `may_fetch`, use no network."""
    base_url = (base_url or os.environ.get(MIRROR_VARIABLE) or ZENODO).rstrip("/")
    wanted = pending(downloads, may_fetch)
    for each in downloads:
        if each in wanted:
            logger.info("To obtain: %s.", each)
        elif not each.is_finished:
            logger.warning(
                "%s lacks %s. To add it, put %s from %s/record/%d in that folder.",
                *(each.root, each, ", ".join(each.absent_archives), base_url, each.record),
            )
    if wanted:
        root = wanted[0].root
        try:
            _install_all(root, wanted, base_url)
        except OSError as error:
            raise UserError(f"{error.filename or root}: {error.strerror or error}.") from None


def _hand_placed(root: Path, archive: Archive) -> Path | None:
    # wget keeps the query of Zenodo's links in the file's name.
    names = (archive.name, f"{archive.name}?download=1")
    paths = (folder / name for folder in (root, root / "downloads") for name in names)
    return next((path for path in paths if path.is_file()), None)


def _install_all(root: Path, downloads: Sequence[Download], base_url: str) -> None:
    (root / STAGING).mkdir(parents=True, exist_ok=True)
    # Two recipes may share a corpus and start together.
    with FileLock(root / STAGING / "lock"):
        downloads = [each for each in downloads if not each.is_finished]
        check_disk_space(downloads)
        for each in downloads:
            for archive in each.archives:
                _install(each, archive, base_url)
            _remove(each.staging, root / STAGING / "discarded")


def _remove(folder: Path, via: Path) -> None:
    """Rename a folder before deleting it, so that a killed run never leaves it half empty."""
    shutil.rmtree(via, ignore_errors=True)
    shutil.rmtree(folder.rename(via))


def _install(download: Download, archive: Archive, base_url: str) -> None:
    root, staging = download.root, download.staging
    staging.mkdir(exist_ok=True)
    fetched, ready = staging / archive.name, staging / f"{archive.name}.ready"
    if not ready.exists():
        source = _hand_placed(root, archive) or fetched
        if not source.exists():
            url = f"{base_url}/record/{download.record}/files/{archive.name}"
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
            raise UserError(f"{error} It has been deleted: run again to download it.") from None
    fetched.unlink(missing_ok=True)
    # Entry by entry, because `ready` itself must stay, as the mark of an unpacked archive.
    for entry in sorted(ready.iterdir()):
        merge(entry, root / archive.into / entry.name)


def _extract(source: Path, archive: Archive, ready: Path) -> None:
    """Unpack `source`, then rename its wanted folder to `ready`."""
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
