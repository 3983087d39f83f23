"""`sedsep cross-validate`: run a recipe once for each fold of its groups of recordings."""

import argparse
import logging
import shlex
import subprocess
from pathlib import Path

from sedsep.errors import UserError
from sedsep.files import write_text
from sedsep.recipe.cross_validation import make_folds
from sedsep.report.folds import mean_scores

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recipe", type=Path, metavar="DIR", help="a recipe of your own labelled recordings")
    add("--folds", type=int, default=5, metavar="N", help="how many folds (default: 5)")
    add(
        "--run-args",
        default="",
        metavar="'OPTIONS'",
        help="options for each fold's run.sh, such as '--preset best'",
    )


def run(options: argparse.Namespace) -> None:
    try:
        arguments = shlex.split(options.run_args)
    except ValueError as error:
        raise UserError(f"--run-args: {error}.") from None
    if any(word.startswith("--workdir") for word in arguments):
        raise UserError("--run-args: leave out --workdir. Each fold works in its own folder.")
    folders = make_folds(options.recipe, options.folds)
    for folder in folders:
        logger.info("Running %s", shlex.join([str(folder / "run.sh"), *arguments]))
        # A fold's own table is progress here, so it goes to standard error.
        if subprocess.call([folder / "run.sh", *arguments], stdout=2):
            raise UserError(f"{folder}: failed; its error is above. Finished folds are kept.")
    if all((folder / "exp" / "results.json").is_file() for folder in folders):
        scores = mean_scores(folders).to_csv(sep="\t", index=False, float_format="%.4f")
        write_text(folders[0].with_name(f"scores_of_{options.folds}.tsv"), scores)
        print(scores, end="")
    else:
        logger.info("There are no mean scores until every fold has run stage 9.")
