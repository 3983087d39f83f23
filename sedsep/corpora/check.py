"""Checks of audio and its labels, and a summary of how much there is of each class."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from sedsep.corpora.clips import Fault, measure_all, measure_by_decoding
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import listed
from sedsep.splits.copies import find_originals

logger = logging.getLogger(__name__)

SLACK = 0.02
"""Seconds by which rounded times, or a codec's padding, may overshoot a file's end."""
SIDES = ("train", "validation", "test")
NO_EVENTS = (
    "the training sets hold no events, so a detector would learn to find nothing. Check that their "
    "labels name their recordings, or move labelled recordings into the train split."
)


def check_prepared(
    sets: Sequence[DataSet], frame_seconds: float, report: ValidationReport, read_audio: bool = True
) -> None:
    """Check the sets' audio, labels and splits. Without `read_audio`, only their tables."""
    for each in sets:
        if read_audio:
            _check_audio(each, report)
        durations = each.durations
        if unknown := sorted(set(_labels(each)["filename"]) - set(durations)):
            report.fatal.append(f"{each.name}: clips.tsv lacks the labelled {listed(unknown)}.")
        if each.events is not None:
            check_times(each.events, durations, frame_seconds, report)
    report.fatal += spelling_problems(class_names(sets))
    check_splits(sets, report, read_audio)


def check_decoding(paths: Iterable[str], report: ValidationReport) -> None:
    """Decode the files whole, as later stages will. Stage 1 does not take the time for this."""
    results = measure_all(paths, "Decoding audio", measure_by_decoding).values()
    # A file that cannot be opened is in the report already.
    report.fatal += [r.detail for r in results if isinstance(r, Fault) and r.problem == "damaged"]


def check_times(
    events: pd.DataFrame,
    durations: Mapping[str, float],
    frame_seconds: float,
    report: ValidationReport,
) -> None:
    events = events.assign(end=events["filename"].map(durations).astype(float))
    for event in events[events["offset"] > events["end"] + SLACK].itertuples():
        where = f"{event.filename}: {event.event_label} at {event.onset:g} to {event.offset:g} s"
        if event.onset < event.end:
            report.repaired.append(f"{where} runs beyond the end, {event.end:g} s. It is cut.")
        else:
            report.fatal.append(
                f"{where} lies beyond the end, {event.end:g} s. Is it another file's label, or "
                "not in seconds?"
            )
    for event in events[(events["onset"] < 0) | (events["offset"] < events["onset"])].itertuples():
        report.fatal.append(
            f"{event.filename}: {event.event_label} at {event.onset:g} to {event.offset:g} s "
            "starts before 0, or after its own end."
        )
    lengths = (events["offset"] - events["onset"]).round(9)
    for label, short in events[lengths.between(0, frame_seconds, "left")].groupby("event_label"):
        first = short.iloc[0]
        report.warnings.append(
            f"{label}: {len(short)} of its events are shorter than a frame of "
            f"{1000 * frame_seconds:.3g} ms, the first at {first.onset:g} s in {first.filename}. "
            "Lengthen them, or lower the detector's `features.hop`."
        )


def spelling_problems(classes: Iterable[str]) -> list[str]:
    spellings = defaultdict(list)
    for name in sorted(set(classes)):
        spellings[re.sub(r"[\s_]+", " ", name.casefold())].append(repr(name))
    return [
        f"The classes {' and '.join(names)} differ only in case or spacing. Spell them alike or, "
        "if they are different sounds, rename one."
        for names in spellings.values()
        if len(names) > 1
    ]


def check_splits(
    sets: Sequence[DataSet], report: ValidationReport, read_audio: bool = True
) -> None:
    """Check that no audio is in two splits, and that each split has each class."""
    used = [each for each in sets if each.info.uses and len(each.clips)]
    if len({split_of(each) for each in used}) > 1:
        _check_leaks(used, report, read_audio)
    classes = set(class_names(used))
    for side in SIDES:
        labelled = [s for s in used if split_of(s) == side and s.info.kind in ("strong", "weak")]
        if labelled and (absent := sorted(classes - set(class_names(labelled)))):
            effect = "learnt" if side == "train" else "scored there"
            report.warnings.append(
                f"The {side} split has no {', '.join(absent)}, which cannot be {effect}. "
                "Label it in more recordings."
            )


def class_names(sets: Iterable[DataSet]) -> list[str]:
    return sorted({label for each in sets for label in _labels(each)["event_label"]})


