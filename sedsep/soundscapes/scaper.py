"""Rendering JAMS files through Scaper, which is how DESED's official soundscapes are made."""

import importlib
import logging
import tempfile
import warnings
from pathlib import Path
from types import ModuleType

from sedsep.audio.files import audio_info
from sedsep.downloads.archives import merge
from sedsep.errors import UserError
from sedsep.files import read_json


def require_scaper(purpose: object) -> ModuleType:
    """Import Scaper, or say how to install it."""
    try:
        return importlib.import_module("scaper")
    except ImportError as error:
        raise UserError(
            f"Rendering {purpose} needs Scaper ({error}). Install SoX's headers "
            "(apt-get install libsox-dev), then `pip install -e '.[scaper]'` in sedsep's folder."
        ) from None


def render_jams(jams: Path, audio: Path, foreground: Path | None, background: Path | None) -> None:
    """Write the WAV file `audio`, and its stems in `<name>_events/` beside it.

    Files that exist are kept: they may be a corpus's official audio. A source is taken from
    `<foreground or background>/<label>/`, or, where that is None, from the path in the JAMS.
    """
    scaper = require_scaper(jams)
    from jams import JamsError

    _check_sources(jams, {"foreground": foreground, "background": background})
    stems = audio.with_name(f"{audio.stem}_events")
    audio.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".", suffix=".partial", dir=audio.parent) as scratch,
        warnings.catch_warnings(),
    ):
        # Both are true of every official file, and would be said thousands of times.
        warnings.filterwarnings("ignore", "Couldn't find original_duration|Reverb is on")
        level = logging.root.level
        try:
            scaper.generate_from_jams(
                str(jams),
                str(Path(scratch, audio.name)),
                fg_path=foreground and str(foreground),
                bg_path=background and str(background),
                save_isolated_events=True,
            )
        except (scaper.scaper_exceptions.ScaperError, JamsError, KeyError, ValueError) as error:
            raise UserError(f"{jams}: Scaper cannot render it: {error!r}") from None
        finally:
            logging.root.setLevel(level)  # Scaper leaves all logging off when it fails.
        merge(Path(scratch, stems.name), stems)
        merge(Path(scratch, audio.name), audio)


def _check_sources(jams: Path, folders: dict[str, Path | None]) -> None:
    """Check that every source exists, since Scaper's own error would not name the JAMS file."""
    try:
        sources = [
            (folders[observation["value"]["role"]], Path(observation["value"]["source_file"]))
            for annotation in read_json(jams)["annotations"]
            if annotation["namespace"] == "scaper"
            for observation in annotation["data"]
        ]
    except OSError as error:
        raise UserError(f"{jams}: {error.strerror}.") from None
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{jams}: not a JAMS file as Scaper writes them: {error!r}") from None
    if not sources:
        raise UserError(f"{jams}: names no sound for Scaper to render.")
    for folder, written in sources:
        try:
            audio_info(folder.joinpath(*written.parts[-2:]) if folder else written)
        except UserError as error:
            raise UserError(f"{error} {jams} needs it: is the soundbank complete?") from None
