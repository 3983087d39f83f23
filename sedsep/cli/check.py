"""`sedsep check`: every problem in a recipe's data, at once."""

import argparse
from pathlib import Path

from sedsep.corpora.findings import Findings
from sedsep.recipe.checking import check_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        metavar="DATA_DIR",
        help="a work directory's data/, one set in it, or the folder of a recipe for your own data",
    )


def run(options: argparse.Namespace) -> int:
    findings = Findings()
    contents = check_folder(options.folder, findings)
    print(contents, "", *findings.lines(), sep="\n")
    print(f"Errors: {len(findings.errors)}. Warnings: {len(set(findings.warnings))}.")
    return int(bool(findings.errors))
