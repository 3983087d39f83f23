"""Adding reviewed detections to training. They never change the split, or a held-out label."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import listed
from sedsep.labels.events import EVENT_COLUMNS


def place_verdicts(
    verdicts: pd.DataFrame,
    recordings: pd.DataFrame,
    windows: pd.DataFrame,
    classes: Collection[str],
    report: ValidationReport,
) -> pd.DataFrame:
    """The verdicts that can be trained on, each timed within the windows that it touches.

    `windows` have been split. `classes` are those of the other labels, if there are any.
    """
    verdicts = _of_known_classes(verdicts, classes, report)
    files = recordings.set_index("recording").loc[verdicts["filename"], ["path", "start"]]
    windows = windows[~windows["is_mixture"]]
    rows_of_file = windows.groupby("path").indices
    names, starts, ends = (windows[column].to_numpy() for column in ("filename", "start", "end"))
    is_trained = (windows["used"] & (windows["split"] == "train")).to_numpy()
    pieces, unused = [], []
    for verdict, file in zip(verdicts.itertuples(), files.itertuples(), strict=True):
        onset, offset = file.start + verdict.onset, file.start + verdict.offset
        rows = rows_of_file.get(file.path, np.arange(0))
        rows = rows[is_trained[rows] & (starts[rows] < offset - 1e-6) & (onset + 1e-6 < ends[rows])]
        unused += [] if len(rows) else [verdict.filename]
        for row in rows:
            times = (np.clip([onset, offset], starts[row], ends[row]) - starts[row]).round(9)
            pieces.append((names[row], *times, verdict.event_label, verdict.present))
    if unused:
        report.warnings.append(
            f"Left out the verdicts on audio that is not trained on ({len(unused)}), so that the "
            f"held-out sets stay as they are: {listed(unused)}."
        )
    return pd.DataFrame(pieces, columns=list(verdicts)).astype(verdicts.dtypes)


def _of_known_classes(
    verdicts: pd.DataFrame, classes: Collection[str], report: ValidationReport
) -> pd.DataFrame:
    """A class that the other labels lack would be taught as absent from all of their audio."""
    accepted = verdicts["event_label"][verdicts["present"]]
    if classes and (new := sorted(set(accepted) - set(classes))):
        report.warnings.append(
            f"Not learnt, since only a review has them: {listed(new)}. To add a class, label it "
            "in the labelled recordings too."
        )
    return verdicts[verdicts["event_label"].isin(classes or accepted)]


def with_missed_events(
    events: pd.DataFrame, verdicts: pd.DataFrame, windows: pd.DataFrame
) -> pd.DataFrame:
    """Adds accepted events that a labelled window lacks, or training would get both answers."""
    labelled = windows["filename"][windows["kind"] == "strong"]
    accepted = verdicts.loc[
        verdicts["present"] & verdicts["filename"].isin(labelled), EVENT_COLUMNS
    ]
    pairs = accepted.reset_index().merge(events, on=["filename", "event_label"], suffixes=("", "_"))
    is_overlap = (pairs["onset"] < pairs["offset_"]) & (pairs["onset_"] < pairs["offset"])
    missed = accepted.drop(pairs["index"][is_overlap])
    return pd.concat([events, missed], ignore_index=True) if len(missed) else events
