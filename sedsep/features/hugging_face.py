"""Frame embeddings from a frozen Hugging Face audio model."""

import json
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from torch import Tensor, nn

from sedsep.errors import UserError
from sedsep.features.logmel import magnitude
from sedsep.features.pretrained import Architecture, PretrainedEncoder
from sedsep.training.devices import mixed_precision

AST = "audio-spectrogram-transformer"
CLASS_PREFIXES = {AST: "AST", "whisper": "Whisper", "wav2vec2": "Wav2Vec2"}

UNUSED = ("decoder.", "masked_spec_embed")
AST_WINDOW, AST_HOP, AST_FFT_SIZE = 400, 160, 512
AST_PRE_EMPHASIS, AST_LOWEST_HERTZ = 0.97, 20
SHORTEST_INPUT = 800
WAV2VEC2_WINDOW_SECONDS = 30


class _Unfit(ValueError):
    """A model that was found, and cannot be used."""


class HuggingFaceEncoder(PretrainedEncoder):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        kind = architecture.kind
        # Only the sizes: the keys that could make transformers fetch code are left out.
        sizes = {
            key: value
            for key, value in architecture.network.items()
            if not key.startswith("_") and "implementation" not in key and key != "auto_map"
        }
        self.config = _class(kind, "Config")(**sizes)
        self.extractor = _class(kind, "FeatureExtractor")(**architecture.extractor)
        self.network = _encoder(kind, _class(kind, "Model")(self.config))
        self.width, self.sample_rate = self.config.hidden_size, self.extractor.sampling_rate
        if kind == AST:
            self.front_end = AstFrontEnd(self.extractor)
        self.requires_grad_(False).eval()

    @classmethod
    def from_pretrained(cls, model: str | Path) -> "HuggingFaceEncoder":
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

    def embed(self, waveforms: Tensor, frames: int) -> Tensor:
        window, hop = self._window_and_hop()
        tokens = torch.cat([self._tokens(piece, hop) for piece in waveforms.split(window, 1)], 1)
        return F.adaptive_avg_pool1d(tokens.float().mT, frames).mT

    def _window_and_hop(self) -> tuple[int, int]:
        """In samples: the most that the model takes at once, and from one token to the next."""
        config, extractor = self.config, self.extractor
        if self.architecture.kind == "whisper":
            return extractor.n_samples, extractor.n_samples // config.max_source_positions
        if self.architecture.kind == "wav2vec2":
            return WAV2VEC2_WINDOW_SECONDS * extractor.sampling_rate, config.inputs_to_logits_ratio
        hop = AST_HOP * config.time_stride
        return self.network.embeddings.get_shape(config)[1] * hop, hop

    def _tokens(self, waveforms: Tensor, hop: int) -> Tensor:
        """`[signal, token, width]`, without those that stand for padding."""
        values = self._inputs(F.pad(waveforms, (0, max(SHORTEST_INPUT - waveforms.size(1), 0))))
        with mixed_precision(values.device):
            tokens = self.network(values).last_hidden_state
        if self.architecture.kind == AST:
            # Two class tokens come first, then the patches band by band.
            bands_and_frames = self.network.embeddings.get_shape(self.config)
            tokens = tokens[:, 2:].unflatten(1, bands_and_frames).mean(1)
        return tokens[:, : max(round(waveforms.shape[1] / hop), 1)]

    def _inputs(self, waveforms: Tensor) -> Tensor:
        if self.architecture.kind == AST:
            return self.front_end(waveforms)
        rows = list(waveforms.numpy(force=True))
        inputs = self.extractor(rows, sampling_rate=self.sample_rate, return_tensors="pt")
        return inputs[self.extractor.model_input_names[0]].to(waveforms.device)


class AstFrontEnd(nn.Module):
    """Kaldi's log-mels, as AST's feature extractor gives them, but in batches and on any device."""

    window: Tensor
    filters: Tensor

    def __init__(self, extractor: Any) -> None:
        super().__init__()
        from transformers.audio_utils import mel_filter_bank

        self.extractor, rate = extractor, extractor.sampling_rate
        shape = AST_FFT_SIZE // 2 + 1, extractor.num_mel_bins
        with warnings.catch_warnings(action="ignore"):  # One of AST's 128 bands is empty.
            filters = mel_filter_bank(
                *shape,
                *(AST_LOWEST_HERTZ, rate // 2, rate),
                mel_scale="kaldi",
                triangularize_in_mel_space=True,
            )
        window = torch.hann_window(AST_WINDOW, periodic=False)
        self.register_buffer("window", window, persistent=False)
        self.register_buffer("filters", torch.from_numpy(filters).float(), persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        """`[signal, sample]` to `[signal, max_length, mel]`."""
        frames = waveforms.unfold(1, AST_WINDOW, AST_HOP)
        frames = frames - frames.mean(2, keepdim=True)
        frames = frames - AST_PRE_EMPHASIS * torch.cat([frames[..., :1], frames[..., :-1]], dim=2)
        with torch.autocast(frames.device.type, enabled=False):
            powers = magnitude(torch.fft.rfft(frames * self.window, AST_FFT_SIZE)).square()
            mels = (powers @ self.filters).clamp_min(torch.finfo(torch.float32).eps).log()
        extractor = self.extractor
        mels = F.pad(mels, (0, 0, 0, extractor.max_length - mels.size(1)))
        return (mels - extractor.mean) / (2 * extractor.std) if extractor.do_normalize else mels


def _encoder(kind: str, model: Any) -> Any:
    return model.encoder if kind == "whisper" else model


def _class(kind: str, suffix: str) -> Any:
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
