"""`sedsep job`: what a launcher runs."""

import argparse
from pathlib import Path

from sedsep.work.dispatch import run_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a list of work that a stage wrote in exp/log/")
    parser.add_argument("job", type=int, help="which job of the array this is, from 1")


def run(options: argparse.Namespace) -> None:
    run_job(options.file, options.job)
