"""Tensors beside a JSON description: the container of checkpoints and model files. No pickle."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from sedsep.errors import UserError
from sedsep.files import atomic, check_format
from sedsep.limits import MAX_NESTING


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], description: dict[str, Any], version: int
) -> None:
    # Copies, because safetensors refuses tensors that share memory, as tied weights do.
    plain = {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }
    metadata = {"sedsep": json.dumps({"format_version": version, **description})}
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(safetensors.torch.save(plain, metadata))
        file.flush()
        # Otherwise a power cut just after the rename could leave an empty file.
        os.fsync(file.fileno())


def read_tensors(
    path: Path, version: int, description_only: bool = False
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    if not path.is_file():
        raise UserError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = _parse_description(path, (file.metadata() or {}).get("sedsep", "{}"))
            check_format(path, description.pop("format_version", None), version)
            names = [] if description_only else file.keys()
            return {name: file.get_tensor(name) for name in names}, description
    except (safetensors.SafetensorError, ValueError, TypeError) as error:
        raise UserError(f"{path}: damaged, or not a safetensors file ({error}).") from None


def _parse_description(path: Path, text: str) -> dict[str, Any]:
    with suppress(RecursionError):
        description = dict(json.loads(text))
        level: list[Any] = [description]
        for _ in range(MAX_NESTING):
            groups = (each.values() if isinstance(each, dict) else each for each in level)
            level = [item for group in groups for item in group if isinstance(item, dict | list)]
        if not level:
            return description
    raise UserError(f"{path}: damaged: its description is nested over {MAX_NESTING} levels deep.")


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def below(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, without it: the inverse of `prefixed`."""
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in tensors.items() if name.startswith(start)}
