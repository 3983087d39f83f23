"""Reading a table of detections, and finding their recordings."""

import logging
from pathlib import Path

import pandas as pd

from sedsep.errors import UserError, listed
from sedsep.inference.inputs import find_inputs
from sedsep.labels.events import EVENT_COLUMNS
from sedsep.labels.matching import match_names
from sedsep.labels.options import LabelOptions
from sedsep.labels.reading import LabelReader
from sedsep.labels.writing import BAND_COLUMNS, DEFAULT_BAND

logger = logging.getLogger(__name__)


def read_detections(
    path: Path, audio: Path, options: LabelOptions
) -> tuple[pd.DataFrame, dict[str, Path]]:
    """The detections, named by their path below `audio`, and the file of each such name.

    The confidence and the band are NaN where the table has none.
    """
    if not audio.exists():
        raise UserError(f"{audio}: no such folder. Give the one that the detections were made in.")
    reader, files = LabelReader(options, keep_bands=True), find_inputs([audio])
    labels = reader.read(path) if options.min_confidence else reader.read_detections(path)
    reader.check_options_were_used()
    if labels.kind != "strong":
        raise UserError(f"{path}: has no onsets and offsets, so there is nothing to play.")
    events = labels.events.reindex(columns=[*EVENT_COLUMNS, "confidence", *BAND_COLUMNS])
    # Raven's tables must have a band, so one is made up for events that have none.
    events.loc[(events[BAND_COLUMNS] == DEFAULT_BAND).all(axis=1), BAND_COLUMNS] = float("nan")
    names = events["filename"].map(match_names(events["filename"], files))
    if len(missing := events["filename"][names.isna()]):
        if not options.skip_missing_audio:
            raise UserError(
                f"{path}: has detections in {listed(missing)}, which {audio} lacks. Give the "
                "folder that holds them as --audio, or leave them out with --skip-missing-audio."
            )
        logger.warning("Left out the detections in missing recordings: %s.", listed(missing))
    events = events.assign(filename=names)[names.notna()]
    if events.empty:
        raise UserError(f"{path}: has no detections to review.")
    return events.drop_duplicates(EVENT_COLUMNS, ignore_index=True), files
