"""The `--trust` option of every command that may read a model file."""

import argparse

from sedsep import external
from sedsep.errors import UserError


def add_trust_argument(parser: argparse.ArgumentParser) -> None:
    """The option takes effect as it is parsed, so a command has nothing more to do."""
    parser.add_argument(
        "--trust",
        type=_trust,
        action="append",
        metavar="MODULE",
        help="let a model file use this code of yours: a .py file or a module; repeatable",
    )


def _trust(module: str) -> str:
    try:
        external.trust(module)
    except UserError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return module
