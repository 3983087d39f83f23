"""`sedsep search EXAMPLE AUDIO...`"""

import argparse
import logging
import sys
from pathlib import Path

from sedsep.cli.models import add_audio_arguments
from sedsep.cli.startup import keep_freed_memory, quick_imports
from sedsep.errors import UserError
from sedsep.files import write_text
from sedsep.inference.inputs import Inputs, find_inputs, protect
from sedsep.labels.writing import format_ranking

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("example", type=Path, metavar="EXAMPLE", help="a file of the sound, or a folder of several")
    add_audio_arguments(parser)
    purpose = "where the sound lies in EXAMPLE, in seconds (default: all of it)"
    add("--between", type=float, nargs=2, metavar=("ONSET", "OFFSET"), help=purpose)
    add("--top", type=int, default=100, metavar="N", help="how many events to list (default: 100)")
    add("--label", metavar="NAME", help="the events' label (default: the name of EXAMPLE)")
    add("--output", type=Path, metavar="FILE", help="a TSV table (default: standard output)")


def run(options: argparse.Namespace) -> int:
    examples, paths = find_inputs([options.example]).values(), find_inputs(options.audio)
    if options.top < 1:
        raise UserError(f"--top {options.top}: give at least 1.")
    if options.between and len(examples) > 1:
        raise UserError(f"{options.example}: holds several files, and --between is for one.")
    if options.output:
        protect([*examples, *paths.values()], [options.output])
        if options.output.suffix.lower() in (".csv", ".json", ".xlsx"):
            raise UserError(f"{options.output}: the table is TSV. End the name with .tsv.")
        options.output.parent.mkdir(parents=True, exist_ok=True)
    with quick_imports():
        from sedsep.downloads.yamnet import obtain_yamnet
        from sedsep.inference.search import ExamplePipeline, read_example
        from sedsep.training.devices import open_device

    keep_freed_memory()
    waveforms = [read_example(path, options.between) for path in examples]
    label = options.label or options.example.resolve().stem
    pipeline = ExamplePipeline(obtain_yamnet(), waveforms, label, open_device(None))
    inputs = Inputs(paths, options.channel)
    events = pipeline.search(inputs, options.top)
    if not inputs.files:
        return inputs.exit_status()
    if options.output:
        write_text(options.output, format_ranking(events))
        logger.info("%s: the %d likest events", options.output, len(events))
    else:
        sys.stdout.write(format_ranking(events))
    return inputs.exit_status()
