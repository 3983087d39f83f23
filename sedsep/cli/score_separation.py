"""`sedsep score-separation`: score any system's separated sources."""

import argparse
from pathlib import Path

from sedsep.cli.startup import keep_freed_memory
from sedsep.scoring.source_folders import score_folders
from sedsep.scoring.summary import format_summary, summarise


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    layout = "a subfolder for each mixture, with a file for each"
    add("--references", type=Path, required=True, metavar="DIR", help=f"{layout} true source")
    add("--estimates", type=Path, required=True, metavar="DIR", help=f"{layout} separated one")
    add("--baseline-estimates", type=Path, metavar="DIR", help="a second system, to compare with")
    add("--intervals", action="store_true", help="add 95%% bootstrap intervals over mixtures")
    add("--json", action="store_true", help="print one JSON object")


def run(options: argparse.Namespace) -> None:
    keep_freed_memory()
    result = score_folders(options.references, options.estimates)
    other = options.baseline_estimates
    baseline = score_folders(options.references, other) if other else None
    print(format_summary(summarise(result, baseline, options.intervals), options.json))
