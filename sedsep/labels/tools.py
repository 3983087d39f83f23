"""Turning the tables of particular programs into ordinary tables with one event in each row."""

import json
import logging
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from sedsep.errors import UserError
from sedsep.labels.cells import clean_label, escape_formula
from sedsep.labels.columns import find_column, normalise
from sedsep.labels.table import Table, column_option, make_table

log = logging.getLogger(__name__)

_LABEL_STUDIO_REGIONS = re.compile(r'\[\s*\{.*"labels"', re.DOTALL)
# Label Studio stores an upload under a prefix of its own, and serves local files by a query.
_LABEL_STUDIO_PREFIX = re.compile(r"^/data/(upload/\d+/([0-9a-f]{8}-)?|local-files/\?d=)")


def standardise(table: Table) -> Table:
    if "tier" in table.roles:
        return _choose_tier(table)
    if table.tool == "DAS":
        # DAS lists a class that has no events in a row without times.
        return table.without(table.column("onset").missing() & table.column("offset").missing())
    if table.tool == "Audition":
        _require_decimal_times(table)
    if is_birdnet(table) and "event_label" in table.implied:
        return _keep_common_names(table)
    if "onset" not in table.roles and (position := _find_regions(table)) is not None:
        return _expand_regions(table, position)
    return table


def is_birdnet(table: Table) -> bool:
    headings = set(map(normalise, table.header))
    is_named = re.search(r"(^|\.)birdnet[._]", Path(table.origin).name, re.IGNORECASE)
    return bool(is_named) or {"commonname", "confidence"} <= headings


def is_detector_output(table: Table) -> bool:
    """Whether a confidence in `table` is a detector's score for an event, not a soft label."""
    return table.tool == "sedsep" or "selection" in table.roles or is_birdnet(table)


def _choose_tier(table: Table) -> Table:
    """Tiers may hold different things, such as calls and notes, so the user chooses among them."""
    (position,) = table.roles["tier"]
    if table.is_chosen("event_label"):
        return table
    tiers, wanted = table.at(position).map(clean_label, object), table.chosen.get("event_label")
    names = [name for name in dict.fromkeys(tiers) if name]
    if wanted and not wanted.isdigit():
        header = list(table.header)
        if clean_label(wanted) in names:
            header[table.roles["event_label"][0]] = wanted
        elif names:
            log.warning(f"{table.origin}: has no labels in the tier {wanted!r}, only in others.")
        return replace(table.without(tiers != clean_label(wanted)), header=header)
    if len(names) > 1:
        text = table.implied["event_label"]
        raise UserError(
            f"{table.origin}: has labels in the tiers {', '.join(map(repr, names))}. Choose one, "
            f"as in {column_option('event_label', names[0])}. To read all tiers, give "
            f"{column_option('event_label', text)}; to make each tier a class, "
            f"{column_option('event_label', table.implied['tier'])}."
        )
    return table


def _require_decimal_times(table: Table) -> None:
    formats = table.at(find_column(table.header, "time format")[0])
    table.refuse(
        formats.map(lambda name: name.lower() not in ("", "decimal"), bool),
        lambda row: (
            f"the time format is {formats[row]!r}. Set Audition's time display to Decimal, and "
            "export the markers again."
        ),
    )


def _keep_common_names(table: Table) -> Table:
    """For Audacity, BirdNET writes `Strix aluco, Tawny Owl`. Its other tables give `Tawny Owl`."""
    cells = table.cells.copy()
    for position in table.roles.get("event_label", []):
        cells[:, position] = table.at(position).map(lambda name: name.split(", ", 1)[-1], object)
    return replace(table, cells=cells)


def _find_regions(table: Table) -> int | None:
    """The column in which Label Studio lists each recording's regions as JSON."""
    for position in [*table.roles.get("event_label", []), *range(len(table.header))]:
        first = next((cell for cell in table.cells[:, position] if cell not in ("", "[]")), "")
        if _LABEL_STUDIO_REGIONS.match(first):
            return position
    return None


def _expand_regions(table: Table, position: int) -> Table:
    if "filename" not in table.roles:
        raise table.missing_column("filename")
    rows, sources = [], []
    for row, name in enumerate(table.names("filename")):
        if _LABEL_STUDIO_PREFIX.match(name):
            name = unquote(_LABEL_STUDIO_PREFIX.sub("", name))
        try:
            events = [
                [name, str(region["start"]), str(region["end"]), escape_formula(label)]
                for region in json.loads(table.cells[row, position].strip() or "[]")
                for label in region["labels"] or [""]
            ]
        except (KeyError, TypeError, ValueError, RecursionError):
            raise UserError(
                f"{table.locate(row)}: {table.heading(position)!r} holds JSON, but not Label "
                "Studio's audio regions, which each have a start, an end and labels."
            ) from None
        rows += events or [[name, "", "", ""]]
        sources += [row] * (len(events) or 1)
    header = ["filename", "onset", "offset", "event_label"]
    return make_table(table.origin, header, rows, lambda row: table.locate(sources[row]))
