"""Frame embeddings from a frozen Hugging Face audio model."""

import json
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, get_args

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import model_validator
from safetensors import SafetensorError
from torch import Tensor, nn

from sedsep.audio.files import resample
from sedsep.config import Config
from sedsep.errors import UserError
from sedsep.limits import MAX_CLIP_SECONDS, MAX_MEL_BANDS, MAX_RECIPE_RATE, MAX_WINDOW_SAMPLES
from sedsep.training.devices import mixed_precision
from sedsep.training.tensor_file import read_tensors, write_tensors

Kind = Literal["audio-spectrogram-transformer", "whisper", "wav2vec2"]
CLASS_PREFIXES = dict(zip(get_args(Kind), ("AST", "Whisper", "Wav2Vec2"), strict=True))

FORMAT_VERSION = 1
FILE = "encoder.safetensors"

UNUSED = ("decoder.", "masked_spec_embed")
AST_HOP = 160
SHORTEST_INPUT = 800
WAV2VEC2_WINDOW_SECONDS = 30
EXTRACTOR_LIMITS = {
    "sampling_rate": MAX_RECIPE_RATE,
    "chunk_length": MAX_CLIP_SECONDS,
    **dict.fromkeys(["n_fft", "hop_length", "max_length"], MAX_WINDOW_SAMPLES),
    **dict.fromkeys(["feature_size", "num_mel_bins"], MAX_MEL_BANDS),
}


class PretrainedConfig(Config):
    model: str = "MIT/ast-finetuned-audioset-10-10-0.4593"
    """A name on the Hugging Face Hub, or a folder, relative to the recipe's."""


class Architecture(Config):
    """With the weights, all that it takes to rebuild an encoder without the Hub."""

    kind: Kind
    network: dict[str, Any]
    extractor: dict[str, Any]

    @model_validator(mode="after")
    def _extractor_is_within_limits(self) -> "Architecture":
        for key, limit in EXTRACTOR_LIMITS.items():
            if isinstance(value := self.extractor.get(key), int | float) and not 0 < value <= limit:
                raise ValueError(f"extractor.{key} must be positive, and at most {limit}")
        return self


class _Unfit(ValueError):
    """A model that was found, and cannot be used."""


