"""Stage 3: store what the networks read: log-mel features, waveforms and pretrained embeddings."""

from pathlib import Path
from typing import Annotated

import numpy as np
import torch

from sedsep.config import load_config
from sedsep.corpora.clip_set import open_sets
from sedsep.detection.config import DetectorConfig
from sedsep.errors import UserError
from sedsep.features.logmel import LogMel
from sedsep.features.pretrained import PretrainedEncoder
from sedsep.features.store import BATCH, Store, write_store
from sedsep.inference.storing import on_spare_cores
from sedsep.inference.windows import GPU_BATCH
from sedsep.recipe.commands import ClipSeconds, Job, Jobs, Output, SampleRate, Set, command
from sedsep.recipe.presets import with_preset
from sedsep.training.devices import pick_device, to_device

CONFIG_HELP = "the detector's YAML file, or a preset: quick or best"
Sources = Annotated[Path | None, "a store from `separate-sets`, to use in place of the audio"]


@command
def extract(
    set: Set,
    output: Output,
    config: Annotated[Path | DetectorConfig | None, CONFIG_HELP] = None,
    sources: Sources = None,
    sample_rate: SampleRate = None,
    clip_seconds: ClipSeconds = None,
    job: Job = 1,
    jobs: Jobs = 1,
) -> None:
    """Store each clip's log-mels, `[signal, frame, mel]`; or a separation set's stems."""
    (clips,) = open_sets([set], sample_rate, clip_seconds)
    if clips.kind == "separation":
        stems = clips.stems.drop_duplicates("row")
        read = clips.reader(stems)
        write_store(output, stems["path"], lambda rows: read(rows).astype(np.float16), job, jobs)
        return
    if config is None:
        raise UserError(f"{set} is a detection set. Give --config, which defines its features.")
    front_end = LogMel(_read_config(config).features, clips.corpus.sample_rate)
    read, separated = clips.reader(), Store(sources) if sources else None

    def log_mels(rows: np.ndarray) -> np.ndarray:
        signals = separated.read(rows) if separated else read(rows)[:, None]
        return front_end(torch.from_numpy(signals).float()).half().numpy()

    write_store(output, clips.data.clips["filename"], log_mels, job, jobs)


@command
def fetch_encoder(
    model: Annotated[str, "`yamnet`, a folder, or a name on the Hugging Face Hub"], output: Output
) -> None:
    """Copy a pretrained encoder, so that jobs need no network and all use the same weights."""
    PretrainedEncoder.fetch(Path(model) if Path(model).is_dir() else model).save(output)


@command
def embed(
    set: Set,
    encoder: Annotated[Path, "a folder from `fetch-encoder`"],
    config: Annotated[Path | DetectorConfig, CONFIG_HELP],
    output: Output,
    sources: Annotated[Path | None, "a store from `separate-sets`, to embed as well"] = None,
    sample_rate: SampleRate = None,
    clip_seconds: ClipSeconds = None,
    job: Job = 1,
    jobs: Jobs = 1,
) -> None:
    """Store each clip's embeddings, `[signal, step, width]`."""
    (clips,) = open_sets([set], sample_rate, clip_seconds)
    device, frames = pick_device(), _read_config(config).frames(clips.samples)
    network = PretrainedEncoder.load(encoder).to(device)
    read = on_spare_cores(clips.reader(), device)
    separated = Store(sources) if sources else None
    row_samples = clips.samples * (1 + separated.shape[1] if separated else 1)
    batch_rows = BATCH if device.type == "cpu" else max(1, GPU_BATCH // row_samples)

    def embeddings(rows: np.ndarray) -> np.ndarray:
        signals = read(rows)[:, None]
        if separated:
            signals = np.concatenate([signals, separated.read(rows)], axis=1)
        embedded = network(to_device(signals, device), clips.corpus.sample_rate, frames)
        return embedded.half().cpu().numpy()

    write_store(output, clips.data.clips["filename"], embeddings, job, jobs, batch_rows)


def _read_config(source: Path | DetectorConfig) -> DetectorConfig:
    return load_config(DetectorConfig, with_preset(source, "detector"))
