"""`sedsep score`: score any system's detections."""

import argparse
import math
from dataclasses import replace
from pathlib import Path
from typing import get_args

from sedsep.cli.label_options import add_label_arguments, label_options
from sedsep.errors import UserError
from sedsep.scoring.collar import Collar, Match
from sedsep.scoring.criteria import DCASE, Criteria
from sedsep.scoring.loading import FileScorer, SystemFiles
from sedsep.scoring.psds import STANDARD_PSDS, Psds
from sedsep.scoring.summary import format_summary, summarise

OUTPUTS = {
    "detections": ("LABELS", "detected events, for F1"),
    "operating-points": ("DIR", "a table of detections for each threshold, for PSDS"),
    "scores": ("DIR", "a table of frame scores for each clip, for exact PSDS and mAP"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--reference", type=Path, required=True, metavar="LABELS", help="the true events")
    add(
        "--durations",
        type=Path,
        required=True,
        metavar="TSV",
        help="a table of every clip's duration, or the folder of their audio",
    )
    for name, (metavar, purpose) in OUTPUTS.items():
        add(f"--{name}", type=Path, metavar=metavar, help=purpose)
    add("--intervals", action="store_true", help="add 95%% bootstrap intervals over clips")
    purpose = "a table of filename and group: intervals resample whole groups"
    add("--groups", type=Path, metavar="TABLE", help=purpose)
    add("--json", action="store_true", help="print one JSON object")
    add_label_arguments(parser)

    add = parser.add_argument_group("a second system, for a paired difference").add_argument
    for name, (metavar, _) in OUTPUTS.items():
        add(f"--baseline-{name}", type=Path, metavar=metavar)

    add = parser.add_argument_group("criteria").add_argument
    for name, default, purpose in [
        ("collar", DCASE.collar.seconds, "tolerance for onsets and offsets, in seconds"),
        (
            "offset-fraction",
            DCASE.collar.offset_fraction,
            "tolerance for offsets as a fraction of the event's length, if that is more",
        ),
        ("segment", DCASE.segment_seconds, "segment length for segment F1, in seconds"),
        ("frame", DCASE.frame_seconds, "frame length for frame_error, in seconds"),
        ("max-efpr", Psds.max_efpr, "highest rate of false alarms an hour for psds_custom"),
    ]:
        add(f"--{name}", type=number, default=default, metavar="X", help=f"{purpose} ({default:g})")
    purpose = "what must lie within the collar: onsets and offsets (edges), or only centres"
    add("--match", choices=get_args(Match), default=DCASE.collar.match, help=purpose)
    parameters = ("DTC", "GTC", "CTTC", "ALPHA_CT", "ALPHA_ST")
    add(
        "--psds",
        type=number,
        nargs=5,
        metavar=parameters,
        help="also report a PSDS with these parameters, as psds_custom",
    )


def number(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a number from 0 up")
    return float(text)


def run(options: argparse.Namespace) -> None:
    system = SystemFiles(options.detections, options.operating_points, options.scores)
    baseline = SystemFiles(
        options.baseline_detections, options.baseline_operating_points, options.baseline_scores
    )
    if system == SystemFiles():
        raise UserError("nothing to score. Give --detections, --operating-points or --scores.")
    scorer = FileScorer(
        options.reference,
        options.durations,
        _criteria(options),
        label_options(options),
        options.groups,
    )
    result = scorer.evaluate(system)
    other = None if baseline == SystemFiles() else scorer.evaluate(baseline)
    scorer.reader.check_options_were_used()
    summary = summarise(result, other, options.intervals)
    summary["per_class"] = result.per_class.to_dict("index")
    print(format_summary(summary, options.json))


def _criteria(options: argparse.Namespace) -> Criteria:
    psds = dict(STANDARD_PSDS)
    if options.psds:
        if not (options.operating_points or options.scores):
            raise UserError("--psds needs --operating-points or --scores.")
        psds["psds_custom"] = replace(Psds(*options.psds), max_efpr=options.max_efpr)
    elif options.max_efpr != Psds.max_efpr:
        raise UserError("--max-efpr applies only to a custom PSDS. Give --psds too.")
    collar = Collar(options.collar, options.offset_fraction, options.match)
    return Criteria(collar, options.segment, psds=psds, frame_seconds=options.frame)
