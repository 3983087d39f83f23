"""Tensors beside a JSON description: the container of checkpoints and model files. No pickle."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from sedsep.errors import UserError
from sedsep.files import atomic, check_format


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
        # Hours of work must outlast a node that loses power just after the rename.
        os.fsync(file.fileno())


def read_tensors(path: Path, version: int) -> tuple[dict[str, Tensor], dict[str, Any]]:
    if not path.is_file():
        raise UserError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = dict(json.loads((file.metadata() or {}).get("sedsep", "{}")))
            check_format(path, description.pop("format_version", None), version)
            return {name: file.get_tensor(name) for name in file.keys()}, description  # noqa: SIM118
    except (safetensors.SafetensorError, ValueError, TypeError) as error:
        raise UserError(f"{path}: damaged, or not a safetensors file ({error}).") from None


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def below(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in tensors.items() if name.startswith(start)}
