"""Command-line options from a function's parameters, whose annotations hold their help."""

import argparse
import inspect
from collections.abc import Callable, Sequence
from typing import Any, get_args, get_origin, get_type_hints

METAVARS = {
    "SET": ("set", "train", "valid", "test"),
    "MODEL": ("model", "separator", "detector", "start_from"),
    "DIR": ("output", "dump", "workdir", "soundbank", "recipe_dir", "called_from", "tuning"),
    "FILE": ("config", "detector_config", "separator_config", "scoring"),
    "SECONDS": ("clip_seconds",),
    "HZ": ("sample_rate",),
    "'KEY=VALUE ...'": ("detector_args", "separator_args"),
    "LAUNCHER": ("cmd", "train_cmd", "cuda_cmd", "decode_cmd"),
    "true|false": ("retrain",),
}


def add_parameters(parser: argparse.ArgumentParser, function: Callable[..., object]) -> None:
    hints = get_type_hints(function, include_extras=True)
    for name, parameter in inspect.signature(function).parameters.items():
        kind, *_, text = get_args(hints[name])
        default = parameter.default
        is_shown = default and default is not parameter.empty and isinstance(default, str | int)
        usual = "N" if int in (kind, *get_args(kind)) else name.upper()
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            help=f"{text} (default: {default})" if is_shown else text,
            required=default is parameter.empty or name == "output",
            metavar=next((word for word, names in METAVARS.items() if name in names), usual),
            **({"nargs": "+", "action": "extend"} if get_origin(kind) is Sequence else {}),
        )


def given_parameters(
    options: argparse.Namespace, function: Callable[..., object]
) -> dict[str, Any]:
    """The options that were given, still as text."""
    names = inspect.signature(function).parameters
    return {name: value for name in names if (value := getattr(options, name, None))}
