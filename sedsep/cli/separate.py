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
    columns = ["filename", "source"]
    if folders.has_classes:
        # A class's own file holds all of it, if it is there at all. Its level tells whether it is.
        columns += ["event_labels", "level_db" if folders.is_by_name else "shares"]
    table = csv.DictWriter(
        sys.stdout, columns, extrasaction="ignore", delimiter="\t", lineterminator="\n"
    )
    table.writeheader()
    for name, sources in folders.write():
        for path, shares, level_db in sources:
            row = {
                "filename": escape_formula(name),
                "source": escape_formula(str(path)),
                "event_labels": escape_formula(",".join(shares)),
                "shares": ",".join(f"{share:.2f}" for share in shares.values()),
                "level_db": f"{level_db:z.1f}",
            }
            table.writerow(row)
    return folders.inputs.exit_status()
