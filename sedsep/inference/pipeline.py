"""The networks of a model, run on batches of clips. Stages, commands and Python all come here."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from sedsep.config import validate
from sedsep.detection.config import DetectorConfig
from sedsep.detection.detector import Detector
from sedsep.errors import UserError
from sedsep.features.pretrained import Architecture, PretrainedEncoder
from sedsep.fusion.names import Integration
from sedsep.fusion.pooling import LateFusion
from sedsep.fusion.rules import build_detector, one_by_one, rules_of
from sedsep.inference.base_pipeline import BaseDescription, BasePipeline
from sedsep.limits import MAX_CLIP_SAMPLES, MAX_SPECTROGRAM_VALUES
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.separation.class_separator import ClassSeparator, build_separator
from sedsep.separation.config import SeparatorConfig
from sedsep.separation.separator import Separator
from sedsep.training.devices import mixed_precision, to_device
from sedsep.training.network_size import NetworkTooLarge, limited_size
from sedsep.training.tensor_file import read_tensors, write_tensors

logger = logging.getLogger(__name__)

T = TypeVar("T")

FORMAT_VERSION = 3
SPARE_PARAMETERS = 30_000_000
"""How many more parameters than four times a file's own may be built while loading it."""
OVERLAP = 0.2
"""The share of a clip that the next clip of a long recording repeats."""


class Description(BaseDescription):
    """All that a model file holds besides its weights."""

    separator: SeparatorConfig | None = None
    detector: DetectorConfig | None = None
    pretrained: Architecture | None = None
    integration: Integration | None = None
    late_fusion: LateFusion | None = None
    postprocessing: PostProcessing | None = None
    """Without it, the papers' untuned protocol."""
    split_record: str = Field(default="", repr=False)
    """Fingerprints of the audio that the model was trained, tuned and scored on, without names.
    A model that is fine-tuned from this one is not scored on what this one has learnt from."""

    @model_validator(mode="after")
    def _holds_a_frame(self) -> "Description":
        if self.detector:
            least = max(self.detector.features.window, self.detector.frame_samples)
            if self.clip_samples < least:
                raise ValueError(
                    f"a clip has {self.clip_samples} samples, and the detector needs {least} for "
                    "a frame. Raise clip_seconds, or lower features.window and features.hop"
                )
        return self

    @model_validator(mode="after")
    def _clip_is_within_limits(self) -> "Description":
        if not 1 <= (samples := self.clip_samples) <= MAX_CLIP_SAMPLES:
            raise ValueError(
                f"a clip has {samples:,} samples, and the limits are 1 to {MAX_CLIP_SAMPLES:,}. "
                "Change clip_seconds or sample_rate"
            )
        for stft in (
            self.detector and self.detector.features,
            self.separator and self.separator.stft,
        ):
            if stft and samples * stft.window // stft.hop > MAX_SPECTROGRAM_VALUES:
                raise ValueError(
                    f"a clip's windows hold over {MAX_SPECTROGRAM_VALUES:,} samples in all, which "
                    "is the limit. Raise `hop`, or lower `window` or clip_seconds"
                )
        return self

    @property
    def scores_each_signal(self) -> bool:
        return rules_of(self.integration).encoder is None

    def pools_activity_of(self, separator: SeparatorConfig | None) -> bool:
        """Whether this detector's scores are pooled with the separator's own class activity."""
        return bool(separator and separator.knows_classes) and self.integration in (None, "late")


def read_model_file(
    path: Path, description_only: bool = False
) -> tuple[dict[str, Tensor], Description]:
    weights, description = read_tensors(path, FORMAT_VERSION, description_only)
    if "step" in description:
        raise UserError(f"{path}: a checkpoint. Use the model.safetensors beside it.")
    return weights, validate(Description, description, str(path))


