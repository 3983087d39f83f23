"""`sedsep job`: what a launcher runs."""

import argparse
import shlex
import sys
from pathlib import Path

from sedsep.jobs.watching import PROMPT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prefix", help="exp/log/NAME, for the commands in exp/log/NAME.JOB.sh")
    parser.add_argument("job", type=int, help="which job of the array this is, from 1")


def run(options: argparse.Namespace) -> int:
    """Run a script of `sedsep` commands in one process, which saves seconds for each."""
    from sedsep.cli.main import main

    script = Path(f"{options.prefix}.{options.job}.sh")
    for line in script.read_text(encoding="utf-8").splitlines():
        print(PROMPT + line, file=sys.stderr, flush=True)
        if status := main(shlex.split(line)[1:]):
            return status
    return 0
