"""Sound event detection and separation."""

from os import PathLike
from typing import TYPE_CHECKING

from sedsep.errors import UserError

if TYPE_CHECKING:
    import torch

    from sedsep.inference.model import Model

__all__ = ["UserError", "load"]


def load(path: str | PathLike[str], device: "torch.device | str | None" = None) -> "Model":
    """Read a model file. By default the model runs on a GPU where there is one."""
    from sedsep.inference.model import Model  # Scoring and `--help` do without torch.

    return Model(path, device)
