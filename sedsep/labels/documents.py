"""JSON label files, as tables: JAMS, and the JSON that sedsep writes."""

import json
from typing import Any

import numpy as np

from sedsep.errors import UserError
from sedsep.labels.cells import escape_formula
from sedsep.labels.table import Table

Record = dict[str, Any]


def parse_document(text: str, origin: str) -> Table:
    try:
        records = _records(json.loads(text))
        header = list(dict.fromkeys(key for record in records.values() for key in record))
        rows = [[_cell(record.get(key)) for key in header] for record in records.values()]
    except json.JSONDecodeError as error:
        raise UserError(f"{origin}:{error.lineno}: not valid JSON: {error.msg}.") from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(
            f"{origin}: not a label file ({cause}). Expected JAMS, or JSON whose 'events' "
            "each have a filename, onset, offset and event_label."
        ) from None
    cells = np.array(rows, dtype=object).reshape(len(rows), len(header))
    return Table(origin, header, cells, lambda row: f"{origin}, {list(records)[row]}")


def _cell(value: Any) -> str:
    """As a delimited table would hold it."""
    if isinstance(value, str):
        return escape_formula(value)
    return "" if value is None else str(value)


def _records(document: Any) -> dict[str, Record]:
    """Rows, by their place in the document."""
    if isinstance(document, list):
        document = {"events": document}
    if "annotations" in document:
        return _jams_records(document["annotations"])
    names = enumerate(document.get("filenames", []), 1)
    files = {f"filename {n}": {"filename": name, "onset": None} for n, name in names}
    return files | {f"event {n}": event for n, event in enumerate(document["events"], 1)}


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