class PretrainedEncoder(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, kind = architecture, architecture.kind
        # Only the sizes: the keys that could make transformers fetch code are left out.
        sizes = {
            key: value
            for key, value in architecture.network.items()
            if not key.startswith("_") and "implementation" not in key and key != "auto_map"
        }
        self.config = _class(kind, "Config")(**sizes)
        self.extractor = _class(kind, "FeatureExtractor")(**architecture.extractor)
        self.network = _encoder(kind, _class(kind, "Model")(self.config))
        self.width: int = self.config.hidden_size
        self.requires_grad_(False).eval()

    @classmethod
    def fetch(cls, model: str | Path) -> "PretrainedEncoder":
        """From the Hub or from a folder. Only safetensors weights are read, and no code."""
        transformers = _transformers()
        try:
            config = transformers.AutoConfig.from_pretrained(model, trust_remote_code=False)
            if (kind := config.model_type) not in CLASS_PREFIXES:
                raise _Unfit(f"it is a {kind} model, and not {' or '.join(CLASS_PREFIXES)}")
            extractor = _class(kind, "FeatureExtractor").from_pretrained(model)
            network, report = _class(kind, "Model").from_pretrained(
                model, use_safetensors=True, output_loading_info=True
            )
            # transformers fills in random weights for those that a file lacks.
            if missing := sorted(
                key for key in report["missing_keys"] if not key.startswith(UNUSED)
            ):
                raise _Unfit(f"its weights lack {missing[0]}, which its config.json calls for")
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            cause = " ".join(str(error).split())
            if isinstance(error, SafetensorError):
                cause = f"its weights are damaged, or only a Git LFS pointer ({cause})"
            elif not isinstance(error, _Unfit) and not Path(model).is_dir():
                cause = f"the recipe finds no such folder, and the Hub says: {cause}"
            raise UserError(f"pretrained.model '{model}': {cause}") from None
        described = (json.loads(each.to_json_string()) for each in (config, extractor))
        encoder = cls(Architecture(kind=kind, network=next(described), extractor=next(described)))
        encoder.network.load_state_dict(_encoder(kind, network).state_dict())
        return encoder

    def save(self, folder: Path) -> None:
        description = self.architecture.model_dump(mode="json")
        write_tensors(folder / FILE, self.state_dict(), description, FORMAT_VERSION)

    @classmethod
    def load(cls, folder: Path) -> "PretrainedEncoder":
        weights, description = read_tensors(folder / FILE, FORMAT_VERSION)
        encoder = cls(Architecture(**description))
        encoder.load_state_dict(weights)
        return encoder

    @torch.no_grad()
    def forward(self, signals: Tensor, sample_rate: int, frames: int) -> Tensor:
        """`[clip, signal, sample]`, mixture first, to `[clip, signal, frame, width]`."""
        # These models learnt from loud recordings. One gain for a clip keeps quiet sources quiet.
        peaks = signals[:, :1].abs().amax(2, keepdim=True).clamp_min(1e-5)
        rows = (signals / peaks).flatten(0, 1).numpy(force=True)
        waveforms = np.stack(
            [resample(row, sample_rate, self.extractor.sampling_rate) for row in rows]
        )
        window, hop = self._window_and_hop()
        pieces = np.split(waveforms, range(window, waveforms.shape[1], window), axis=1)
        tokens = torch.cat([self._tokens(piece, hop) for piece in pieces], dim=1).float()
        return F.adaptive_avg_pool1d(tokens.mT, frames).mT.unflatten(0, signals.shape[:2])

    def _window_and_hop(self) -> tuple[int, int]:
        """In samples: the most that the model takes at once, and from one token to the next."""
        config, extractor = self.config, self.extractor
        if self.architecture.kind == "whisper":
            return extractor.n_samples, extractor.n_samples // config.max_source_positions
        if self.architecture.kind == "wav2vec2":
            return WAV2VEC2_WINDOW_SECONDS * extractor.sampling_rate, config.inputs_to_logits_ratio
        hop = AST_HOP * config.time_stride
        return self.network.embeddings.get_shape(config)[1] * hop, hop

    def _tokens(self, waveforms: np.ndarray, hop: int) -> Tensor:
        """`[signal, token, width]`, without those that stand for padding."""
        padded = np.pad(waveforms, [(0, 0), (0, max(SHORTEST_INPUT - waveforms.shape[1], 0))])
        rate = self.extractor.sampling_rate
        inputs = self.extractor(list(padded), sampling_rate=rate, return_tensors="pt")
        values = inputs[self.extractor.model_input_names[0]].to(self.network.device)
        with mixed_precision(values.device):
            tokens = self.network(values).last_hidden_state
        if self.architecture.kind == "audio-spectrogram-transformer":
            # Two class tokens come first, then the patches band by band.
            bands_and_frames = self.network.embeddings.get_shape(self.config)
            tokens = tokens[:, 2:].unflatten(1, bands_and_frames).mean(1)
        return tokens[:, : max(round(waveforms.shape[1] / hop), 1)]


def _encoder(kind: Kind, model: Any) -> Any:
    return model.encoder if kind == "whisper" else model


def _class(kind: Kind, suffix: str) -> Any:
    return getattr(_transformers(), CLASS_PREFIXES[kind] + suffix)


def _transformers() -> ModuleType:
    try:
        import transformers
    except ModuleNotFoundError:
        raise UserError(
            "a pretrained encoder needs the extra `pretrained`: run `tools/install.sh pretrained`, "
            "or install sedsep[pretrained]."
        ) from None
    return transformers
