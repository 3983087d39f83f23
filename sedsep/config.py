"""Typed configuration, loaded from YAML."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from sedsep.errors import UserError
from sedsep.limits import MAX_NESTING, MAX_YAML_BYTES, MAX_YAML_VALUES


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


def load_config(kind: type[C], source: Path | dict[str, Any] | C, overrides: str = "") -> C:
    """Read the user's file or mapping, then apply `overrides`: "training.epochs=3 members=2"."""
    if isinstance(source, Config):
        if not overrides:
            return source
        source = source.model_dump(mode="json")
    values, file = (source, None) if isinstance(source, dict) else (read_yaml(source), source)
    for override in _parse_overrides(overrides):
        values = merged(values, override)
    origin = str(file or "configuration") + (f" with '{overrides}'" if overrides else "")
    return validate(kind, values, origin, UsersConfig(file))


def overridden_keys(overrides: str) -> set[str]:
    """The top-level keys that `overrides` change."""
    return {key for override in _parse_overrides(overrides) for key in override}


def validate(kind: type[C], values: Any, origin: str, context: UsersConfig | None = None) -> C:
    try:
        return kind.model_validate(values, context=context)
    except ValidationError as error:
        raise UserError(f"{origin}: {'; '.join(map(_describe, error.errors()))}") from None


def read_yaml(path: Path, _children: tuple[Path, ...] = ()) -> dict[str, Any]:
    """Read a mapping, on top of the file that its `base` key names."""
    if path.resolve() in _children:
        raise UserError(f"{path}: its chain of `base` files leads back to itself.")
    if len(_children) >= MAX_NESTING:
        raise UserError(f"{_children[0]}: has a chain of more than {MAX_NESTING} `base` files.")
    try:
        with path.open("rb") as file:
            if len(text := file.read(MAX_YAML_BYTES + 1)) > MAX_YAML_BYTES:
                raise UserError(
                    f"{path}: is over {MAX_YAML_BYTES // 2**20} MiB, the limit for YAML."
                )
        values = yaml.load(text, _StrictLoader)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError) as error:  # A date that does not exist is a ValueError.
        if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark):
            cause = ", ".join(filter(None, [error.context, error.problem]))
            raise UserError(f"{path}: not valid YAML: {cause} (line {mark.line + 1}).") from None
        raise UserError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise UserError(f"{path}: expected lines of `key: value`.")
    if base := values.pop("base", None):
        return merged(read_yaml(path.parent / str(base), (*_children, path.resolve())), values)
    return values


class _StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, which PyYAML lets replace the first, and input past the limits."""

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._values = 0
        # For each finished node: how many values it holds, and how many levels, aliases expanded.
        self._sizes: dict[yaml.Node, tuple[int, int]] = {}
        self._deepest = self._depth = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()
        values_before, deepest_before = self._values, self._deepest
        values, levels = 1, 1
        if isinstance(event, yaml.AliasEvent) and event.anchor in self.anchors:
            # An alias of a node that is not finished is inside that node, so has no end.
            values, levels = self._sizes.get(self.anchors[event.anchor], (1, MAX_NESTING + 1))
        self._values, self._deepest = self._values + values, self._depth + levels
        if self._deepest > MAX_NESTING:
            _refuse(f"it is nested more than {MAX_NESTING} levels deep", event.start_mark)
        if self._values > MAX_YAML_VALUES:
            _refuse(f"it has over {MAX_YAML_VALUES:,} values, aliases included", event.start_mark)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        assert node is not None
        self._sizes[node] = self._values - values_before, self._deepest - self._depth
        self._deepest = max(self._deepest, deepest_before)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    _refuse(f"'{key.value}' is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _refuse(problem: str, mark: Any) -> NoReturn:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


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
            if key.count(".") >= MAX_NESTING:
                raise ValueError(f"a key is nested more than {MAX_NESTING} levels deep")
            value = yaml.load(written, _StrictLoader)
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
