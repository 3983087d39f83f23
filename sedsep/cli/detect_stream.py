"""`sedsep detect MODEL - --sample-rate R`"""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from itertools import chain
from typing import Any, cast

import pandas as pd

from sedsep.audio.pcm import read_pcm
from sedsep.cli.goal_options import read_goal
from sedsep.cli.models import load_model
from sedsep.errors import UserError
from sedsep.labels.events import no_events
from sedsep.labels.writing import format_events, format_of

STANDARD_INPUT = "-"
FILENAME = "stdin"
"""What the column `filename` calls it."""


def add_stream_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "streams",
        "With `-` as AUDIO, raw 16-bit mono samples are read from standard input, and each event "
        "is written once it has ended.",
    )
    group.add_argument("--sample-rate", type=int, metavar="R", help="of those samples, in Hz")
    purpose = "score each sound this soon, less accurately. By default, the events are a file's"
    group.add_argument("--delay", type=float, metavar="SECONDS", help=purpose)


def is_stream(options: argparse.Namespace) -> bool:
    if STANDARD_INPUT in map(str, options.audio):
        return True
    if options.sample_rate is not None or options.delay is not None:
        raise UserError("--sample-rate and --delay are for standard input, `-`. Leave them out.")
    return False


def detect_in_stream(options: argparse.Namespace) -> None:
    format, goal = _check_options(options), read_goal(options)
    model = load_model(options.model, options.classes)
    stream = model.stream(options.sample_rate, options.delay, **dict(goal))
    header = format_events(no_events(), [], format, options.confidence)
    blocks = read_pcm(cast(BufferedIOBase, sys.stdin.buffer), "standard input")
    first = next(blocks)  # Input that is refused leaves no output.
    with ExitStack() as stack:
        output = sys.stdout
        if options.output:
            options.output.parent.mkdir(parents=True, exist_ok=True)
            output = stack.enter_context(options.output.open("x", encoding="utf-8", newline=""))
        print(header, end="", file=output, flush=True)
        count = 0

        def write(events: pd.DataFrame, is_last: bool = False) -> None:
            nonlocal count
            count += len(events)
            # As in a file's table, a recording without events gets a row of its own.
            if len(events) or (is_last and not count):
                named = events.assign(filename=FILENAME)
                table = format_events(named, [FILENAME], format, options.confidence)
                print(table.removeprefix(header), end="", file=output, flush=True)

        try:
            with _on_stop(signal.default_int_handler):
                for block in chain([first], blocks):
                    with _uninterrupted():
                        write(stream.feed(block))
        except KeyboardInterrupt:
            # A live stream usually ends this way, and its last seconds are still to be reported.
            write(stream.close(), is_last=True)
            raise
        write(stream.close(), is_last=True)


def _check_options(options: argparse.Namespace) -> str:
    """Refuse what a stream cannot do, and give the output's format."""
    if len(options.audio) > 1:
        raise UserError("`-` is standard input, and does not go with other AUDIO.")
    if options.sample_rate is None:
        raise UserError("standard input: give the rate of its samples, as --sample-rate 48000.")
    for name, value in [
        ("--channel", options.channel),
        ("--operating-points", options.operating_points),
        ("--scores", options.scores),
        ("--plot", options.plot),
    ]:
        if value is not None:
            raise UserError(f"{name} is for files, not for standard input. Leave it out.")
    format = options.format or (format_of(options.output) if options.output else "tsv")
    if format not in ("tsv", "audacity"):
        raise UserError(
            f"{format} cannot be written an event at a time. Use tsv or audacity, and then "
            "`sedsep convert-labels`."
        )
    if options.output and options.output.exists():
        # A stream cannot be heard again, so a restart must not wipe out its events.
        raise UserError(f"{options.output}: exists, and a stream overwrites nothing. Give another.")
    if sys.stdin is None or sys.stdin.isatty():
        raise UserError("standard input: nothing is piped in. Try `arecord -t raw -f S16_LE |`.")
    return format


@contextmanager
def _on_stop(handler: Callable[[int, Any], object]) -> Iterator[None]:
    """Call `handler` for Ctrl-C, and for the signal by which a service is stopped."""
    previous = {each: signal.signal(each, handler) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for each, earlier in previous.items():
            signal.signal(each, earlier)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off a stop until the block has ended, so that the stream can still be closed."""
    stops: list[int] = []
    with _on_stop(lambda number, _: stops.append(number)):
        yield
    if stops:
        raise KeyboardInterrupt
