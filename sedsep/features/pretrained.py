"""A frozen pretrained model beside a detector: its settings, and what all kinds have in common.

`yamnet_encoder` and `hugging_face` hold the kinds.
"""

import logging
from abc import abstractmethod
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from sedsep.audio.files import resample
from sedsep.config import Config
from sedsep.downloads.yamnet import YAMNET, obtain_yamnet
from sedsep.errors import UserError
from sedsep.features import yamnet_file
from sedsep.limits import MAX_CLIP_SECONDS, MAX_MEL_BANDS, MAX_RECIPE_RATE, MAX_WINDOW_SAMPLES
from sedsep.training.devices import to_device
from sedsep.training.tensor_file import read_tensors, write_tensors

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
FILE = "encoder.safetensors"
QUIETEST_PEAK = 1e-5
EXTRACTOR_LIMITS = {
    "sampling_rate": MAX_RECIPE_RATE,
    "chunk_length": MAX_CLIP_SECONDS,
    **dict.fromkeys(["n_fft", "hop_length", "max_length"], MAX_WINDOW_SAMPLES),
    **dict.fromkeys(["feature_size", "num_mel_bins"], MAX_MEL_BANDS),
}


class PretrainedConfig(Config):
    model: str = "MIT/ast-finetuned-audioset-10-10-0.4593"
    """`yamnet`, a name on the Hugging Face Hub, or a folder, relative to the recipe's."""
    fresh: bool = False
    """Whether a Hugging Face model runs at every step, for dynamic mixing. YAMNet always may."""
    optional: bool = False
    """Whether to warn and train without YAMNet, if its file cannot be had."""
    weight: float = Field(default=0.5, gt=0, lt=1)
    """The share of YAMNet's network in the geometric mean of the scores."""

    @property
    def is_yamnet(self) -> bool:
        return self.model == YAMNET

    @property
    def allows_dynamic_mixing(self) -> bool:
        return self.fresh or self.is_yamnet

    def if_available(self) -> "PretrainedConfig | None":
        """These settings with `optional` settled: nothing, if the detector must do without."""
        if self.optional and self.is_yamnet:
            try:
                obtain_yamnet()
            except UserError as error:
                logger.warning("warning: the detector does without YAMNet. %s", error)
                return None
            logger.info("The detector uses YAMNet. `pretrained=off` does without it.")
        return self.model_copy(update={"optional": False})


class Architecture(Config):
    """With the weights, all that it takes to rebuild an encoder without a download."""

    kind: Literal["yamnet", "audio-spectrogram-transformer", "whisper", "wav2vec2"]
    network: dict[str, Any]
    extractor: dict[str, Any]

    @model_validator(mode="after")
    def _extractor_is_within_limits(self) -> "Architecture":
        for key, limit in EXTRACTOR_LIMITS.items():
            if isinstance(value := self.extractor.get(key), int | float) and not 0 < value <= limit:
                raise ValueError(f"extractor.{key} must be positive, and at most {limit}")
        return self


class PretrainedEncoder(nn.Module):
    width: int
    sample_rate: int

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.resampler: nn.Module | None = None
        """Takes the place of soxr in an exported model."""

    @staticmethod
    def build(architecture: Architecture) -> "PretrainedEncoder":
        """An encoder whose weights are still to be loaded."""
        from sedsep.features.hugging_face import HuggingFaceEncoder
        from sedsep.features.yamnet_encoder import YamnetEncoder

        is_yamnet = architecture.kind == "yamnet"
        return YamnetEncoder() if is_yamnet else HuggingFaceEncoder(architecture)

    @staticmethod
    def fetch(model: str | Path) -> "PretrainedEncoder":
        """The encoder that `PretrainedConfig.model` names, downloaded if need be."""
        from sedsep.features.hugging_face import HuggingFaceEncoder
        from sedsep.features.yamnet_encoder import YamnetEncoder

        if model == YAMNET:
            return YamnetEncoder(yamnet_file.read_network(obtain_yamnet()))
        return HuggingFaceEncoder.from_pretrained(model)

    def save(self, folder: Path) -> None:
        description = self.architecture.model_dump(mode="json")
        write_tensors(folder / FILE, self.state_dict(), description, FORMAT_VERSION)

    @classmethod
    def load(cls, folder: Path) -> "PretrainedEncoder":
        weights, description = read_tensors(folder / FILE, FORMAT_VERSION)
        encoder = cls.build(Architecture(**description))
        encoder.load_state_dict(weights)
        return encoder

    @torch.no_grad()
    def forward(self, signals: Tensor, sample_rate: int, frames: int) -> Tensor:
        """`[clip, signal, sample]`, mixture first, to `[clip, signal, step, width]`.

        The steps divide the clip evenly. They are the detector's `frames`, or the encoder's own.
        """
        waveforms = self.prepare(signals).flatten(0, 1)
        if self.resampler:
            waveforms = self.resampler(waveforms)
        elif sample_rate != self.sample_rate:
            rows = waveforms.numpy(force=True)
            resampled = np.stack([resample(row, sample_rate, self.sample_rate) for row in rows])
            waveforms = to_device(resampled, signals.device)
        return self.embed(waveforms, frames).unflatten(0, signals.shape[:2])

    def prepare(self, signals: Tensor) -> Tensor:
        """Bring each clip to full scale, since these models learnt from loud recordings."""
        # One gain for all of a clip's signals keeps its quiet sources quiet.
        return signals / signals[:, :1].abs().amax(2, keepdim=True).clamp_min(QUIETEST_PEAK)

    @abstractmethod
    def embed(self, waveforms: Tensor, frames: int) -> Tensor:
        """`[signal, sample]` at `sample_rate` to `[signal, step, width]`."""
