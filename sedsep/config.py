"""Typed configuration, loaded from YAML."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from sedsep.errors import UserError


class Config(BaseModel):
    """Settings that cannot change once made, and in which an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    def to_yaml(self) -> str:
        values = self.model_dump(mode="json")
        return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None)


C = TypeVar("C", bound=Config)


class UsersConfig(NamedTuple):
    """Marks values as the user's own, unlike a model file's: the modules they name are trusted."""

    file: Path | None


def load_config(kind: type[C], source: Path | dict[str, Any], overrides: str = "") -> C:
    """Read the user's file or mapping, then apply `overrides`: "training.epochs=3 members=2"."""
    values, file = (source, None) if isinstance(source, dict) else (read_yaml(source), source)
    for override in _parse_overrides(overrides):
        values = merged(values, override)
    origin = str(file or "configuration") + (f" with '{overrides}'" if overrides else "")
    return validate(kind, values, origin, UsersConfig(file))


def validate(kind: type[C], values: Any, origin: str, context: UsersConfig | None = None) -> C:
    try:
        return kind.model_validate(values, context=context)
    except ValidationError as error:
        raise UserError(f"{origin}: {'; '.join(map(_describe, error.errors()))}") from None


def read_yaml(path: Path, _children: tuple[Path, ...] = ()) -> dict[str, Any]:
    """Read a mapping, on top of the file that its `base` key names."""
    if path.resolve() in _children:
        raise UserError(f"{path}: its chain of `base` files leads back to itself.")
    try:
        with path.open("rb") as file:
            values = yaml.load(file, _StrictLoader)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise UserError(f"{path}: expected lines of `key: value`.")
    if base := values.pop("base", None):
        return merged(read_yaml(path.parent / str(base), (*_children, path.resolve())), values)
    return values


class _StrictLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key silently replace the first, with all that lay below it."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = []
        for key, _ in node.value:
            if key.value in seen:
                problem = f"'{key.value}' is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.append(key.value)
        return super().construct_mapping(node, deep)


def merged(base: Any, changes: Any) -> Any:
    """Merge mappings key by key. One that names another `type` replaces its base whole."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if changes.get("type", base.get("type")) != base.get("type"):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def _parse_overrides(text: str) -> Iterator[dict[str, Any]]:
    try:
        words = iter(shlex.split(text))
        for word in words:
            key, equals, written = word.partition("=")
            if not equals and not (key.startswith("--") and (written := next(words, ""))):
                raise ValueError(f"'{word}' has no value")
            value = yaml.safe_load(written)
            for part in reversed(key.removeprefix("--").replace("-", "_").split(".")):
                value = {part: value}
            yield value
    except (ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(getattr(error, "problem", error)).split())
        advice = "Write overrides as training.epochs=3 or snr=[0,20], with no space inside"
        raise UserError(f"'{text}': {cause}. {advice}.") from None


def _describe(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"unknown key '{key}'"
    if problem["type"] in ("model_type", "model_attributes_type"):
        found = problem["input"]
        return f"{key}: expected lines of `key: value`, with a space after the colon, not {found!r}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
