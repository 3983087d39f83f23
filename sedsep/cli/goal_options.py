"""The options that choose an operating point."""

import argparse

from sedsep.config import validate
from sedsep.errors import UserError
from sedsep.scoring.goals import OTHER_CLASSES, Goal

PURPOSES = {
    "threshold": ("T", "keep the events whose confidence is above T"),
    "precision": ("P", "find as many events as possible while a share P of them is right"),
    "false_alarms_per_hour": ("N", "the same, with at most N false alarms an hour in each class"),
}


def add_goal_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "operating point",
        "By default, the one that the model was tuned for. A number is for all classes, and "
        "CLASS=NUMBER for one; repeat an option for several classes.",
    )
    for kind, (letter, purpose) in PURPOSES.items():
        group.add_argument(
            _option(kind),
            type=_class_and_number,
            action="append",
            default=[],
            metavar=f"[CLASS=]{letter}",
            help=purpose,
        )


def read_goal(options: argparse.Namespace) -> Goal:
    values = {kind: dict(getattr(options, kind)) for kind in PURPOSES}
    for kind, by_class in values.items():
        if len(by_class) < len(getattr(options, kind)):
            raise UserError(f"{_option(kind)} is given twice for the same classes. Keep one.")
    return validate(Goal, values, "operating point")


def _option(kind: str) -> str:
    return "--" + kind.replace("_", "-")


def _class_and_number(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        return name or OTHER_CLASSES, float(number)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a number such as 0.9, or CLASS=0.9; not {text!r}"
        ) from None
