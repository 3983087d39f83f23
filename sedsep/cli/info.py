"""`sedsep info MODEL|CONFIG`"""

import argparse
import json
from pathlib import Path

from sedsep.cli.startup import quick_imports
from sedsep.cli.trust import add_trust_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    purpose = "a model file, or a detector's or separator's YAML file"
    parser.add_argument("path", type=Path, metavar="MODEL|CONFIG", help=purpose)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_trust_argument(parser)


def run(options: argparse.Namespace) -> None:
    with quick_imports():
        from sedsep.inference.describing import describe

    facts = describe(options.path)
    if options.json:
        print(json.dumps(facts, indent=2, ensure_ascii=False))
    else:
        print("\n".join(f"{key:<21} {_text(value)}" for key, value in facts.items()))


def _text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(value)
    return f"{value:g}" if isinstance(value, float) else str(value)
