"""Turning a table of text into checked labels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, cached_property

import numpy as np
import pandas as pd

from sedsep.labels import ambiguity, raven
from sedsep.labels.cells import MISSING, clean_label, parse_confidence, parse_number
from sedsep.labels.columns import find_column, suggests_time
from sedsep.labels.events import EVENT_COLUMNS, TAG_COLUMNS, Labels, no_events, no_tags
from sedsep.labels.matching import match_names, stem
from sedsep.labels.options import SOFT_LABEL_THRESHOLD
from sedsep.labels.soft import is_segmented, join_segments
from sedsep.labels.table import Table, column_option
from sedsep.labels.tools import is_birdnet, is_detector_output
from sedsep.labels.verdicts import is_review, read_verdicts
from sedsep.labels.writing import BAND_COLUMNS

NO_CALL = "nocall"
"""BirdNET's and BirdCLEF's label for audio in which there is nothing."""

_PRESENT = {"present", "1", "true", "t", "yes", "y", "pos", "positive", ""}
_SAYS_ABSENT = {"notpresent", "absent", "neg", "negative"}
_NOT_PRESENT = _SAYS_ABSENT | {
    "0",
    "false",
    "f",
    "no",
    "n",
    "uncertain",
    "unsure",
    "unk",
    "unknown",
}


class Interpreter:
    """Takes the chosen classes from tables, and counts the rows that it leaves out."""

    def __init__(
        self, classes: Sequence[str], durations: Mapping[str, float], keep_bands: bool = False
    ) -> None:
        self.durations, self.keep_bands = durations, keep_bands
        self.wanted = set(map(clean_label, classes))
        self.classes_seen: set[str] = set()
        self.left_out: Counter[str] = Counter()
        """The number of rows that were not taken for events, by the reason."""

    def interpret(self, table: Table, recording: str, min_confidence: float | None) -> Labels:
        """The labels in `table`, which belong to `recording` unless the table names its own."""
        if not table.header:
            return Labels(no_events(), no_tags(), [recording], "strong")
        if is_review(table):
            return self._review(table)
        ambiguity.check_labels_are_classes(table)
        if "filename" in table.roles:
            ambiguity.check_filename_column(table)
            ambiguity.check_names_are_unique(table)
        if "onset" in table.roles:
            return self._strong(table, recording, min_confidence)
        others = set(range(len(table.header))).difference(
            *(table.roles.get(role, []) for role in ("filename", "event_label"))
        )
        if "filename" not in table.roles or any(suggests_time(table.header[i]) for i in others):
            raise table.missing_column("onset")
        files, labels = table.filenames(), table.names("event_label")
        table.require_filenames(files, labels != "")
        if "event_label" in table.roles:
            is_true = self._true_rows(table, labels != "", _confidence(table), min_confidence)
            tags = self._tags(files[is_true], labels[is_true])
            return Labels(no_events(), tags, _distinct(files), "weak")
        if sum(bool(heading.strip()) for heading in table.header) > len(table.roles):
            raise table.missing_column("event_label")
        return Labels(no_events(), no_tags(), _distinct(files), "unlabelled")

    def _review(self, table: Table) -> Labels:
        verdicts = read_verdicts(table)
        verdicts = verdicts[self._is_wanted(verdicts["event_label"].to_numpy(object))]
        events = verdicts.loc[verdicts["present"], EVENT_COLUMNS].reset_index(drop=True)
        return Labels(events, no_tags(), _distinct(table.filenames()), "strong", verdicts)

    def _tags(self, files: np.ndarray, lists: np.ndarray) -> pd.DataFrame:
        pairs = [
            (name, label.strip())
            for name, labels in zip(files, lists, strict=True)
            for label in re.split("[,;]", labels)
            if label.strip()
        ]
        tags = pd.DataFrame(pairs, columns=TAG_COLUMNS).drop_duplicates()
        return tags[self._is_wanted(tags["event_label"].to_numpy(object))].reset_index(drop=True)

    def _strong(self, table: Table, recording: str, min_confidence: float | None) -> Labels:
        onsets, offsets = _times(table)
        timed = ~(np.isnan(onsets) & np.isnan(offsets))
        files, labels = table.filenames(), table.names("event_label")
        if "event_label" not in table.roles and timed.any():
            raise table.missing_column("event_label")
        is_raven = "selection" in table.roles or "file_offset" in table.roles
        if "filename" not in table.roles or (is_raven and not files.any()):
            ambiguity.check_one_recording(table, recording, self._has_audio(recording))
            files, filenames = np.full(len(files), recording, object), [recording]
        else:
            filenames = _distinct(files)
            ambiguity.check_first_column(table, filenames, self._has_audio)
        events = {"filename": files, "onset": onsets, "offset": offsets, "event_label": labels}
        if is_raven:
            events["event_label"] = labels = raven.labels_across_views(table, events)
        is_wanted = self._is_wanted(labels)
        _check_events(table, events, timed, is_wanted)
        if is_raven:
            timed &= ~raven.repeated_selections(table, events)
        confidence = _confidence(table)
        rows = np.flatnonzero(self._true_rows(table, timed & is_wanted, confidence, min_confidence))
        within_files: raven.Columns = {}
        if is_raven:
            rows, within_files = self._raven_pieces(table, events, timed, rows)
        if confidence is not None:
            events["confidence"] = confidence
        if self.keep_bands:
            events |= _bands(table)
        frame = pd.DataFrame({c: cells[rows] for c, cells in events.items()} | within_files)
        is_thresholded = min_confidence != 0 and not is_detector_output(table)
        lengths = (offsets - onsets)[timed]
        if confidence is not None and is_thresholded and is_segmented(lengths, confidence[timed]):
            frame = join_segments(frame)
        filenames = list(dict.fromkeys([*filenames, *within_files.get("filename", [])]))
        return Labels(frame, no_tags(), filenames, "strong")

    def _raven_pieces(
        self, table: Table, events: raven.Columns, timed: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, raven.Columns]:
        """The source rows and the times of the events in `rows`, each within its own file."""
        starts = raven.file_starts(table, events, timed)
        # BirdNET analyses each file alone, though its last window may pass the file's end.
        may_cross = "filename" in table.roles and {"file_offset", "end_file"} & table.roles.keys()
        if is_birdnet(table) or not (may_cross and timed.any()):
            times = {c: events[c] for c in ("onset", "offset")}
            shifted = {c: np.where(starts, (t - starts).round(9), t) for c, t in times.items()}
            return rows, {c: t[rows] for c, t in shifted.items()}
        duration_of = cache(self._duration_of)
        sources, pieces = raven.split_between_files(table, events, timed, starts, duration_of)
        kept = np.isin(sources, rows)
        return sources[kept], {c: cells[kept] for c, cells in pieces.items()}

    def _is_wanted(self, labels: np.ndarray) -> np.ndarray:
        codes, classes = pd.factorize(labels)
        self.classes_seen.update(classes)
        is_wanted = [
            name in self.wanted if self.wanted else name.lower() != NO_CALL for name in classes
        ]
        return np.array(is_wanted, bool)[codes]

    def _true_rows(
        self, table: Table, rows: np.ndarray, confidence: np.ndarray | None, threshold: float | None
    ) -> np.ndarray:
        """Those of `rows` that are neither marked as absent nor less confident than `threshold`."""
        is_absent = rows & _absent_rows(table)
        self.left_out["marked as not present, or as uncertain"] += int(is_absent.sum())
        rows = rows & ~is_absent
        if threshold is None and not is_detector_output(table):
            ambiguity.check_no_soft_values(table)
            threshold = SOFT_LABEL_THRESHOLD
        if confidence is None or not threshold:
            return rows
        is_low = rows & (confidence < threshold)
        reason = f"with a confidence below {threshold:g} (--min-confidence 0 keeps them)"
        self.left_out[reason] += int(is_low.sum())
        return rows & ~is_low

    def _has_audio(self, name: str) -> bool:
        return stem(name) in self._recordings_by_stem

    def _duration_of(self, name: str) -> float | None:
        matches = match_names([name], self._recordings_by_stem.get(stem(name), []))
        return self.durations[matches[name]] if matches else None

    @cached_property
    def _recordings_by_stem(self) -> dict[str, list[str]]:
        recordings: dict[str, list[str]] = {}
        for name in self.durations:
            recordings.setdefault(stem(name), []).append(name)
        return recordings


def _distinct(files: np.ndarray) -> list[str]:
    return [name for name in pd.unique(files) if name]


def _confidence(table: Table) -> np.ndarray | None:
    if "confidence" not in table.roles:
        return None
    column = table.column("confidence")
    values = column.map(parse_confidence, float)
    is_text = ~np.isfinite(values) & ~column.missing()
    # A column of grades, such as "sure" or 1 to 5, is just an extra column.
    if is_text.any() and ((values > 0) & (values < 1)).any():
        table.refuse(
            is_text,
            lambda row: (
                f"confidence {column[row][:40]!r} is not a number, as others are. Correct it, or "
                f"ignore the column with {column_option('confidence', '')} and nothing after it."
            ),
        )
    return values if np.isfinite(values).any() and not is_text.any() else None


def _bands(table: Table) -> dict[str, np.ndarray]:
    """The events' frequencies, from Raven's columns or from those of `BAND_COLUMNS`."""
    return {
        column: table.at(found[0]).map(parse_number, float)
        for column, in_raven in zip(BAND_COLUMNS, ("Low Freq (Hz)", "High Freq (Hz)"), strict=True)
        if (found := find_column(table.header, column) or find_column(table.header, in_raven))
    }


def _absent_rows(table: Table) -> np.ndarray:
    """The rows that say that their class is not there, as AudioSet's `NOT_PRESENT` does."""
    column = table.column("present")
    if "present" not in table.roles and not table.is_chosen("present"):
        unknown = ambiguity.unknown_columns(table).values()
        few_valued = (column for column in unknown if len(column.values) < 10)
        column = next((c for c in few_valued if _SAYS_ABSENT & set(map(_word, c.values))), column)
    table.refuse(
        column.map(lambda cell: _word(cell) not in _PRESENT | _NOT_PRESENT, bool),
        lambda row: (
            f"{column[row][:40]!r} says neither present nor absent. Write yes or no, or ignore "
            f"the column with {column_option('present', '')} and nothing after it."
        ),
    )
    return column.map(lambda cell: _word(cell) in _NOT_PRESENT, bool)


