"""Parsing JSON into a table: JAMS, lists of events, and the JSON that sedsep writes."""

import json
from dataclasses import replace
from typing import Any

from sedsep.errors import UserError
from sedsep.labels.cells import escape_formula, escape_name
from sedsep.labels.columns import find_roles
from sedsep.labels.table import Table, make_table
from sedsep.limits import check_table_size

Record = dict[str, Any]


def parse_document(text: str, origin: str) -> Table:
    try:
        document = json.loads(text)
        records = _records(document)
        header = list(dict.fromkeys(key for record in records.values() for key in record))
        check_table_size(origin, len(records), len(header))
        rows = [[_cell(key, record.get(key)) for key in header] for record in records.values()]
    except json.JSONDecodeError as error:
        raise UserError(f"{origin}:{error.lineno}: not valid JSON: {error.msg}.") from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(
            f"{origin}: not a label file ({cause}). Expected JAMS, or JSON whose 'events' "
            "each have a filename, onset, offset and event_label."
        ) from None
    if {"data", "annotations"} <= set(header):
        raise UserError(
            f"{origin}: is Label Studio's full export. Export the project as JSON-MIN or CSV."
        )
    is_ours = isinstance(document, dict) and "filenames" in document
    if is_ours and not header:
        header = ["filename", "onset"]
    table = make_table(origin, header, rows, lambda row: f"{origin}, {list(records)[row]}")
    return replace(table, tool="sedsep" if is_ours else "")


def _cell(key: str, value: Any) -> str:
    """The text that a delimited table would hold for `value`."""
    if isinstance(value, str):
        return escape_name(value) if key == "filename" else escape_formula(value)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _records(document: Any) -> dict[str, Record]:
    """The rows, each under a description of its place in the document."""
    if isinstance(document, list):
        document = {"events": document}
    if "annotations" in document:
        return _jams_records(document["annotations"])
    names = enumerate(document.get("filenames", []), 1)
    files = {f"filename {n}": {"filename": name, "onset": None} for n, name in names}
    # A recording that is named once, above its events, belongs to each of them.
    shared = {key: value for key, value in document.items() if _names_recording(key, value)}
    return files | {f"event {n}": shared | event for n, event in enumerate(document["events"], 1)}


def _names_recording(key: str, value: Any) -> bool:
    return isinstance(value, str) and "filename" in find_roles([key])


def _jams_records(annotations: list[Record]) -> dict[str, Record]:
    records = {}
    for index, annotation in enumerate(annotations, 1):
        for number, observation in enumerate(annotation["data"], 1):
            label = observation["value"]
            if annotation["namespace"] == "scaper":
                if label["role"] == "background":
                    continue
                label = label["label"]
            if not isinstance(label, str):
                raise ValueError(f"its {annotation['namespace']} annotation holds no classes")
            records[f"annotation {index}, observation {number}"] = {
                "onset": observation["time"],
                "duration": observation["duration"],
                "event_label": label,
                "confidence": observation.get("confidence"),
            }
    return records
