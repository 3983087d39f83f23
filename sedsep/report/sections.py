"""From the rows of `results.json` to the sections of the report."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sedsep.report import wording
from sedsep.report.document import Cell, Section, Table
from sedsep.report.entries import MAX_CONFIRMED_CLASSES, Row
from sedsep.scoring.criteria import DCASE, Criteria

INTERVALS = (
    "Brackets hold 95% bootstrap intervals, over the groups that a table's title counts, or else "
    "over its recordings or clips. A set of fewer than five has none."
)


def result_sections(
    rows: Sequence[Row], headline_set: str | None, criteria: Criteria = DCASE
) -> list[Section]:
    detection = [row for row in rows if wording.is_detection(row)]
    separation = [row for row in rows if not wording.is_detection(row)]
    groups = wording.by_set(detection, headline_set)
    further = _folded(
        _scores(group, [key for key in wording.FURTHER if key not in wording.headline(group[0])])
        for group in groups
    )
    sections = [
        _detection(groups, criteria),
        _differences(groups),
        _precision_and_recall(groups),
        _background(groups),
        _separation(wording.by_set(separation)),
        Section("Further detection metrics", [], further, is_detail=True),
        _official(rows),
    ]
    return [section for section in sections if section.tables]


def _detection(groups: Sequence[Sequence[Row]], criteria: Criteria) -> Section:
    rows = [row for group in groups for row in group]
    protocol = (
        "the papers' protocol: threshold 0.5, a median of 7 frames, and in late fusion p = q = 1."
    )
    if tuning_set := next((row["tuned_on"] for row in rows if row["tuned_on"]), None):
        notes = [f"Tuned on the set {tuning_set}. Untuned rows follow {protocol}", INTERVALS]
    else:
        notes = [f"There is no tuning set, so all rows follow {protocol}", INTERVALS]
    if seeds := max((len(row.get("runs", ())) for row in rows), default=0):
        notes.append(f"Scores are means over {seeds} seeds, ± their standard deviation.")
    tables = _folded(
        (_scores(group, wording.headline(group[0])) for group in groups), but_first=True
    )
    paragraphs = [" ".join(notes), wording.describe_criteria(criteria)]
    paragraphs += [note for group in groups for note in wording.psds_note(group[0])]
    if any("true_stems" in row for row in rows):
        paragraphs.append(
            "The bound is what perfect separation would give: the detector hears each true event "
            "alone, over a fainter background, and its scores are max-pooled."
        )
    return Section("Detection", [*paragraphs, *_confirmation(rows)], tables)


def _precision_and_recall(groups: Sequence[Sequence[Row]]) -> Section:
    note = (
        "Precision is the share of detections that are right, and recall the share of true events "
        "that are found. Both are means over classes."
    )
    keys = wording.PRECISION_AND_RECALL
    tables = [_scores(group, keys) for group in groups if wording.present(keys, group)]
    return Section("Precision and recall", [note], _folded(tables, but_first=True))


def _confirmation(rows: Sequence[Row]) -> list[str]:
    if not (checked := [row for row in rows if row.get("confirmation")]):
        return [
            "The official scorers, sed_eval and psds_eval, did not check these scores: that "
            f"takes the reference extra, and at most {MAX_CONFIRMED_CLASSES} classes."
        ]
    outcome, name = checked[0]["confirmation"], checked[0]["set"]
    if not outcome["official"]:
        return [f"The official scorers cannot check {name}, which has no true events."]
    scorers = " and ".join(f"{package} {number}" for package, number in outcome["versions"].items())
    if others := [row["system"] for row in checked if not row["confirmation"]["agrees"]]:
        return [f"Not confirmed: {scorers} disagree on {', '.join(others)}. See results.json."]
    metrics = ", ".join(wording.LABELS[key] for key in outcome["official"])
    scope = "the tuned rows" if checked[0]["tuned_on"] else "the rows"
    seed = " (first seed)" if "runs" in checked[0] else ""
    return [f"Confirmed to within 1e-6 by {scorers}: {metrics} in {scope} of {name}{seed}."]


def _background(groups: Sequence[Sequence[Row]]) -> Section:
    note = (
        "Detections of any class in the clips that have no true event. Those clips may hold other "
        "sounds. Where there are only a few minutes of them, one detection changes the rate a "
        "lot, and a rate of 0 says little."
    )
    tables = [
        _scores(group, wording.BACKGROUND)
        for group in groups
        if wording.present(wording.BACKGROUND, group)
    ]
    return Section("False alarms on background", [note, INTERVALS], _folded(tables, but_first=True))


def _separation(groups: Sequence[Sequence[Row]]) -> Section:
    rows, notes = [row for group in groups for row in group], []
    if wording.present(wording.SOURCE_COUNTS, rows):
        notes.append(
            "MSi is the SI-SNR improvement on mixtures of several sources, counting every active "
            "reference; 1S is the SI-SNR on single sources. Under, Equal and Over are the shares "
            "of mixtures with fewer, as many or more active estimates than sources."
        )
    if any(key.startswith("si_snri") for key in wording.present(wording.DECIBELS, rows)):
        notes.append(
            "Background, Foreground and Other are the SI-SNRi of each role's summed slots."
        )
    if wording.present(["named_si_snri", "absent_level"], rows):
        notes.append(
            "SI-SNRi is that of a class that is asked for by name, in the clips that hold it. "
            "Absent is the level of its output in the other clips, relative to the mixture."
        )
    tables = [_scores(group, wording.DECIBELS | wording.SOURCE_COUNTS) for group in groups]
    return Section("Separation", [" ".join([*notes, INTERVALS])], tables)


def _scores(rows: Sequence[Row], keys: Iterable[str]) -> Table:
    def cell(row: Row, key: str) -> Cell:
        span = row["intervals"].get(key)
        return Cell(wording.score(row, key), wording.interval(key, *span) if span else "")

    keys = wording.present(keys, rows)
    return _table(rows, keys, [[cell(row, key) for key in keys] for row in rows])


def _differences(groups: Sequence[Sequence[Row]]) -> Section:
    def cell(row: Row, key: str) -> Cell:
        if not (gap := row["difference"].get(key)):
            return Cell("-")
        value, low, high = gap["value"], gap["low"], gap["high"]
        text, note = wording.number(key, value, "+"), wording.interval(key, low, high, "+")
        return Cell(text, note, is_notable=low > 0 or high < 0)

    tables = [
        _table(rows, keys, [[cell(row, key) for key in keys] for row in rows])
        for group in groups
        if (rows := [row for row in group if row.get("difference")])
        for keys in [wording.headline(rows[0])]
    ]
    note = (
        "Each fused system less the detector that had as much training but no separation, and each "
        "fine-tuned detector less its starting model, with 95% intervals from resampling the same "
        "clips for both. Differences in bold have an interval that excludes zero."
    )
    return Section("Paired differences", [note], _folded(tables, but_first=True))


def _official(rows: Sequence[Row]) -> Section:
    cells = [
        [Cell(text) for text in (row["system"], row["set"], label, ours, theirs)]
        for row in rows
        for key, label in wording.LABELS.items()
        if (official := row["metrics"].get(f"{key}_official")) is not None
        for ours, theirs in [[wording.number(key, v) for v in (row["metrics"][key], official)]]
        if ours != theirs
    ]
    note = (
        "Where the official scorers' conventions give another figure. They leave out sources whose "
        "estimate is inactive and classes that are never found, do not merge overlapping events, "
        "and give a single class a PSDS of 0."
    )
    table = Table("", ["System", "Set", "Metric", "Above", "Official convention"], cells)
    return Section("By the official conventions", [note], [table] if cells else [], is_detail=True)


def _table(rows: Sequence[Row], keys: Iterable[str], cells: Sequence[Sequence[Cell]]) -> Table:
    named = [[Cell(row["system"]), *line] for row, line in zip(rows, cells, strict=True)]
    return Table(wording.set_title(rows[0]), ["System", *(wording.LABELS[k] for k in keys)], named)


def _folded(tables: Iterable[Table], but_first: bool = False) -> list[Table]:
    return [replace(table, is_folded=i >= but_first) for i, table in enumerate(tables)]
