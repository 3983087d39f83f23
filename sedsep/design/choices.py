"""The values chosen for one YAML file, each with its reason."""

import logging
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

logger = logging.getLogger(__name__)

LINE_LENGTH = 100


@dataclass
class Choices:
    """Keys may be dotted, as in `features.hop`."""

    values: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)

    def add(self, key: str, value: Any, reason: str = "") -> None:
        """Set a key. `reason` becomes the comment above it."""
        self.values[key], self.reasons[key] = value, reason

    def announce(self, title: str, values: dict[str, Any], reason: str) -> None:
        """Set keys that share a reason, and tell the user. `title` says what they amount to."""
        logger.info("%s", sentence := f"{title}, {reason}.")
        for index, (key, value) in enumerate(values.items()):
            self.add(key, value, "" if index else sentence)

    def to_yaml(self) -> str:
        return "\n".join("".join(self._lines(key, "")) for key in self._keys_below(""))

    def _keys_below(self, prefix: str) -> list[str]:
        rests = (key.removeprefix(prefix) for key in self.values if key.startswith(prefix))
        return list(dict.fromkeys(prefix + rest.partition(".")[0] for rest in rests))

    def _lines(self, key: str, indent: str) -> Iterator[str]:
        name = key.rpartition(".")[2]
        if key not in self.values:
            yield f"{indent}{name}:\n"
            for inner in self._keys_below(f"{key}."):
                yield from self._lines(inner, indent + "  ")
            return
        for line in textwrap.wrap(self.reasons[key], LINE_LENGTH - len(indent) - 2):
            yield f"{indent}# {line}\n"
        value = self.values[key]
        text = yaml.safe_dump(
            {name: value},
            default_flow_style=None if isinstance(value, list) else False,
            sort_keys=False,
            allow_unicode=True,
            width=10**6,
        )
        yield textwrap.indent(text, indent)


@dataclass
class Design:
    """The keys of `conf/recipe.yaml`, and the changes to the networks' presets."""

    recipe: Choices = field(default_factory=Choices)
    quick: Choices = field(default_factory=Choices)
    best: Choices = field(default_factory=Choices)
    """`best` is based on `quick`, so these are only the keys that it sets again."""

    @property
    def named(self) -> Choices:
        """The separator that knows the classes hears and varies sounds as the detector does."""
        named = Choices()
        if window := self.quick.values.get("features.window"):
            named.add("stft.window", window - window % 2, "The detector's window.")
            named.add("stft.hop", window // 2)
        for key, value in self.quick.values.items():
            if key.startswith(("remix.variation", "remix.pitch")):
                named.add(key, value)
        return named

    def write(self, conf: Path) -> None:
        """Put the choices into a copy of the template's `conf/`."""
        if base := self.recipe.values.get("base"):
            (conf / "recipe.yaml").rename(conf / base)
        (conf / "recipe.yaml").write_text(self.recipe.to_yaml(), encoding="utf-8")
        presets = "detector/quick", "detector/best", "separator/named"
        for name, choices in zip(presets, (self.quick, self.best, self.named), strict=True):
            if choices.values:
                preset, head = conf / f"{name}.yaml", Choices()
                general = preset.rename(preset.with_stem(f"general_{preset.stem}"))
                head.add("base", general.name, "The general preset. The rest suits this data.")
                preset.write_text(f"{head.to_yaml()}\n{choices.to_yaml()}", encoding="utf-8")


def time_text(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
