"""How metrics, sets and comparisons are put into words, in every form of the report."""

from collections.abc import Iterable, Sequence

from sedsep.errors import counted
from sedsep.report.entries import Row
from sedsep.scoring.bootstrap import FEWEST_TO_RESAMPLE
from sedsep.scoring.criteria import DCASE, ERRORS, Criteria

DECIBELS = {
    "msi": "MSi",
    "single_source_si_snr": "1S",
    "si_snri_background": "Background",
    "si_snri_foreground": "Foreground",
    "si_snri_other": "Other",
    "named_si_snri": "SI-SNRi",
    "absent_level": "Absent",
}
SOURCE_COUNTS = {
    "under_separation": "Under",
    "equal_separation": "Equal",
    "over_separation": "Over",
}
DETECTION = {
    f"{rule}_{measure.lower()}{suffix}": f"{rule.capitalize()} {measure}{note}"
    for rule in ("collar", "segment", "intersection", "tagging")
    for measure in ("F1", "precision", "recall")
    for suffix, note in [("", ""), ("_micro", " (micro)")]
} | {
    "collar_error_rate": "Collar error rate",
    "segment_error_rate": "Segment error rate",
    "frame_error": "Frame error",
    "sequence_error": "Sequence error",
    "psds_2020": "PSDS-2020",
    "psds1": "PSDS1",
    "psds2": "PSDS2",
    "tagging_map": "Tagging mAP",
}
PRECISION_AND_RECALL = [
    f"{rule}_{measure}"
    for rule in ("collar", "segment", "intersection")
    for measure in ("precision", "recall")
]
FURTHER = [
    *("collar_f1", "segment_f1", "intersection_f1", "tagging_f1", "tagging_map"),
    *("frame_error", "sequence_error", "psds_2020", "psds1", "psds2"),
]
PERCENTAGES = ("frame_error", "sequence_error")
BACKGROUND = {"background_false_alarms_per_hour": "False alarms an hour"}
LABELS = {key: f"{name} (dB)" for key, name in DECIBELS.items()}
LABELS |= SOURCE_COUNTS | DETECTION | BACKGROUND
EXTRA_TRAINING = " + extra training"
TRUE_STEMS = " on true stems (bound)"
STARTING_MODEL = "starting model"
PAIRED_INTERVAL = ", paired 95% interval"
OTHER_USES = {"tuning": "the tuning set itself", "validation": "also chose checkpoints"}


def is_detection(row: Row) -> bool:
    return "tuned_on" in row


def headline(row: Row) -> Sequence[str]:
    """The metrics that a row of detection leads with."""
    return row.get("headline", DCASE.headline)


def psds_note(row: Row) -> list[str]:
    if not (reason := row.get("psds_left_out")):
        return []
    return [f"PSDS is left out of the headline for {row['set']}: {reason}."]


def describe_criteria(criteria: Criteria) -> str:
    collar = criteria.collar
    rule = f"its centre is within {collar.seconds:g} s of a true event's"
    if collar.match == "edges":
        rule = f"it starts and ends within {collar.seconds:g} s of a true event"
        if collar.offset_fraction:
            share = f"{100 * collar.offset_fraction:g}%"
            rule += f" (for the end, {share} of the event's length if that is more)"
    return (
        f"For the collar metrics, a detection is a hit if {rule}. Segments last "
        f"{criteria.segment_seconds:g} s, and frame error is counted on frames of "
        f"{criteria.frame_seconds:g} s."
    )


def is_main(row: Row, rows: Sequence[Row]) -> bool:
    """All but the untuned copies of tuned systems."""
    is_tuned = any(each.get("tuned_on") for each in rows)
    return not (is_detection(row) and is_tuned and not row["tuned_on"])


def by_set(rows: Iterable[Row], first: str | None = None) -> list[list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row["set"], []).append(row)
    return sorted(groups.values(), key=lambda group: group[0]["set"] != first)


def present(keys: Iterable[str], rows: Sequence[Row]) -> list[str]:
    return [key for key in keys if any(key in row["metrics"] for row in rows)]


def number(key: str, value: float, sign: str = "") -> str:
    if key in PERCENTAGES:
        return f"{value:{sign}z.2%}"
    return f"{value:{sign}z.{1 if key in DECIBELS | BACKGROUND else 3}f}"


def score(row: Row, key: str) -> str:
    """With the standard deviation over seeds, if there are several."""
    if key not in row["metrics"]:
        return "-"
    spread = row.get("deviations", {}).get(key)
    return number(key, row["metrics"][key]) + ("" if spread is None else f" ±{number(key, spread)}")


def interval(key: str, low: float, high: float, sign: str = "") -> str:
    return f"[{number(key, low, sign)}, {number(key, high, sign)}]"


def set_title(row: Row) -> str:
    notes = [row.get("incomplete") or counted(row["clips"], "clip")]
    if "recordings" in row:
        notes = [counted(row["recordings"], "recording"), *notes[: "incomplete" in row]]
    if "groups" in row:
        notes[0] += f" in {row['groups']:,} groups"
    notes += [OTHER_USES[use] for use in row.get("also_used_for", ())]
    return f"{row['corpus']}, {row['set']} ({'; '.join(notes)})"


def verdicts(rows: Sequence[Row], headline_set: str | None) -> list[str]:
    """Whether fine-tuning helped, and whether separation did: a line for each system."""
    paired = [r for r in rows if "baseline" in r and r["set"] == headline_set and is_main(r, rows)]
    fine_tuned = [
        f"Is {row['system']} better than the {STARTING_MODEL}? {_verdict(row, PAIRED_INTERVAL)}"
        for row in paired
        if row["baseline"] == STARTING_MODEL
    ]
    return fine_tuned + _on_separation([r for r in paired if r["baseline"] != STARTING_MODEL])


def _on_separation(fused: Sequence[Row]) -> list[str]:
    if len(fused) == 1:
        return [f"Did separation help? {_verdict(fused[0], PAIRED_INTERVAL)}"]
    lines = [f"With {row['system']}? {_verdict(row)}" for row in fused]
    return ["Did separation help? Brackets hold paired 95% intervals.", *lines] if lines else []


def _verdict(row: Row, before_interval: str = "") -> str:
    key = headline(row)[0]
    is_enough = (row.get("recordings") or row["clips"]) >= FEWEST_TO_RESAMPLE
    if not (is_enough and (gap := row["difference"].get(key))):
        return "There are too few labelled clips or recordings to tell."
    weights = [fusion["source_weight"] for fusion in row.get("late_fusion", ())]
    if weights and not any(weights) and gap["low"] == gap["high"] == 0:
        return "Not clearly on the tuning set, so the sources were given no weight."
    answer = "Not clearly"
    if gap["low"] > 0 or gap["high"] < 0:
        answer = "Yes" if (gap["high"] < 0) == (key in ERRORS) else "No, it hurt"
    name = LABELS[key] if key.startswith("psds") else LABELS[key][0].lower() + LABELS[key][1:]
    span = interval(key, gap["low"], gap["high"], "+")
    over = f" over {row['baseline']}" if row["baseline"].endswith(EXTRA_TRAINING) else ""
    return f"{answer}: {name} {number(key, gap['value'], '+')}{over}{before_interval} {span}."
