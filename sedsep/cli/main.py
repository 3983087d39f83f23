"""The `sedsep` command. Only the chosen subcommand's module is imported, to start quickly."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from sedsep import recipe
from sedsep.cli.startup import quick_imports
from sedsep.errors import UserError

COMMANDS = {
    "detect": "find sound events in recordings",
    "search": "rank the sounds in recordings by their likeness to an example",
    "count": "count detections by recording, folder, hour or day",
    "review": "make a page on which to hear, accept, reject and correct detections",
    "separate": "split recordings into sources",
    "export": "write a model as one ONNX file, which runs without PyTorch",
    "score": "score any system's detections",
    "score-separation": "score any system's separated sources",
    "convert-labels": "convert between label formats",
    "example-data": "generate the recordings and labels of the tutorial",
    "new-recipe": "make a recipe for your own recordings or sounds",
    "cross-validate": "run a recipe once for each fold of its recordings",
    "check": "report every problem in a recipe's data",
    "info": "describe a model or a configuration",
    "run": "run the stages of the recipe in the current folder",
    **{name: each.summary for name, each in recipe.COMMANDS.items()},
    **{name: f"stage {i}: {each.summary}" for i, (name, each) in enumerate(recipe.STAGES.items())},
    "job": "run one job of a stage, as its launcher does",
}


def build_parser(words: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sedsep", description="Sound event detection and separation.", allow_abbrev=False
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        if [name] != words[:1]:
            continue
        if name == "run" or name in recipe.COMMANDS:
            importlib.import_module("sedsep.cli.stage").add_arguments(subparser, words)
        else:
            module = importlib.import_module(f"sedsep.cli.{name.replace('-', '_')}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    words = [_hyphenated(word) for word in (sys.argv[1:] if arguments is None else arguments)]
    try:
        return _run(words)
    except ModuleNotFoundError as error:
        # A machine that only runs exported models has few of the dependencies.
        package = (error.name or "").partition(".")[0]
        if package in ("", "sedsep"):
            raise
        print(
            f"sedsep {words[0]}: needs the Python module {package}, which is not installed. "
            "For all that sedsep needs, run `pip install .` in its folder.",
            file=sys.stderr,
        )
        return 1


def _run(words: Sequence[str]) -> int:
    # OpenMP's long default wait makes PyTorch many times slower once anything else wants a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    with quick_imports():
        options, unknown = build_parser(words).parse_known_args(words)
    if unknown:
        kind = "unknown option" if unknown[0].startswith("-") else "unexpected argument"
        word = unknown[0].partition("=")[0]
        print(f"sedsep {options.command}: {kind} {word}. See --help.", file=sys.stderr)
        raise SystemExit(2)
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
    except MemoryError as error:
        print(f"sedsep {options.command}: out of memory. {error}".strip(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _hyphenated(word: str) -> str:
    name, equals, value = word.partition("=")
    is_option = name.startswith("--") and " " not in name
    return name.replace("_", "-") + equals + value if is_option else word
