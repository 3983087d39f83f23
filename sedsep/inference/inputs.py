"""The recordings that a command is given: finding, naming and never overwriting them."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath

from sedsep.audio.files import find_audio
from sedsep.audio.recording import AudioFile
from sedsep.errors import UserError
from sedsep.limits import check_file_name

logger = logging.getLogger(__name__)


def find_inputs(
    arguments: Sequence[Path], is_output: Callable[[Path], bool] = lambda _: False
) -> dict[str, Path]:
    """Files by name: their own, or their path below the folder they were found in.

    If two would share a name, all are named by their path below the folder that holds them all.
    """
    found: dict[str, tuple[str, Path]] = {}
    for argument in arguments:
        is_folder = argument.is_dir()
        paths = [p for p in find_audio(argument) if not is_output(p)] if is_folder else [argument]
        if not paths:
            raise UserError(f"{argument}: holds no audio files, such as WAV, FLAC, MP3 or M4A.")
        for path in paths:
            name = path.relative_to(argument).as_posix() if is_folder else path.name
            found.setdefault(os.path.normpath(path.absolute()), (name, path))
    if len({folded(name) for name, _ in found.values()}) == len(found):
        return dict(found.values())
    root = os.path.commonpath([Path(place).parent for place in found])
    return {Path(place).relative_to(root).as_posix(): path for place, (_, path) in found.items()}


def output_names(names: Collection[str]) -> dict[str, str]:
    """Each name without its suffix, unless two names would then be the same."""
    stems = {name: str(PurePosixPath(name).with_suffix("")) for name in names}
    uses = Counter(map(folded, stems.values())) + Counter(map(folded, names))
    return {name: stem if uses[folded(stem)] == 1 else name for name, stem in stems.items()}


def folded(name: str) -> str:
    """The name as macOS and Windows compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def protect(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Refuse outputs that would replace an input, a folder or a device."""
    if existing := [path for path in outputs if path.exists()]:
        kept = {path.resolve() for path in inputs}
        for path in existing:
            if path.resolve() in kept:
                raise UserError(f"{path}: is an input, so is not overwritten. Give another output.")
            if not path.is_file():
                raise UserError(f"{path}: is not a plain file. Give another output.")


class Inputs:
    """The files that have been readable so far. A bad one is reported, and the rest carry on."""

    def __init__(
        self, paths: dict[str, Path], channel: int | None, kept: int | None = None
    ) -> None:
        self.files: dict[str, AudioFile] = {}
        self.failures, self._total = 0, len(paths)
        for name, path in paths.items():
            try:
                check_file_name(path)
                self.files[name] = AudioFile.open(path, channel, kept)
            except (UserError, OSError) as error:
                self.fail(name, error)

    def fail(self, name: str, error: Exception) -> None:
        logger.error("%s", error)
        self.files.pop(name, None)
        self.failures += 1

    def exit_status(self) -> int:
        if self.failures and self._total > 1:
            logger.error("%d of %d files failed, as named above.", self.failures, self._total)
        return int(self.failures > 0)
