"""The configurations that come with sedsep, for use outside a recipe."""

from pathlib import Path
from typing import Literal, TypeVar

from sedsep.recipe import TEMPLATE

T = TypeVar("T")


def with_preset(config: Path | T, network: Literal["detector", "separator"]) -> Path | T:
    """The template's file if `config` is a preset's name, such as `quick`; otherwise `config`."""
    if isinstance(config, Path) and not config.is_file():
        presets = {Path(file.stem): file for file in (TEMPLATE / "conf" / network).glob("*.yaml")}
        return presets.get(config, config)
    return config
