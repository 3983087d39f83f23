"""`sedsep job`: what a launcher runs."""

import argparse
from pathlib import Path

from sedsep.cli.startup import quick_imports
from sedsep.work.dispatch import read_jobs, run_share


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a list of work that a stage wrote in exp/log/")
    parser.add_argument("job", type=int, help="which job of the array this is, from 1")


def run(options: argparse.Namespace) -> None:
    with quick_imports():
        works, jobs = read_jobs(options.file)
    run_share(works, options.job, jobs)
