"""Stores of a detector's scores on whole recordings, in the overlapping windows of `detect`.

The windows are stored one by one, because `detect` fuses a window's signals before it joins them.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sedsep.audio.channels import MonoReader
from sedsep.audio.decoder import open_audio
from sedsep.audio.recording import AudioFile
from sedsep.features.store import job_batches, shard_path, write_shard
from sedsep.inference.pipeline import Pipeline
from sedsep.inference.windows import Windowing, join


@dataclass(frozen=True)
class _Excerpt(AudioFile):
    """`samples` samples of a file, from the sample `first`."""

    first: int

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        with open_audio(self.path) as decoder:
            reader = MonoReader(decoder, self.path, self.channel)
            for done in range(0, self.samples, size):
                yield reader.read(self.first + done, min(size, self.samples - done))


def write_recording_scores(
    folder: Path,
    pipeline: Pipeline,
    recordings: pd.DataFrame,
    channel: int | None,
    job: int = 1,
    jobs: int = 1,
) -> None:
    """Write share `job` of `jobs`: a row `[signal, frame, class]` for each window, named by its
    recording and its first frame."""

    @torch.inference_mode()
    def network(clips: Tensor) -> np.ndarray:
        return pipeline.unfused_scores(clips).cpu().numpy()

    def excerpt(path: str, start: float, duration: float) -> _Excerpt:
        rate = (file := AudioFile.open(Path(path), kept=channel)).sample_rate
        return _Excerpt(file.path, rate, round(duration * rate), file.channel, round(start * rate))

    windowing, names, rows = Windowing(pipeline), [], []
    for batch in job_batches(len(recordings), job, jobs, windowing.batch_size):
        table = recordings.iloc[batch]
        excerpts = list(map(excerpt, table["path"], table["start"], table["duration"]))
        streams = windowing.run(excerpts, network, folder.name)
        for windows, name in zip(streams, table["filename"], strict=True):
            for window, scores in windows:
                names.append(json.dumps([name, window.frame]))
                rows.append(scores[None])
    write_shard(shard_path(folder, job, jobs), names, rows)


def join_recordings(names: Sequence[str], scores: np.ndarray) -> list[np.ndarray]:
    """From a store's `names` and `[window, frame, class]` to each recording's `[frame, class]`."""
    windows = zip(map(json.loads, names), scores, strict=True)
    return [
        join((frame, values.T.copy()) for (_, frame), values in own).T
        for _, own in groupby(windows, lambda window: window[0][0])
    ]
