"""What sets one integration apart from the others."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from torch import Tensor, nn

from sedsep.detection.config import DetectorConfig
from sedsep.detection.detector import Detector
from sedsep.fusion.names import Integration
from sedsep.fusion.pooling import LateFusion


@dataclass(frozen=True)
class Rules:
    training: Literal["none", "from scratch", "fine-tuning"] = "none"
    """What stage 7 does. Without training, the plain detector of stage 6 is used."""
    encoder: Callable[[DetectorConfig, int], nn.Module] | None = None
    """Builds an encoder that takes this many signals at once: the mixture and its sources."""
    pooling: LateFusion | None = None
    """The untuned weights, if each signal is scored by itself and the scores are pooled."""
    student: type[Detector] = Detector
    """The class that is trained. It has the weights of a plain detector."""


def rules_of(integration: Integration | None) -> Rules:
    """`None` stands for the detector alone."""
    if integration is None:
        return Rules()
    return importlib.import_module(f"sedsep.fusion.integrations.{integration}").RULES


def build_detector(
    config: DetectorConfig,
    classes: Sequence[str],
    sample_rate: int,
    integration: Integration | None = None,
    sources: int = 0,
    embedding_width: int = 0,
    for_training: bool = False,
) -> Detector:
    rules = rules_of(integration)
    encoder = partial(rules.encoder, config, 1 + sources) if rules.encoder else None
    kind = rules.student if for_training else Detector
    return kind(config, classes, sample_rate, encoder, embedding_width)


def one_by_one(signals: Tensor) -> Tensor:
    """`[clip, signal, ...]` to clips of one signal each."""
    return signals.flatten(0, 1).unsqueeze(1)
