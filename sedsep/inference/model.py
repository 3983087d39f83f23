"""What `sedsep.load` returns. Methods raise `sedsep.UserError` for input they cannot use."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import torch

from sedsep.audio.recording import AudioFile, Recording, Waveform
from sedsep.config import validate
from sedsep.downloads.yamnet import YAMNET, obtain_yamnet
from sedsep.errors import UserError
from sedsep.inference.audioset import AudioSetPipeline
from sedsep.inference.detecting import (
    Scored,
    as_frame_scores,
    embed_recording,
    in_groups,
    score_recordings,
    with_bands,
)
from sedsep.inference.inputs import find_inputs
from sedsep.inference.pipeline import Pipeline
from sedsep.inference.separating import Separation, separate_recordings
from sedsep.scoring.curves import CURVE_COLUMNS
from sedsep.scoring.goals import Goal, Request
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.training.devices import describe_device, open_device

logger = logging.getLogger(__name__)

File = str | PathLike[str]
Audio = File | np.ndarray | torch.Tensor


class Model:
    """`audio` is a file, or a waveform with its `sample_rate`, of any length and rate.

    A waveform is an array or a tensor: `[sample]`, `[sample, channel]` or `[channel, sample]`.
    Channels are averaged, unless `channel`, which counts from 1, chooses one, or the model was
    trained on one.
    """

    def __init__(
        self,
        path: File,
        device: torch.device | str | None = None,
        classes: str | Iterable[str] = (),
    ) -> None:
        self.path, device = Path(path), open_device(device)
        if device.type != "cpu":
            logger.info("Computing on %s", describe_device(device))
        self.pipeline: Pipeline
        if str(path) == YAMNET and not self.path.is_file():
            self.path = obtain_yamnet()
            self.pipeline = AudioSetPipeline(self.path).to(device)
        else:
            self.pipeline = Pipeline.load(self.path, device)
        if names := [classes] if isinstance(classes, str) else list(classes):
            self.pipeline.keep_classes(names)
        self.classes = self.pipeline.classes
        self.sample_rate = self.pipeline.description.sample_rate
        self.channel = self.pipeline.description.channel

    def __repr__(self) -> str:
        is_yamnet = isinstance(self.pipeline, AudioSetPipeline)
        return f"sedsep.load({YAMNET if is_yamnet else str(self.path)!r})"

    def detect(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        channel: int | None = None,
        bands: bool = False,
        *,
        threshold: Request = None,
        precision: Request = None,
        false_alarms_per_hour: Request = None,
    ) -> pd.DataFrame:
        """A row for each event: onset and offset in seconds, event_label, confidence.

        With `bands`, the columns low_hz and high_hz hold each event's frequency band.

        `threshold`, `precision` or `false_alarms_per_hour` chooses another operating point than the
        model's own. Each is a number, or a dictionary by class in which "*" means the others.

        >>> events = model.detect("pond.wav")
        >>> list(events.columns)
        ['onset', 'offset', 'event_label', 'confidence']
        >>> bool((model.detect("pond.wav", threshold=0.6).confidence > 0.6).all())
        True
        """
        chosen = self._operating_point(threshold, precision, false_alarms_per_hour)
        recording = self._recording(audio, sample_rate, channel)
        return self._detect({"": recording}, chosen, bands).drop(columns="filename")

    def detect_files(
        self,
        paths: File | Iterable[File],
        channel: int | None = None,
        bands: bool = False,
        *,
        threshold: Request = None,
        precision: Request = None,
        false_alarms_per_hour: Request = None,
    ) -> pd.DataFrame:
        """`detect` in files and folders, batched across them, with a column `filename`.

        >>> model.detect_files(["pond.wav"]).groupby("filename").size().to_dict()
        {'pond.wav': 2}
        """
        chosen = self._operating_point(threshold, precision, false_alarms_per_hour)
        listed = [paths] if isinstance(paths, str | PathLike) else paths
        files = find_inputs([Path(path) for path in listed])
        return self._detect(
            {name: AudioFile.open(path, channel, self.channel) for name, path in files.items()},
            chosen,
            bands,
        )

    def curves(self) -> pd.DataFrame:
        """What each `threshold` gave on the tuning set. A model that was not tuned has no rows.

        >>> list(model.curves().columns)
        ['event_label', 'threshold', 'precision', 'recall', 'false_alarms_per_hour', 'detections']
        """
        self.require("detector")
        curves = zip(self.classes, self.pipeline.postprocessing.curves or (), strict=False)
        rows = [(name, *row) for name, curve in curves for row in curve.table().itertuples(False)]
        return pd.DataFrame(rows, columns=["event_label", *CURVE_COLUMNS])

    def scores(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        channel: int | None = None,
        raw: bool = False,
    ) -> pd.DataFrame:
        """A row for each frame: onset and offset in seconds, then a score for each class.

        These are the scores in which `detect` finds its events, after the model's median
        filters or boxes. With `raw`, they are the network's probabilities before that step.

        >>> scores = model.scores("pond.wav")
        >>> list(scores.columns)
        ['onset', 'offset', 'frog', 'cricket', 'bird']
        >>> likely_frogs = scores[scores.frog > 0.9]
        """
        self.require("detector")
        (scored,) = self._scores([self._recording(audio, sample_rate, channel)])
        scores = as_frame_scores(self.pipeline, {"": scored})
        table = (scores if raw else self.pipeline.postprocessing.smooth(scores)).score_table(0)
        return table[["onset", "offset", *self.classes]]

    def embeddings(
        self, audio: Audio, sample_rate: int | None = None, channel: int | None = None
    ) -> np.ndarray:
        """`[frame, width]`: the detector's last hidden layer, with a row for each row of `scores`.

        >>> embeddings = model.embeddings("pond.wav")
        >>> len(embeddings) == len(model.scores("pond.wav"))
        True
        >>> whole_recording = embeddings.mean(axis=0)
        """
        self.require("detector")
        return embed_recording(self.pipeline, self._recording(audio, sample_rate, channel))

    def separate(
        self, audio: Audio, sample_rate: int | None = None, channel: int | None = None
    ) -> np.ndarray:
        """Sources `[source, sample]` that sum to the input, at its rate and length.

        >>> model.separate(np.zeros(44100), sample_rate=44100).shape
        (4, 44100)
        """
        return self._separate(self._recording(audio, sample_rate, channel), with_events=False)[0]

    def separate_and_detect(
        self, audio: Audio, sample_rate: int | None = None, channel: int | None = None
    ) -> tuple[np.ndarray, pd.DataFrame]:
        """The sources, and the events in each, with a column `source` that counts from 1.

        >>> sources, events = model.separate_and_detect("pond.wav")
        >>> frog = sources[events.query("event_label == 'frog'").source.iloc[0] - 1]
        """
        self.require("detector")
        recording = self._recording(audio, sample_rate, channel)
        sources, separation = self._separate(recording, with_events=True)
        return sources, separation.events()

    def require(self, network: Literal["detector", "separator"]) -> None:
        if not (self.pipeline.detects if network == "detector" else self.pipeline.separator):
            raise UserError(
                f"{self.path}: holds no {network}. Use {network}.safetensors or fused.safetensors."
            )

    def _operating_point(
        self, threshold: Request, precision: Request, rate: Request
    ) -> PostProcessing:
        self.require("detector")
        values = {"threshold": threshold, "precision": precision, "false_alarms_per_hour": rate}
        goal = validate(Goal, values, "operating point")
        return goal.apply(self.pipeline.postprocessing, self.classes)

    def _detect(
        self, recordings: dict[str, Recording], postprocessing: PostProcessing, bands: bool
    ) -> pd.DataFrame:
        scored = zip(recordings, self._scores(list(recordings.values())), strict=True)
        groups = in_groups(self.pipeline, scored)
        events = pd.concat(map(postprocessing.detect, groups), ignore_index=True)
        return with_bands(events, recordings, self.sample_rate) if bands else events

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

    def _recording(self, audio: Audio, sample_rate: int | None, channel: int | None) -> Recording:
        if isinstance(audio, str | PathLike):
            file = AudioFile.open(Path(audio), channel, self.channel)
            if sample_rate not in (None, file.sample_rate):
                raise UserError(f"{audio}: is at {file.sample_rate} Hz. Leave `sample_rate` out.")
            return file
        if sample_rate is None:
            raise UserError(
                "waveform: give its `sample_rate`. For several files, use `detect_files`."
            )
        if isinstance(audio, torch.Tensor):
            audio = (audio.float() if audio.is_floating_point() else audio).numpy(force=True)
        return Waveform(np.asarray(audio), sample_rate, channel, self.channel)
