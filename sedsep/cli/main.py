"""The `sedsep` command. Only the chosen subcommand's module is imported, to start quickly."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from sedsep.cli.startup import quick_imports
from sedsep.errors import UserError
from sedsep.stages import STAGES

COMMANDS = {
    "detect": "find sound events in recordings",
    "separate": "split recordings into sources",
    "score": "score any system's detections",
    "score-separation": "score any system's separated sources",
    "convert-labels": "convert between label formats",
    "new-recipe": "make a recipe for your own recordings or sounds",
    "check": "report every problem in a recipe's data",
    "info": "describe a model or a configuration",
    **{name: f"stage {i}: {stage.summary}" for i, (name, stage) in enumerate(STAGES.items())},
    "job": "run one job of a stage, as its launcher does",
}


def build_parser(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sedsep", description="Sound event detection and separation.", allow_abbrev=False
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        if name == command:
            module_name = "stage" if name in STAGES else name.replace("-", "_")
            module = importlib.import_module(f"sedsep.cli.{module_name}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    words = [_hyphenated(word) for word in (sys.argv[1:] if arguments is None else arguments)]
    # OpenMP's long default wait makes PyTorch many times slower once anything else wants a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    with quick_imports():
        options = build_parser(words[0] if words else "").parse_args(words)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("sedsep").setLevel(logging.INFO)
    try:
        return options.run(options) or 0
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"sedsep {options.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _hyphenated(word: str) -> str:
    name, equals, value = word.partition("=")
    is_option = name.startswith("--") and " " not in name
    return name.replace("_", "-") + equals + value if is_option else word
