"""Recordings that were labelled only in parts, so that the rest must not count as silence."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from sedsep.corpora.check import SLACK
from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import UserError, listed
from sedsep.labels.files import read_table
from sedsep.labels.matching import match_names

Stretches = dict[str, list[tuple[float, float]]]
"""For each recording, its labelled stretches in seconds: in order, and not touching."""


def read_stretches(path: Path, durations: dict[str, float]) -> Stretches:
    """Reads a table of `filename`, `onset` and `offset`. A blank offset is the recording's end."""
    table = read_table(path)
    if not {"filename", "onset", "offset"} <= table.roles.keys():
        raise UserError(f"{path}: needs a header with the columns filename, onset and offset.")
    names, (onsets, offsets) = table.names("filename"), table.seconds("onset", "offset")
    matches = match_names(filter(None, names), durations)
    is_filled = (names != "") | ~np.isnan(onsets) | ~np.isnan(offsets)
    ends = np.array([durations[matches[name]] if name in matches else np.nan for name in names])
    table.refuse(
        is_filled & np.isnan(ends), lambda row: f"there is no usable recording {names[row]!r}."
    )
    offsets = np.where(np.isnan(offsets), ends, offsets)
    table.refuse(
        is_filled & ~((onsets < np.minimum(offsets, ends)) & (offsets <= ends + SLACK)),
        lambda row: (
            f"a stretch needs an onset before its offset, within the {ends[row]:g} s of "
            f"{names[row]}. Leave the offset blank to go to the end."
        ),
    )
    stretches: Stretches = {}
    rows = zip(onsets, np.minimum(offsets, ends), names, strict=True)
    for onset, offset, name in sorted(row for row in rows if row[2]):
        known = stretches.setdefault(matches[name], [])
        if known and onset <= known[-1][1]:
            known[-1] = known[-1][0], max(known[-1][1], offset)
        else:
            known.append((onset, offset))
    return stretches


def cut_at_stretches(
    recordings: pd.DataFrame,
    events: pd.DataFrame,
    stretches: Stretches,
    shortest_gap: float,
    report: ValidationReport,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Makes each stretch a strongly labelled recording, and each gap an unlabelled one."""
    is_cut = recordings["recording"].isin(stretches) & ~recordings["is_mixture"]
    if not is_cut.any():
        return recordings, events
    pieces = pd.DataFrame(
        [
            piece
            for row in recordings[is_cut].to_dict("records")
            for piece in _pieces(row, stretches[row["recording"]])
            if piece["kind"] == "strong" or piece["duration"] >= shortest_gap
        ]
    )
    is_of_cut = events["filename"].isin(pieces["whole"])
    labelled = pieces.loc[pieces["kind"] == "strong", ["whole", "recording", "delay", "duration"]]
    moved = events[is_of_cut].reset_index().merge(labelled, left_on="filename", right_on="whole")
    for edge in ("onset", "offset"):
        moved[edge] = (moved[edge] - moved["delay"]).clip(0, moved["duration"]).round(9)
    moved = moved[moved["onset"] < moved["offset"]]
    if len(outside := events["filename"][is_of_cut & ~events.index.isin(moved["index"])]):
        report.warnings.append(
            f"Left out {len(outside)} events that lie outside the labelled stretches of "
            f"{listed(outside)}."
        )
    moved = moved.assign(filename=moved["recording"])[list(events)]
    return (
        pd.concat([recordings[~is_cut], pieces[list(recordings)]], ignore_index=True),
        pd.concat([events[~is_of_cut], moved], ignore_index=True),
    )


def _pieces(recording: dict, stretches: list[tuple[float, float]]) -> Iterator[dict]:
    edges = [0.0, *(edge for stretch in stretches for edge in stretch), recording["duration"]]
    for index, (start, end) in enumerate(pairwise(edges)):
        yield recording | {
            "whole": recording["recording"],
            "recording": f"{recording['recording']}[{start:.10g}-{end:.10g}]",
            "delay": start,
            "start": recording["start"] + start,
            "duration": round(end - start, 9),
            "kind": "strong" if index % 2 else "unlabelled",
        }