def _word(cell: str) -> str:
    return re.sub(r"[\s_-]|\.0$", "", cell.lower())


def _times(table: Table) -> list[np.ndarray]:
    prefers_duration = table.is_chosen("duration") and not table.is_chosen("offset")
    if "offset" in table.roles and not (prefers_duration and "duration" in table.roles):
        return table.seconds("onset", "offset")
    onsets, durations = table.seconds("onset", "duration")
    if "duration" not in table.roles and np.isfinite(onsets).any():
        raise table.missing_column("offset")
    return [onsets, (onsets + durations).round(9)]


def _check_events(
    table: Table, events: dict[str, np.ndarray], timed: np.ndarray, is_wanted: np.ndarray
) -> None:
    files, onsets, offsets, labels = events.values()
    table.require_filenames(files, timed)
    labelled = timed.copy()
    labelled[~timed] = [label not in MISSING for label in labels[~timed]]
    table.refuse(
        is_wanted & labelled & np.isnan(onsets + offsets),
        lambda row: (
            f"the event lacks its onset or offset ({files[row]}, {labels[row]}). Give both; "
            "a recording without events has a row with only its filename."
        ),
    )
    table.refuse(
        is_wanted & timed & (labels == ""),
        lambda row: (
            f"the event at {onsets[row]} s has no label ({files[row]}). Name its class, or leave "
            "it out by listing the classes to read with --class."
        ),
    )
    table.refuse(
        offsets < onsets,
        lambda row: (
            f"offset {offsets[row]} is before onset {onsets[row]} ({files[row]}, {labels[row]}). "
            "Are the columns swapped?"
        ),
    )