class Pipeline(nn.Module, BasePipeline):
    """A model's networks in PyTorch. Clips are tensors on this module's device."""

    description: Description

    def __init__(self, description: Description, for_training: bool = False) -> None:
        super().__init__()
        self.description, classes = description, description.classes
        self.postprocessing = description.postprocessing or PostProcessing.untuned(len(classes))
        self.class_indices = list(range(len(classes)))
        self.detects = description.detector is not None
        self.frame_samples = description.detector.frame_samples if description.detector else 1
        self.hop_frames = max(1, int((1 - OVERLAP) * description.clip_samples / self.frame_samples))
        self._fitting_clips: int | None = None
        """How many clips fit in the GPU's memory at once, if a batch has been too large."""
        self.separator: Separator | None = None
        self.detector: Detector | None = None
        self.pretrained = (
            PretrainedEncoder.build(description.pretrained) if description.pretrained else None
        )
        if description.separator:
            self.separator = build_separator(description.separator, classes)
        if description.detector:
            sources = len(self.separator.slots.kept) if self.separator else 0
            self.detector = build_detector(
                description.detector,
                classes,
                description.sample_rate,
                description.integration,
                sources,
                self.pretrained.width if self.pretrained else 0,
                for_training,
            )

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def is_on_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def threads(self) -> int:
        return torch.get_num_threads()

    def use_threads(self, count: int) -> None:
        # A thread's first get_num_threads() resets its count to the process's, so call it first.
        torch.get_num_threads()
        torch.set_num_threads(count)

    def run(self, network: Callable[[Tensor], Iterable[T]], clips: np.ndarray) -> list[T]:
        return self.within_memory(lambda part: network(to_device(part, self.device)), clips)

    def within_memory(
        self, compute: Callable[[np.ndarray], Iterable[T]], batch: np.ndarray
    ) -> list[T]:
        """`compute`'s result for each row. Batches are halved until they fit on the GPU."""
        results: list[T] = []
        while len(part := batch[len(results) :][: self._fitting_clips]):
            try:
                results += list(compute(part))
            except torch.OutOfMemoryError:
                if len(part) == 1:
                    raise MemoryError(
                        f"{self.device} has too little free memory for one clip. Stop what else "
                        "uses it, or set CUDA_VISIBLE_DEVICES= to use the CPU."
                    ) from None
                self._fitting_clips = half = len(part) // 2
                logger.info("%s is short of memory, so batches are cut to %d.", self.device, half)
        return results

    def save(self, path: Path) -> None:
        description = self.description.model_dump(mode="json")
        write_tensors(path, self.state_dict(), description, FORMAT_VERSION)

    @classmethod
    def load(cls, path: Path, device: torch.device | str = "cpu") -> "Pipeline":
        weights, described = read_model_file(path)
        # Building an encoder can make layers that it then drops, such as Whisper's decoder.
        budget = 4 * sum(each.numel() for each in weights.values()) + SPARE_PARAMETERS
        try:
            # Weights about to be replaced should not use up the caller's random numbers.
            with torch.random.fork_rng(devices=[]), limited_size(budget):
                pipeline = cls(described)
            pipeline.load_state_dict(weights)
        except (RuntimeError, NetworkTooLarge):
            raise UserError(
                f"{path}: damaged: its weights do not fit its description. If its network is your "
                "own, use the version of that code with which it was trained."
            ) from None
        return pipeline.to(device).eval()

    def forward(self, clips: Tensor) -> Tensor:
        """`frame_scores` of all classes, on the device. This is what `sedsep export` traces."""
        late = self.description.late_fusion
        scores = self.unfused_scores(clips, mixture_only=bool(late and not late.uses_sources))
        return late.fuse(scores) if late else scores[:, 0]

    def unfused_scores(self, clips: Tensor, mixture_only: bool = False) -> Tensor:
        """`[clip, signal, frame, class]`: the mixture's scores, then those to pool with them.

        A separator that knows the classes gives its own, in place of the detector's on its sources.
        """
        has_own = self.separator and self.description.pools_activity_of(self.separator.config)
        signals = clips.unsqueeze(1) if mixture_only or has_own else self.signals(clips)
        scores = self._signal_scores(*self.detector_inputs(signals))
        if mixture_only or not has_own:
            return scores
        assert isinstance(self.separator, ClassSeparator)
        with mixed_precision(clips.device):
            activity = self.separator.activity(clips, scores.size(2), self.frame_samples)
        return torch.cat([scores, activity.unsqueeze(1)], dim=1)

    def separate(self, clips: Tensor) -> Tensor:
        """`[clip, sample]` to `[clip, slot, sample]`."""
        assert self.separator is not None
        # A network may cache its weights in inference mode, and a cache cannot be exported.
        with torch.inference_mode(not torch.compiler.is_exporting()), mixed_precision(clips.device):
            return self.separator(clips)

    @torch.inference_mode()
    def frame_scores(self, clips: Tensor) -> np.ndarray:
        return self(clips).cpu().numpy().take(self.scored_indices, axis=-1)

    @torch.inference_mode()
    def embeddings(self, clips: Tensor) -> np.ndarray:
        """`[clip, sample]` to the classifier's input, `[clip, frame, width]`.

        Only early and middle integration take the separated sources into account.
        """
        assert self.detector is not None
        signals = clips.unsqueeze(1) if self.description.scores_each_signal else self.signals(clips)
        features, *pretrained = self.detector_inputs(signals)
        with mixed_precision(clips.device):
            scaled = self.detector.scaler(features)
            return self.detector.embeddings(scaled, *pretrained).cpu().numpy()

    def signals(self, clips: Tensor) -> Tensor:
        """`[clip, signal, sample]`: each mixture, then the sources that the detector uses."""
        if self.separator is None:
            return clips.unsqueeze(1)
        # Indexing with a list would make the host wait for a GPU.
        sources = self.separate(clips).unbind(1)
        return torch.stack([clips, *(sources[slot] for slot in self.separator.slots.kept)], 1)

    @torch.inference_mode()
    def detector_inputs(self, signals: Tensor) -> list[Tensor]:
        """From `[clip, signal, sample]`: log-mels and, with a pretrained encoder, embeddings."""
        assert self.detector is not None
        return [self.detector.front_end(signals), *self.pretrained_embeddings(signals)]

    def pretrained_embeddings(self, signals: Tensor) -> list[Tensor]:
        """One tensor of `[clip, signal, step, width]`, or none without a pretrained encoder."""
        if self.pretrained is None or self.detector is None:
            return []
        frames = self.detector.config.frames(signals.size(-1))
        return [self.pretrained(signals, self.description.sample_rate, frames)]

    @torch.inference_mode()
    def signal_scores(self, features: Tensor, *embeddings: Tensor) -> np.ndarray:
        """Log-mels `[clip, signal, frame, mel]`, mixture first, to `[clip, signal, frame, class]`.

        Early and middle integration give one signal of scores, computed from all the inputs.
        Every class is scored, whichever are reported.
        """
        return self._signal_scores(features, *embeddings).cpu().numpy()

    def _signal_scores(self, features: Tensor, *embeddings: Tensor) -> Tensor:
        assert self.detector is not None
        inputs = [self.detector.scaler(features), *embeddings]
        if self.description.scores_each_signal:
            inputs = list(map(one_by_one, inputs))
        with mixed_precision(features.device):
            return self.detector(*inputs).frames.unflatten(0, (len(features), -1))
