"""Building networks from Python. These functions are used as `sedsep.build_detector` and so on."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from sedsep.config import load_config
from sedsep.detection.config import DetectorConfig
from sedsep.detection.detector import Detector
from sedsep.errors import UserError
from sedsep.recipe.presets import with_preset
from sedsep.separation import class_separator
from sedsep.separation.config import SeparatorConfig
from sedsep.separation.separator import Separator

logger = logging.getLogger(__name__)

ConfigSource = str | PathLike[str] | dict[str, Any]
"""A preset such as "quick", a YAML file, or a mapping with the keys of such a file."""


def build_detector(
    config: ConfigSource, classes: Sequence[str], sample_rate: int = 16000, overrides: str = ""
) -> Detector:
    """An untrained detector, as a `torch.nn.Module`.

    `config` is a preset, a YAML file or a mapping. `overrides` changes single keys, as
    `--detector-args` does.

    >>> detector = sedsep.build_detector("quick", ["frog", "bird"], overrides="head.hidden=32")
    >>> frames, clips = detector.predict(torch.randn(4, 16000))
    >>> frames.shape, clips.shape  # [batch, frame, class] and [batch, class]
    (torch.Size([4, 16, 2]), torch.Size([4, 2]))
    >>> clips.sum().backward()
    """
    settings = load_config(DetectorConfig, with_preset(_source(config), "detector"), overrides)
    if settings.pretrained and settings.pretrained.optional:
        logger.warning("build_detector leaves out the optional pretrained encoder.")
        settings = settings.model_copy(update={"pretrained": None})
    if settings.pretrained:
        raise UserError(
            "build_detector does not build a pretrained encoder. Pass overrides='pretrained=off', "
            "or use sedsep.train_detector."
        )
    return Detector(settings, classes, sample_rate)


def build_separator(
    config: ConfigSource, classes: Sequence[str] = (), overrides: str = ""
) -> Separator:
    """An untrained separator, as a `torch.nn.Module`.

    `config` and `overrides` are as for `build_detector`. Only a task with a slot for each class
    needs `classes`.

    >>> separator = sedsep.build_separator("quick", overrides="network.repeats=1")
    >>> separator(torch.randn(2, 8000)).shape  # [batch, slot, sample]
    torch.Size([2, 4, 8000])
    """
    settings = load_config(SeparatorConfig, with_preset(_source(config), "separator"), overrides)
    if not classes and any(group.by == "class" for group in settings.task):
        raise UserError("this separator's task has a slot for each class, so give `classes`.")
    return class_separator.build_separator(settings, classes)


def _source(config: ConfigSource) -> Path | dict[str, Any]:
    return config if isinstance(config, dict) else Path(config)
