"""What `sedsep.load` returns. Methods raise `sedsep.UserError` for input they cannot use."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar, Union, cast

import numpy as np
import pandas as pd

from sedsep.audio.recording import AudioFile, Recording, Waveform
from sedsep.config import validate
from sedsep.errors import UserError
from sedsep.inference.base_pipeline import BasePipeline
from sedsep.inference.detecting import (
    as_frame_scores,
    embed_recording,
    find_events,
    score_or_decode_recordings,
    score_recordings,
    with_bands,
)
from sedsep.inference.inputs import find_inputs
from sedsep.inference.onnx_file import is_exported
from sedsep.inference.onnx_pipeline import OnnxPipeline
from sedsep.inference.streaming import Stream
from sedsep.labels.matching import find_class
from sedsep.scoring.curves import CURVE_COLUMNS
from sedsep.scoring.goals import Goal, Request
from sedsep.scoring.postprocessing import PostProcessing

# An exported model runs without torch, so whatever needs it is imported where it is used.
if TYPE_CHECKING:
    import torch

    from sedsep.inference.pipeline import Pipeline
    from sedsep.inference.separating import Separation

logger = logging.getLogger(__name__)

File = str | PathLike[str]
Audio = Union[File, np.ndarray, "torch.Tensor"]
T = TypeVar("T")


class Model:
    """`audio` is a file, or a waveform with its `sample_rate`, of any length and rate.

    A waveform is an array or a tensor: `[sample]`, `[sample, channel]` or `[channel, sample]`.
    Channels are averaged, unless `channel`, which counts from 1, chooses one, or the model was
    trained on one.
    """

    def __init__(
        self,
        path: File,
        device: "torch.device | str | None" = None,
        classes: str | Iterable[str] = (),
    ) -> None:
        self.path, self._name = Path(path), str(Path(path))
        self.pipeline: BasePipeline
        if not is_exported(self.path):
            self.path, self.pipeline = _load_networks(path, device)
        elif device is None or str(device) == "cpu":
            self.pipeline = OnnxPipeline(self.path)
        else:
            raise UserError(f"{path}: an exported model runs on the CPU. Leave `device` out.")
        if names := [classes] if isinstance(classes, str) else list(classes):
            self.pipeline.keep_classes(names)
        self.classes = self.pipeline.classes
        self.sample_rate = self.pipeline.description.sample_rate
        self.channel = self.pipeline.description.channel

    def __repr__(self) -> str:
        return f"sedsep.load({self._name!r})"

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

    def stream(
        self,
        sample_rate: int,
        delay: float | None = None,
        *,
        threshold: Request = None,
        precision: Request = None,
        false_alarms_per_hour: Request = None,
    ) -> Stream:
        """`detect` in mono audio that arrives a block at a time, for as long as it lasts.

        By default the events are those of the whole recording, and a sound is scored up to two
        clips after it arrives. With `delay`, it is scored within that many seconds, but less well.

        >>> stream = model.stream(sample_rate=48000)
        >>> ended = stream.feed(np.zeros(4800, np.int16))
        >>> rest = stream.close()
        >>> list(rest.columns)
        ['onset', 'offset', 'event_label', 'confidence']
        """
        chosen = self._operating_point(threshold, precision, false_alarms_per_hour)
        return Stream(self.pipeline, chosen, sample_rate, delay)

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
        recording = self._recording(audio, sample_rate, channel)
        (scored,) = _raising(score_recordings(self.pipeline, [recording]))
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
        return embed_recording(
            self.networks("embeddings"), self._recording(audio, sample_rate, channel)
        )

    def separate(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        channel: int | None = None,
        *,
        classes: str | Iterable[str] = (),
    ) -> np.ndarray:
        """Sources `[source, sample]` that sum to the input, at its rate and length.

        With `classes`, they are the sound of each of those, in that order, and then the rest.

        >>> model.separate(np.zeros(44100), sample_rate=44100).shape
        (4, 44100)
        >>> frog, rest = model.separate("pond.wav", classes="frog")
        """
        named = self.separable_classes(classes)
        recording = self._recording(audio, sample_rate, channel)
        return self._separate(recording, with_events=False, classes=named)[0]

    def separable_classes(self, names: str | Iterable[str] = ()) -> list[str]:
        """`names` as the model spells them, if it can separate by name.

        Without names: all classes if the separator knows them, and otherwise none.
        """
        self.require("separator")
        separator = self.networks("sources").separator
        assert separator is not None
        if not (typed := [names] if isinstance(names, str) else list(names)):
            return self.classes if separator.config.knows_classes else []
        if not (separator.slots.of_classes or self.pipeline.detects):
            raise UserError(
                f"{self.path}: its separator does not know the classes, and it holds no detector "
                "to tell them. Use fused.safetensors, or train with --separator-config named."
            )
        return list(dict.fromkeys(self.classes[find_class(name, self.classes)] for name in typed))

    def separate_and_detect(
        self, audio: Audio, sample_rate: int | None = None, channel: int | None = None
    ) -> tuple[np.ndarray, pd.DataFrame]:
        """The sources, and the events in each, with a column `source` that counts from 1.

        >>> sources, events = model.separate_and_detect("pond.wav")
        >>> frog = sources[events.query("event_label == 'frog'").source.iloc[0] - 1]
        """
        self.require("detector")
        if named := self.separable_classes():
            # Each source is one class. Heard alone, a silent one would pass for other classes.
            events = self.detect(audio, sample_rate, channel)
            events.insert(0, "source", events["event_label"].map(named.index).astype(int) + 1)
            events = events.sort_values("source", kind="stable", ignore_index=True)
            return self.separate(audio, sample_rate, channel), events
        recording = self._recording(audio, sample_rate, channel)
        sources, separation = self._separate(recording, with_events=True)
        return sources, separation.events()

    def networks(self, purpose: str) -> "Pipeline":
        """The pipeline in PyTorch, for a `purpose` that an exported model does not serve."""
        if isinstance(self.pipeline, OnnxPipeline):
            raise UserError(
                f"{self.path}: sedsep only detects with an exported model. For {purpose}, use the "
                "model file that it was exported from."
            )
        return cast("Pipeline", self.pipeline)

    def require(self, network: Literal["detector", "separator"]) -> None:
        wants_detector = network == "detector"
        if not (self.pipeline.detects if wants_detector else self.networks("sources").separator):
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
        results = score_or_decode_recordings(self.pipeline, postprocessing, [*recordings.values()])
        named = zip(recordings, _raising(results), strict=True)
        events = find_events(self.pipeline, postprocessing, named)
        return with_bands(events, recordings, self.sample_rate) if bands else events

    def _separate(
        self, recording: Recording, with_events: bool, classes: Sequence[str] = ()
    ) -> tuple[np.ndarray, "Separation"]:
        self.require("separator")
        from sedsep.inference.named_sounds import separate_by_name
        from sedsep.inference.separating import separate_recordings

        if classes:
            separations = separate_by_name(self.networks("sources"), [recording], classes)
        else:
            separations = separate_recordings(self.networks("sources"), [recording], with_events)
        for separation in separations:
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
        if "torch" in sys.modules and isinstance(audio, sys.modules["torch"].Tensor):
            audio = (audio.float() if audio.is_floating_point() else audio).numpy(force=True)
        return Waveform(np.asarray(audio), sample_rate, channel, self.channel)


def _load_networks(path: File, device: "torch.device | str | None") -> tuple[Path, "Pipeline"]:
    """A model file, or the name `yamnet`, as the file that was read and its networks."""
    from sedsep.downloads.yamnet import YAMNET, obtain_yamnet
    from sedsep.inference.audioset import AudioSetPipeline
    from sedsep.inference.pipeline import Pipeline
    from sedsep.training.devices import describe_device, open_device

    file, device = Path(path), open_device(device)
    if device.type != "cpu":
        logger.info("Computing on %s", describe_device(device))
    if str(path).lower() == YAMNET and not file.is_file():
        file = obtain_yamnet()
        return file, AudioSetPipeline(file).to(device)
    return file, Pipeline.load(file, device)


def _raising(results: Iterable[T | UserError | OSError]) -> Iterator[T]:
    for result in results:
        if isinstance(result, UserError | OSError):
            raise result
        yield result
