"""Refusing a table where an unknown column might change what its rows mean."""

import re
from collections.abc import Callable

import pandas as pd

from sedsep.errors import UserError
from sedsep.labels.cells import MISSING, is_audio_name, is_number, parse_confidence
from sedsep.labels.columns import normalise, usual_role
from sedsep.labels.matching import stem
from sedsep.labels.table import Column, Table, column_option, unnamed_columns_error

# These match normalised headings.
_RECORDING = re.compile(r"file|wav|audio|clip|record|path|video|ytid|track|take|utt|session")
_PLACE = re.compile(
    r"(site|station|location|deployment|recorder|device|plot|point|session|dir|date|day|night)"
    r"(id|name|code|no|number)?"
)
_DESCRIBES_EVENT = re.compile(
    r"freq|hz$|^(channel|view|quality|sex|annotator|observer|description|timeformat|type)$"
)
_SOFT_VALUE = re.compile(r"value|weight|activ|agree|strength|soft|prob|conf|score|certain")
# What audio editors call their kinds of marker.
_MARKER_TYPES = {"cue", "marker", "region", "range", "subclip", "cd track", "interval", "point"}


def unknown_columns(table: Table) -> dict[str, Column]:
    """The columns that have neither a role nor a known heading, by heading."""
    used = {position for positions in table.roles.values() for position in positions}
    return {
        table.heading(position): table.at(position)
        for position, heading in enumerate(table.header)
        if position not in used and not usual_role(heading)
    }


def check_one_recording(table: Table, recording: str, has_audio: bool) -> None:
    """Before giving all rows to `recording`, make sure that no column names other recordings.

    If there is audio of that name, only a column of file names raises doubt.
    """
    if table.is_chosen("filename"):
        return
    is_about_one_sound = "selection" in table.roles or bool(table.tool)
    for heading, column in unknown_columns(table).items():
        values = [value for value in dict.fromkeys(column.values) if value not in MISSING]
        if all(stem(value) == stem(recording) for value in values):
            continue
        is_doubtful = not has_audio and _may_be_names(heading, column, values, is_about_one_sound)
        if is_doubtful or any(map(is_audio_name, values)):
            raise UserError(
                f"{table.origin}: no column is known as the filename, but {heading!r} (such as "
                f"{values[0][:40]!r}) may name the recordings. If it does, give "
                f"{column_option('filename', heading)}. If all rows are about {recording}, give "
                f"{column_option('filename', '')} with nothing after it."
            )


def _may_be_names(
    heading: str, column: Column, values: list[str], is_about_one_sound: bool
) -> bool:
    """Raven, ELAN and the like label one sound, so their extra columns are mostly measurements."""
    is_numeric = all(map(is_number, values))
    suggests_recording = bool(_RECORDING.search(normalise(heading)))
    if is_about_one_sound:
        suggests_place = bool(_PLACE.fullmatch(normalise(heading)))
        return (suggests_recording or suggests_place) and not is_numeric and len(values) > 1
    if is_numeric and not all(map(str.isdigit, values)):
        return False
    is_harmless = _DESCRIBES_EVENT.search(normalise(heading)) or _counts_rows(column)
    return suggests_recording or (len(values) > 1 and not is_harmless)


def _counts_rows(column: Column) -> bool:
    numbers = [value for value in column.values[column.codes] if value]
    return any(numbers == [str(first + i) for i in range(len(numbers))] for first in (0, 1))


def check_first_column(table: Table, names: list[str], has_audio: Callable[[str], bool]) -> None:
    """Without a header, a first column that names no file may hold tiers, speakers or classes."""
    if "filename" in table.implied and not table.is_chosen("filename") and names:
        files = (name for name in names if is_audio_name(name) or re.search(r"[/\\]", name))
        if not any(files) and not any(map(has_audio, names)):
            raise unnamed_columns_error(*table.example_row())


def check_filename_column(table: Table) -> None:
    """A column such as `path` may hold only the folder, with the file's name in another."""
    positions = table.roles["filename"]
    if table.is_chosen("filename") or any(map(is_audio_name, table.column("filename").values)):
        return
    for position, heading in enumerate(table.header):
        if position not in positions and usual_role(heading) in ("", "filename"):
            names = set(filter(is_audio_name, table.at(position).values))
            if len(names) > len(set(table.column("filename").values) - {""}) > 0:
                raise UserError(
                    f"{table.origin}: {table.heading(position)!r} names more recordings than "
                    f"{table.heading(positions[0])!r} does. Choose one, as in "
                    f"{column_option('filename', table.heading(position))}."
                )


def check_names_are_unique(table: Table) -> None:
    """Recorders at two sites give their files the same names, which a column may tell apart."""
    if "folder" in table.roles or table.is_chosen("folder"):
        return
    for position, heading in enumerate(table.header):
        if _PLACE.fullmatch(normalise(heading)) and position not in table.roles["filename"]:
            places = table.at(position).map(str, object)
            rows = pd.DataFrame({"name": table.names("filename"), "place": places})
            rows = rows[(rows != "").all(axis=1)].drop_duplicates()
            if len(shared := rows["name"][rows["name"].duplicated()]):
                raise UserError(
                    f"{table.origin}: {shared.iloc[0]} has more than one {heading!r}, so may be "
                    f"several recordings. If that column names their folders, give "
                    f"{column_option('folder', heading)}. If not, give "
                    f"{column_option('folder', '')} with nothing after it."
                )


def check_labels_are_classes(table: Table) -> None:
    """`Type` may hold the kind of marker, and `name` the recording, instead of the class."""
    is_name = table.tool == "DAS" and not table.is_chosen("event_label")
    if is_name and any(map(is_audio_name, table.column("event_label").values)):
        raise table.missing_column("event_label")
    headings = [table.heading(position) for position in table.roles.get("event_label", [])]
    if list(map(normalise, headings)) == ["type"] and not table.is_chosen("event_label"):
        values = {value.lower() for value in table.column("event_label").values if value}
        if values and values <= _MARKER_TYPES:
            raise UserError(
                f"{table.origin}: {headings[0]!r} holds kinds of marker ({min(values)}), not "
                f"classes. Choose their column with {column_option('event_label', 'HEADING')}."
            )


def check_no_soft_values(table: Table) -> None:
    if "confidence" in table.roles or table.is_chosen("confidence"):
        return
    for heading, column in unknown_columns(table).items():
        if _SOFT_VALUE.search(normalise(heading)) or (heading.isdigit() and not table.tool):
            values = [parse_confidence(value) for value in column.values if value not in MISSING]
            if values and all(0 <= value <= 1 for value in values) and min(values) < 1:
                raise UserError(
                    f"{table.origin}: {heading!r} has values from 0 to 1, which may be soft "
                    f"labels. If so, give {column_option('confidence', heading)}. If not, give "
                    f"{column_option('confidence', '')} with nothing after it."
                )
