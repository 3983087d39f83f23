"""Setting an experiment aside, so that its folder can be trained again."""

import itertools
import logging
from pathlib import Path

from sedsep.provenance import DONE, MODEL, RECORD

logger = logging.getLogger(__name__)

# The record is moved last, so that a run that is killed meanwhile moves the rest next time.
FILES = (
    DONE,
    MODEL,
    "checkpoint.*",
    "history.json",
    "config.yaml",
    "train.log",
    "events.*",
    RECORD,
)


def retrain_if_finished(folder: Path) -> None:
    """An unfinished training is resumed, so that the same command can follow an interruption."""
    if (folder / DONE).exists():
        set_aside(folder, "--retrain true asks for it")


def set_aside(folder: Path, reason: str) -> None:
    """Move an experiment's files into `replaced/`, so that it starts anew and nothing is lost."""
    if files := [path for pattern in FILES for path in folder.glob(pattern)]:
        places = (folder / "replaced" / str(number) for number in itertools.count(1))
        place = next(place for place in places if not place.exists())
        place.mkdir(parents=True)
        for path in files:
            path.rename(place / path.name)
        logger.warning("Training again: %s. The earlier experiment is in %s.", reason, place)
