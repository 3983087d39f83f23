"""`sedsep separate MODEL AUDIO... [--class NAME]... --output DIR`"""

import argparse
import csv
import sys
from pathlib import Path

from sedsep.cli.models import add_input_arguments, load_model
from sedsep.labels.cells import escape_formula


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    purpose = "where <name>/source1.wav, ... go"
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help=purpose)
    parser.add_argument(
        "--class",
        dest="classes",
        action="append",
        default=[],
        metavar="NAME",
        help="write this class as NAME.wav, and all else as rest.wav; repeat it for several",
    )


def run(options: argparse.Namespace) -> int:
    model = load_model(options.model)
    from sedsep.inference.source_files import SourceFolders

    folders = SourceFolders(model, options.audio, options.output, options.channel, options.classes)
    table = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
    columns = 4 if folders.has_classes else 2
    table.writerow(["filename", "source", "event_labels", "shares"][:columns])
    for name, folder, holdings in folders.write():
        for source, classes in holdings.items():
            shares = ",".join(f"{share:.2f}" for share in classes.values())
            row = [name, str(folder / source), ",".join(classes), shares]
            table.writerow(map(escape_formula, row[:columns]))
    return folders.inputs.exit_status()
