"""Checking archives, and unpacking them safely."""

import errno
import gzip
import hashlib
import logging
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from tqdm import tqdm

from sedsep.errors import UserError
from sedsep.files import atomic
from sedsep.progress import progress

logger = logging.getLogger(__name__)

BLOCK = 1 << 20
SLOW_TO_CHECK_BYTES = 100_000_000
Member = tuple[str, int, IO[bytes]]  # A regular file's name, size in bytes and contents.


class DamagedArchive(UserError):
    """The file is not the archive it should be, and reading it again will not help."""


def require_space(folder: Path, size: float, purpose: str) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise UserError(
            f"{folder}: {purpose} needs at least {tqdm.format_sizeof(size, 'B')}, but only "
            f"{tqdm.format_sizeof(free, 'B')} are free. Make room, or choose another disk."
        )


def verify(archive: Path, checksum: str | None) -> None:
    """Refuse a web page, and a file that does not match `checksum` (`sha256:...`, `md5:...`)."""
    with archive.open("rb") as file:
        if file.read(512).lstrip().startswith(b"<"):
            raise DamagedArchive(f"{archive}: a web page, not an archive.")
        if checksum:
            algorithm, expected = checksum.split(":")
            if archive.stat().st_size > SLOW_TO_CHECK_BYTES:
                logger.info("Checking the %s of %s.", algorithm, archive.name)
            file.seek(0)
            if (found := hashlib.file_digest(file, algorithm).hexdigest()) != expected:
                raise DamagedArchive(
                    f"{archive}: truncated, damaged or of another release: "
                    f"its {algorithm} is {found}, not {expected}."
                )


def unpack(archive: Path, folder: Path) -> None:
    """Write the regular files of a .zip or .tar.gz below `folder`, and nothing anywhere else."""
    folder.mkdir(parents=True)
    members = _zip_members(archive) if ".zip" in archive.name else _tar_members(archive)
    try:
        for name, size, contents in progress(members, f"Unpacking {archive.name}"):
            path = PurePosixPath(name)
            if path.is_absolute() or ".." in path.parts:
                raise DamagedArchive(f"{archive}: its member '{name}' points outside the archive.")
            if path.name.startswith("._") or "__MACOSX" in path.parts:
                continue
            require_space(folder, size, f"unpacking {name}")
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with (folder / path).open("wb") as file:
                shutil.copyfileobj(contents, file, BLOCK)
    except (EOFError, gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedArchive(f"{archive}: truncated or damaged ({error}).") from None
    except RuntimeError as error:  # zipfile's, for encryption and for methods that it lacks
        raise UserError(f"{archive}: {error}. Unpack it with unzip, or remove it.") from None


def _zip_members(archive: Path) -> Iterator[Member]:
    with zipfile.ZipFile(archive) as file:
        for member in file.infolist():
            if member.header_offset < 0:
                raise zipfile.BadZipFile("its start is missing")
            if not member.is_dir():
                with file.open(member) as contents:
                    yield member.filename, member.file_size, contents


def _tar_members(archive: Path) -> Iterator[Member]:
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as file:
        for member in file:
            if member.isfile() and (contents := file.extractfile(member)):
                yield member.name, member.size, contents
            elif not member.isdir():
                logger.warning(
                    "%s: skipping %s, which is a link or a device.", archive, member.name
                )
        # tarfile stops before the end, where gzip keeps its checksum.
        while stream.read(BLOCK):
            pass


def locate(unpacked: Path, marker: str) -> Path | None:
    """The topmost folder that holds the relative path `marker`, whatever is wrapped around it."""
    match = min(unpacked.rglob(marker), key=lambda path: (len(path.parts), path), default=None)
    return match and match.parents[marker.count("/")]


def merge(source: Path, target: Path) -> None:
    """Move a file or tree to `target`. Files that are there stay, so a rerun finishes the job."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            source.rename(target)
            return
        except OSError as error:
            # A folder of the corpus may be a link to another disk.
            if error.errno != errno.EXDEV:
                raise
    if source.is_dir():
        for entry in sorted(source.iterdir()):
            merge(entry, target / entry.name)
    elif not target.exists():
        with atomic(target) as partial:
            shutil.copyfile(source, partial)
