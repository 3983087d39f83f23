"""How metrics, sets and comparisons are put into words, in every form of the report."""

from collections.abc import Iterable, Sequence

from sedsep.report.entries import Row

DECIBELS = {
    "msi": "MSi",
    "single_source_si_snr": "1S",
    "si_snri_background": "Background",
    "si_snri_foreground": "Foreground",
    "si_snri_other": "Other",
}
SOURCE_COUNTS = {
    "under_separation": "Under",
    "equal_separation": "Equal",
    "over_separation": "Over",
}
DETECTION = {"collar_f1": "Collar F1", "psds_2020": "PSDS-2020", "psds1": "PSDS1", "psds2": "PSDS2"}
FURTHER = {
    "segment_f1": "Segment F1",
    "intersection_f1": "Intersection F1",
    "tagging_f1": "Tagging F1",
    "tagging_map": "Tagging mAP",
}
BACKGROUND = {"background_false_alarms_per_hour": "False alarms an hour"}
LABELS = {key: f"{name} (dB)" for key, name in DECIBELS.items()}
LABELS |= SOURCE_COUNTS | DETECTION | FURTHER | BACKGROUND
EXTRA_TRAINING = " + extra training"
OTHER_USES = {"tuning": "the tuning set itself", "validation": "also chose checkpoints"}


def is_detection(row: Row) -> bool:
    return "tuned_on" in row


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
    return f"{value:{sign}z.{1 if key in DECIBELS | BACKGROUND else 3}f}"


def score(row: Row, key: str) -> str:
    """With the standard deviation over seeds, if there are several."""
    if key not in row["metrics"]:
        return "-"
    spread = row.get("deviations", {}).get(key)
    return number(key, row["metrics"][key]) + ("" if spread is None else f" ±{number(key, spread)}")


def interval(key: str, low: float, high: float, sign: str = "") -> str:
    return f"[{number(key, low, sign)}, {number(key, high, sign)}]"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def set_title(row: Row) -> str:
    notes = [row.get("incomplete") or count(row["clips"], "clip")]
    notes += [OTHER_USES[use] for use in row.get("also_used_for", ())]
    return f"{row['corpus']}, {row['set']} ({'; '.join(notes)})"


def verdicts(rows: Sequence[Row], headline_set: str | None) -> list[str]:
    """Whether separation helped: a line for each system that uses it."""
    fused = [r for r in rows if "baseline" in r and r["set"] == headline_set and is_main(r, rows)]
    if len(fused) == 1:
        return [f"Did separation help? {_verdict(fused[0], ', paired 95% interval')}"]
    lines = [f"With {row['system']}? {_verdict(row)}" for row in fused]
    return ["Did separation help? Brackets hold paired 95% intervals.", *lines] if lines else []


def _verdict(row: Row, before_interval: str = "") -> str:
    if not (gap := row["difference"].get("collar_f1")):
        return "There are too few labelled clips to tell."
    answer = "Yes" if gap["low"] > 0 else "No, it hurt" if gap["high"] < 0 else "Not clearly"
    span = interval("collar_f1", gap["low"], gap["high"], "+")
    over = f" over {row['baseline']}" if row["baseline"].endswith(EXTRA_TRAINING) else ""
    return f"{answer}: collar F1 {gap['value']:+z.3f}{over}{before_interval} {span}."
