"""`sedsep check`: every problem in a recipe's data, at once."""

import argparse
from pathlib import Path

from sedsep.corpora.validation_report import ValidationReport
from sedsep.recipe.checking import check_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        metavar="DATA_DIR",
        help="a work directory's data/, one set in it, or the folder of a recipe for your own data",
    )


def run(options: argparse.Namespace) -> int:
    report = ValidationReport()
    contents = check_folder(options.folder, report)
    print(contents, "", *report.lines(), sep="\n")
    print(f"Errors: {len(report.errors)}. Warnings: {len(set(report.warnings))}.")
    return int(bool(report.errors))
