"""Fetching Google's YAMNet file once, into the folder of models."""

import logging
import os
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from sedsep.downloads.archives import DamagedArchive, verify
from sedsep.errors import UserError

logger = logging.getLogger(__name__)

YAMNET = "yamnet"
"""What users write in place of a model's file."""
FILENAME = "yamnet_audio_classifier_with_metadata.tflite"
URL = f"https://storage.googleapis.com/mediapipe-assets/{FILENAME}?generation=1661875980774466"
CHECKSUM = "sha256:10c95ea3eb9a7bb4cb8bddf6feb023250381008177ac162ce169694d05c317de"
RETRY_SECONDS = (1,)
"""The file is small, so a machine without a network should hear of it soon."""


def models_folder() -> Path:
    chosen = os.environ.get("SEDSEP_MODELS")
    return Path(chosen).expanduser() if chosen else user_cache_path("sedsep", appauthor=False)


def obtain_yamnet() -> Path:
    """The checked file in the folder of models, downloaded if it is not there yet."""
    path = models_folder() / FILENAME
    if not path.exists():
        try:
            _download(path)
        except (UserError, OSError) as error:
            raise UserError(
                f"YAMNet could not be downloaded: {str(error).rstrip('.')}. On any machine, get "
                f"{URL} and save it as {path}. SEDSEP_MODELS names another folder."
            ) from None
    try:
        verify(path, CHECKSUM)
    except DamagedArchive as error:
        raise UserError(f"{error} Remove it, and it is downloaded again.") from None
    return path


def _download(path: Path) -> None:
    from sedsep.downloads.fetch import fetch  # requests is slow to import.

    if os.environ.get("SEDSEP_OFFLINE", "0") not in ("", "0"):
        raise UserError("SEDSEP_OFFLINE is set")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():  # Another process has fetched it meanwhile.
            return
        logger.info("Downloading YAMNet (4 MB, Apache-2.0) from Google into %s", path.parent)
        unchecked = path.with_suffix(".unchecked")
        try:
            fetch(URL, unchecked, RETRY_SECONDS)
            verify(unchecked, CHECKSUM)
            unchecked.replace(path)
        finally:
            unchecked.unlink(missing_ok=True)
