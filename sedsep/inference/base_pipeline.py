"""What windows, streams and post-processing need of a model, whichever library runs it.

Nothing here imports torch, so that an exported model runs without it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from pydantic import Field

from sedsep.config import Config
from sedsep.labels.matching import find_class
from sedsep.limits import MAX_CLIP_SECONDS, MAX_RECIPE_RATE
from sedsep.scoring.postprocessing import PostProcessing

T = TypeVar("T")


class BaseDescription(Config):
    """What a model was trained on."""

    corpus: str
    classes: tuple[str, ...]
    sample_rate: int = Field(gt=0, le=MAX_RECIPE_RATE)
    clip_seconds: float = Field(gt=0, le=MAX_CLIP_SECONDS)
    channel: int | None = Field(default=None, ge=1)
    """The one channel that the model was trained on, which it also uses by default."""

    @property
    def clip_samples(self) -> int:
        return round(self.clip_seconds * self.sample_rate)


class BasePipeline(ABC):
    """Networks that take batches of clips, each of `description.clip_samples` samples."""

    description: BaseDescription
    postprocessing: PostProcessing
    class_indices: list[int]
    """The classes that are reported, as positions in `description.classes`."""
    detects: bool
    frame_samples: int
    hop_frames: int
    """From the start of one clip of a long recording to the start of the next."""

    @property
    def classes(self) -> list[str]:
        return [self.description.classes[index] for index in self.class_indices]

    @property
    def scored_indices(self) -> list[int]:
        """The classes in `frame_scores`. Those that are decoded one at a time are all needed."""
        if self.postprocessing.one_at_a_time:
            return list(range(len(self.description.classes)))
        return self.class_indices

    @property
    def scored_classes(self) -> list[str]:
        return [self.description.classes[index] for index in self.scored_indices]

    @property
    def frame_seconds(self) -> float:
        return self.frame_samples / self.description.sample_rate

    def keep_classes(self, names: Iterable[str]) -> None:
        """Report only these classes, in the model's order."""
        kept = sorted({find_class(name, self.classes) for name in names})
        self.class_indices = [self.class_indices[index] for index in kept]
        self.postprocessing = self.postprocessing.of_classes(kept)

    @property
    @abstractmethod
    def is_on_cpu(self) -> bool: ...

    @property
    @abstractmethod
    def threads(self) -> int:
        """How many of the CPU's threads the networks may use in all."""

    @abstractmethod
    def use_threads(self, count: int) -> None:
        """Set how many threads compute the batches that the calling thread runs."""

    @abstractmethod
    def run(self, network: Callable[[Any], Iterable[T]], clips: np.ndarray) -> list[T]:
        """A result for each of `[clip, sample]`. `network` gets them as `frame_scores` does."""

    @abstractmethod
    def frame_scores(self, clips: Any) -> np.ndarray:
        """`[clip, sample]` to the probabilities `[clip, frame, class]`, fused if the model is."""
