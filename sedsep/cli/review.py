"""`sedsep review DETECTIONS --audio DIR --output DIR`"""

import argparse
from pathlib import Path

from sedsep.cli.label_options import add_label_arguments, label_options
from sedsep.errors import UserError
from sedsep.limits import MAX_REVIEWED_DETECTIONS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from sedsep.review.detections import read_detections
from sedsep.review.orders import ORDERS
from sedsep.review.page import ReviewOptions, write_review


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "detections", type=Path, metavar="DETECTIONS", help="a table of events, or a folder of them"
    )
    add("--audio", type=Path, metavar="DIR", required=True, help="the folder of the recordings")
    add("--output", type=Path, metavar="DIR", required=True, help="the folder for the page")
    add(
        "--order",
        choices=ORDERS,
        default=ReviewOptions.order,
        help="the order in which the page starts; the default, sample, is spread over all "
        "confidences and estimates the precision",
    )
    add(
        "--limit",
        type=int,
        default=ReviewOptions.limit,
        metavar="N",
        help="take only the first N detections in that order (default: %(default)s)",
    )
    add("--channel", type=int, metavar="N", help="use this one, counted from 1, not their mean")
    add("--slow", type=float, metavar="N", help="play N times slower (default: 10 for ultrasound)")
    add("--max-frequency", type=float, metavar="HZ", help="show and play nothing above this")
    add_label_arguments(parser)


def run(options: argparse.Namespace) -> int:
    for name, value, lowest, highest in (
        ("--limit", options.limit, 1, MAX_REVIEWED_DETECTIONS),
        ("--slow", options.slow, 1, 50),
        ("--max-frequency", options.max_frequency, MIN_SAMPLE_RATE, MAX_SAMPLE_RATE // 2),
    ):
        if value is not None and not lowest <= value <= highest:
            raise UserError(f"{name} {value:g}: give a number from {lowest} to {highest:,}.")
    detections, files = read_detections(options.detections, options.audio, label_options(options))
    chosen = ReviewOptions(
        options.order, options.limit, options.channel, options.slow, options.max_frequency
    )
    return write_review(options.output, detections, files, chosen)
