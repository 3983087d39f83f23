"""What the commands that read a model share. They import torch late, so `--help` is quick."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import sedsep
from sedsep.cli.startup import keep_freed_memory, quick_imports
from sedsep.cli.trust import add_trust_argument

if TYPE_CHECKING:
    from sedsep.inference.model import Model


def add_input_arguments(parser: argparse.ArgumentParser, other_models: str = "") -> None:
    purpose = f"a model file, from a recipe's exp/models/{other_models}"
    parser.add_argument("model", type=Path, metavar="MODEL", help=purpose)
    add_audio_arguments(parser)
    add_trust_argument(parser)


def add_audio_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", type=Path, nargs="+", metavar="AUDIO", help="audio files, or folders of them")
    add("--channel", type=int, metavar="N", help="use this one, counted from 1, not their mean")


def load_model(path: Path, classes: Iterable[str] = ()) -> "Model":
    with quick_imports():
        from sedsep.inference.onnx_file import is_exported

        if not is_exported(path):
            keep_freed_memory()
        return sedsep.load(path, classes=classes)
