"""What `sedsep.load` returns. Methods raise `sedsep.UserError` for input they cannot use."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import torch

from sedsep.audio.recording import AudioFile, Recording, Waveform
from sedsep.errors import UserError
from sedsep.inference.detecting import Scored, in_groups, score_recordings
from sedsep.inference.inputs import find_inputs
from sedsep.inference.pipeline import Pipeline
from sedsep.inference.separating import Separation, separate_recordings
from sedsep.training.devices import pick_device

File = str | PathLike[str]
Audio = File | np.ndarray | torch.Tensor


class Model:
    """`audio` is a file, or a waveform with its `sample_rate`, of any length and rate.

    A waveform is an array or a tensor: `[sample]`, `[sample, channel]` or `[channel, sample]`.
    Channels are averaged, unless `channel`, which counts from 1, chooses one.
    """

    def __init__(self, path: File, device: torch.device | str | None = None) -> None:
        self.path = Path(path)
        self.pipeline = Pipeline.load(self.path, device or pick_device())
        self.classes = list(self.pipeline.description.classes)
        self.sample_rate = self.pipeline.description.sample_rate

    def __repr__(self) -> str:
        return f"sedsep.load({str(self.path)!r})"

    def detect(
        self, audio: Audio, sample_rate: int | None = None, channel: int | None = None
    ) -> pd.DataFrame:
        """A row for each event: onset and offset in seconds, event_label, confidence."""
        self.require("detector")
        return self._detect({"": _recording(audio, sample_rate, channel)}).drop(columns="filename")

    def detect_files(
        self, paths: File | Iterable[File], channel: int | None = None
    ) -> pd.DataFrame:
        """`detect` in files and folders, batched across them, with a column `filename`."""
        self.require("detector")
        listed = [paths] if isinstance(paths, str | PathLike) else paths
        files = find_inputs([Path(path) for path in listed])
        return self._detect({name: AudioFile.open(path, channel) for name, path in files.items()})

    def separate(
        self, audio: Audio, sample_rate: int | None = None, channel: int | None = None
    ) -> np.ndarray:
        """Sources `[source, sample]` that sum to the input, at its rate and length."""
        return self._separate(_recording(audio, sample_rate, channel), with_events=False)[0]

    def separate_and_detect(
        self, audio: Audio, sample_rate: int | None = None, channel: int | None = None
    ) -> tuple[np.ndarray, pd.DataFrame]:
        """The sources, and the events in each, with a column `source` that counts from 1."""
        self.require("detector")
        recording = _recording(audio, sample_rate, channel)
        sources, separation = self._separate(recording, with_events=True)
        return sources, separation.events()

    def require(self, network: Literal["detector", "separator"]) -> None:
        if getattr(self.pipeline, network) is None:
            raise UserError(
                f"{self.path}: holds no {network}. Use {network}.safetensors or fused.safetensors."
            )

    def _detect(self, recordings: dict[str, Recording]) -> pd.DataFrame:
        scored = zip(recordings, self._scores(list(recordings.values())), strict=True)
        groups = in_groups(self.pipeline, scored)
        return pd.concat(map(self.pipeline.postprocessing.detect, groups), ignore_index=True)

    def _scores(self, recordings: Sequence[Recording]) -> Iterator[Scored]:
        for scored in score_recordings(self.pipeline, recordings):
            if isinstance(scored, Exception):
                raise scored
            yield scored

    def _separate(self, recording: Recording, with_events: bool) -> tuple[np.ndarray, Separation]:
        self.require("separator")
        for separation in separate_recordings(self.pipeline, [recording], with_events):
            sources = np.concatenate(list(separation.blocks()), axis=1)
        return sources, separation


def _recording(audio: Audio, sample_rate: int | None, channel: int | None) -> Recording:
    if isinstance(audio, str | PathLike):
        file = AudioFile.open(Path(audio), channel)
        if sample_rate not in (None, file.sample_rate):
            raise UserError(f"{audio}: is at {file.sample_rate} Hz. Leave `sample_rate` out.")
        return file
    if sample_rate is None:
        raise UserError("waveform: give its `sample_rate`. For several files, use `detect_files`.")
    if isinstance(audio, torch.Tensor):
        audio = (audio.float() if audio.is_floating_point() else audio).numpy(force=True)
    return Waveform(np.asarray(audio), sample_rate, channel)
