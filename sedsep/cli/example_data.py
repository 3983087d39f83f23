"""`sedsep example-data DIR`"""

import argparse
from pathlib import Path

from sedsep.corpora.mini.survey import write_survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")


def run(options: argparse.Namespace) -> None:
    write_survey(options.folder)
    print(f"Wrote recordings/, labels.tsv and answers.tsv in {options.folder}.")
