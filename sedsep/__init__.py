"""Sound event detection and separation. docs/python.md is the guide to these functions."""

import importlib
from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any

from sedsep.errors import UserError

if TYPE_CHECKING:
    import torch

    from sedsep.api import build_detector, build_separator
    from sedsep.external import trust
    from sedsep.inference.model import Model
    from sedsep.recipe.train_detector import train_detector
    from sedsep.recipe.train_separator import train_separator

__all__ = [
    "UserError",
    "build_detector",
    "build_separator",
    "load",
    "train_detector",
    "train_separator",
    "trust",
]

_IMPORTED_ON_FIRST_USE = {
    "build_detector": "sedsep.api",
    "build_separator": "sedsep.api",
    "train_detector": "sedsep.recipe.train_detector",
    "train_separator": "sedsep.recipe.train_separator",
    "trust": "sedsep.external",
}


def load(
    path: str | PathLike[str],
    device: "torch.device | str | None" = None,
    trust: str | PathLike[str] | Iterable[str | PathLike[str]] = (),
    classes: str | Iterable[str] = (),
) -> "Model":
    """Read a model file. By default the model runs on a GPU where there is one.

    The name "yamnet" gives Google's model of 521 everyday sounds, which is downloaded once.
    A name that ends in .onnx is a detector from `sedsep export`, which runs without PyTorch.
    With `classes`, the model reports only those.

    If the model has a network from outside sedsep, name its code in `trust`: a file such as
    "local/conformer.py", a module such as "mypackage.conformer", or a list of them.

    >>> model = sedsep.load("detector.safetensors")
    >>> model.classes
    ['frog', 'cricket', 'bird']
    """
    # Imported here, so that scoring and `--help` start without torch.
    from sedsep import external
    from sedsep.inference.model import Model

    for module in [trust] if isinstance(trust, str | PathLike) else trust:
        external.trust(module)
    return Model(path, device, classes)


def __getattr__(name: str) -> Any:
    if module := _IMPORTED_ON_FIRST_USE.get(name):
        return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module 'sedsep' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
