"""The options of every command that reads labels."""

import argparse

from sedsep.labels.columns import HEADINGS
from sedsep.labels.options import SOFT_LABEL_THRESHOLD, LabelOptions


def add_label_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading labels").add_argument
    add(
        "--column",
        dest="columns",
        type=_role_and_heading,
        action="append",
        default=[],
        metavar="ROLE=HEADING",
        help="the column that holds the filename, folder, onset, offset, duration, event_label, "
        "confidence or present; without a header, its number; repeatable",
    )
    add(
        "--class",
        dest="classes",
        action="append",
        default=[],
        metavar="NAME",
        help="read only this class; repeatable",
    )
    add(
        "--min-confidence",
        type=_fraction,
        metavar="X",
        help="leave out labels with a lower confidence; 0 keeps all "
        f"(default: {SOFT_LABEL_THRESHOLD} for soft labels)",
    )
    add(
        "--skip-missing-audio",
        action="store_true",
        help="leave out the labels of recordings that are absent",
    )


def label_options(options: argparse.Namespace) -> LabelOptions:
    return LabelOptions(
        dict(options.columns),
        tuple(options.classes),
        options.min_confidence,
        options.skip_missing_audio,
    )


def _role_and_heading(text: str) -> tuple[str, str]:
    role, equals, heading = (part.strip() for part in text.partition("="))
    role = role.replace("-", "_")
    role = "event_label" if role in ("label", "class") else role
    if not equals or role not in HEADINGS:
        raise argparse.ArgumentTypeError(
            f"expected ROLE=HEADING, where ROLE is one of {', '.join(HEADINGS)}; not {text!r}"
        )
    return role, heading


def _fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not a number from 0 to 1")
    return float(text)
