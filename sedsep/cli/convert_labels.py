"""`sedsep convert-labels IN OUT`"""

import argparse
import logging
from pathlib import Path

from sedsep.errors import UserError
from sedsep.files import write_text
from sedsep.labels.reading import find_label_files, read_labels
from sedsep.labels.writing import FORMATS, plan_files

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        metavar="IN",
        help="a DESED, TUT, Audacity, Raven, JAMS or JSON label file, or a folder of them",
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


def run(options: argparse.Namespace) -> None:
    source, target = options.source, options.target
    labels = read_labels(source)
    if labels.kind != "strong":
        raise UserError(
            f"{source}: this {labels.kind} table has no onsets and offsets, which every output "
            "format needs. Recipes read it as it is."
        )
    files = plan_files(target, labels.events, labels.filenames, options.format)
    inputs = find_label_files(source) if source.is_dir() else [source]
    if overwritten := {file.resolve() for file in inputs} & {file.resolve() for file in files}:
        raise UserError(
            f"{min(overwritten)}: is an input, so is not overwritten. Give another OUT."
        )
    for file, text in files.items():
        write_text(file, text)
    logger.info("%s: %d events in %d recordings", target, len(labels.events), len(labels.filenames))
