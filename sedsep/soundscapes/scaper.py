"""Rendering JAMS files through Scaper, which is how DESED's official soundscapes are made."""

import logging
import shutil
import tempfile
import warnings
from pathlib import Path

from sedsep.audio.files import audio_info
from sedsep.errors import UserError
from sedsep.files import read_json


def render_jams(jams: Path, audio: Path, foreground: Path | None, background: Path | None) -> None:
    """Write the WAV file `audio`, and its stems in `<name>_events/` beside it.

    A source is taken from `<foreground or background>/<label>/`, or, where that is None, from
    the path that the JAMS holds. The mixture appears last: a clip that has one is complete.
    """
    try:
        import scaper
    except ImportError as error:
        raise UserError(
            f"Rendering {jams} needs Scaper ({error}). Install SoX's headers "
            "(apt-get install libsox-dev), then `pip install -e '.[scaper]'` in sedsep's folder."
        ) from None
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
        audio.unlink(missing_ok=True)
        shutil.rmtree(stems, ignore_errors=True)
        Path(scratch, stems.name).replace(stems)
        Path(scratch, audio.name).replace(audio)


def _check_sources(jams: Path, folders: dict[str, Path | None]) -> None:
    """Scaper's own errors for a missing source name neither the cause nor the JAMS."""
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