def trained_classes(sets: Sequence[DataSet]) -> list[str]:
    """`class_names`, and the classes whose soft labels never reach the threshold."""
    soft = (each.soft_events["event_label"] for each in sets if each.soft_events is not None)
    return sorted(set(class_names(sets)).union(*soft))


def has_no_events(train: Sequence[DataSet]) -> bool:
    """Whether training sets have no event, tag or review. A review's rejections can teach too."""
    return not trained_classes(train) and all(each.verdicts is None for each in train)


def summary(sets: Sequence[DataSet]) -> str:
    """Two tables: each set's size, and each class's events (or clips, if weak) in each set."""
    sizes = pd.DataFrame(
        [(s.name, s.info.kind, len(s.clips), s.clips["duration"].sum() / 3600) for s in sets],
        columns=["set", "kind", "clips", "hours"],
    )
    tables = [sizes.to_string(index=False, float_format="{:.3f}".format)] if sets else []
    counts = {s.name: rows["event_label"].value_counts() for s in sets if len(rows := _labels(s))}
    if counts:
        table = pd.DataFrame(counts).fillna(0).astype(int).sort_index()
        tables.append(table.rename_axis(index=None, columns="class").to_string())
    return "\n\n".join(tables)


def report_sets(sets: list[DataSet], data: Path) -> None:
    """Log how many of each set's clips are usable, missing and unreadable."""
    rows = []
    for each in sets:
        problems = [] if each.left_out is None else list(each.left_out["problem"])
        counts = each.expected, len(each.clips), *map(problems.count, ("missing", "unreadable"))
        rows.append((each.name, each.info.kind, *counts))
    if rows:
        columns = ["set", "kind", "expected", "usable", "missing", "unreadable"]
        logger.info("%s", pd.DataFrame(rows, columns=columns).to_string(index=False))
    if any(each.expected > len(each.clips) for each in sets):
        logger.warning("Clips that are left out are listed in %s/<set>/left_out.tsv", data)


def _labels(data_set: DataSet) -> pd.DataFrame:
    if data_set.verdicts is not None:
        return data_set.verdicts[data_set.verdicts["present"]]
    tables = (table for table in (data_set.events, data_set.tags) if table is not None)
    return next(tables, pd.DataFrame(columns=["filename", "event_label"]))


def split_of(data_set: DataSet) -> str:
    uses = set(data_set.info.uses)
    return "train" if "train" in uses else "test" if uses == {"test"} else "validation"


def _spans(data_set: DataSet) -> pd.DataFrame:
    """The path, start and end of all the audio that a set reads."""
    spans = data_set.clips
    if data_set.stems is not None:
        spans = pd.concat([spans, spans.drop(columns="path").merge(data_set.stems, on="filename")])
    spans = spans[spans["path"] != ""]
    return spans.assign(end=spans["start"] + spans["duration"], side=split_of(data_set))


def _check_audio(data_set: DataSet, report: ValidationReport) -> None:
    ends = _spans(data_set).groupby("path")["end"].max()
    for path, length in measure_all(ends.index, f"Checking {data_set.name}").items():
        if isinstance(length, Fault):
            report.fatal.append(
                f"{length.detail} Restore it, or correct its path, and run from --stage 1."
            )
        elif data_set.stems is None and ends[path] > length + SLACK:
            report.fatal.append(
                f"{path}: lasts {length:g} s, but {data_set.name} reads up to {ends[path]:g} s. "
                "Correct the file or its duration, and run from --stage 1."
            )
    if data_set.left_out is not None:
        report.repaired += [f"{detail} Left out." for detail in data_set.left_out["detail"]]


def _check_leaks(sets: Sequence[DataSet], report: ValidationReport, read_audio: bool) -> None:
    spans = pd.concat(map(_spans, sets), ignore_index=True).sort_values("start", kind="stable")
    spans["original"] = spans["path"]
    if read_audio:
        originals = find_originals((path,) for path in spans["path"])
        spans["original"] = [originals[path,][0] for path in spans["path"]]
    furthest: dict[tuple[str, str], tuple[float, str]] = {}
    for span in spans.itertuples():
        for side in SIDES:
            end, path = furthest.get((span.original, side), (0.0, ""))
            if side == span.side:
                furthest[span.original, side] = max((end, path), (span.end, span.path))
            elif span.start < end - 1e-6:
                report.fatal.append(
                    f"The same audio is in two splits: {path} ({side}) and {span.path} "
                    f"({span.side}). Remove one."
                )
