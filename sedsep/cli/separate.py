"""`sedsep separate MODEL AUDIO... --output DIR`"""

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


def run(options: argparse.Namespace) -> int:
    model = load_model(options.model)
    from sedsep.inference.source_files import SourceFolders

    folders = SourceFolders(model, options.audio, options.output, options.channel)
    table = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
    columns = 3 if folders.has_classes else 2
    table.writerow(["filename", "source", "event_labels"][:columns])
    for name, folder, holdings in folders.write():
        for source, classes in holdings.items():
            row = [name, str(folder / source), ",".join(classes)]
            table.writerow(map(escape_formula, row[:columns]))
    return folders.inputs.exit_status()
