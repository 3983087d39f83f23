"""`sedsep convert-labels IN OUT`"""

import argparse
import logging
from pathlib import Path

from sedsep.cli.label_options import add_label_arguments, label_options
from sedsep.errors import UserError, counted
from sedsep.files import write_text
from sedsep.labels.files import find_label_files
from sedsep.labels.reading import LabelReader
from sedsep.labels.writing import FORMATS, plan_files, shows_bands, with_audio_bands

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        metavar="IN",
        help="a label file (a table, Audacity, Raven, BirdNET, TextGrid, JAMS...), or a folder",
    )
    parser.add_argument(
        "target",
        type=Path,
        metavar="OUT",
        help="a file; for Audacity or Raven tables of several recordings, a folder",
    )
    parser.add_argument(
        "--format",
        choices=FORMATS,
        help="default: by OUT's ending, which is .tsv (DESED), .txt, .selections.txt or .json",
    )
    parser.add_argument(
        "--durations",
        type=Path,
        metavar="PATH",
        help="the folder of the audio, or a table of durations; for --skip-missing-audio, for "
        "Raven selections that run into the next file, and for the height of Raven's selections",
    )
    add_label_arguments(parser)


def run(options: argparse.Namespace) -> None:
    source, target = options.source, options.target
    has_bands = shows_bands(target, options.format)
    reader = LabelReader(label_options(options), keep_bands=has_bands)
    if options.durations:
        reader.load_durations(options.durations)
    elif options.skip_missing_audio:
        raise UserError("--skip-missing-audio needs the folder of the audio, as --durations.")
    labels = reader.read(source)
    reader.check_options_were_used()
    if labels.kind != "strong":
        raise UserError(
            f"{source}: this {labels.kind} table has no onsets and offsets, which every output "
            "format needs. Recipes read it as it is."
        )
    events = with_audio_bands(labels.events, reader.sample_rates) if has_bands else labels.events
    files = plan_files(target, events, labels.filenames, options.format)
    inputs = find_label_files(source) if source.is_dir() else [source]
    inputs += [options.durations] if options.durations else []
    if overwritten := {file.resolve() for file in inputs} & {file.resolve() for file in files}:
        raise UserError(
            f"{min(overwritten)}: is an input, so is not overwritten. Give another OUT."
        )
    for file, text in files.items():
        write_text(file, text)
    sizes = counted(len(labels.events), "event"), counted(len(labels.filenames), "recording")
    logger.info("Wrote %s (%s, %s)", target, *sizes)
