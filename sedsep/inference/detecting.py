"""Frame scores, events, embeddings and events' bands for whole recordings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd

from sedsep.audio.bands import estimate_bands
from sedsep.audio.recording import Recording
from sedsep.errors import UserError
from sedsep.inference.base_pipeline import BasePipeline
from sedsep.inference.windows import CrossFade, Window, Windowing, join
from sedsep.labels.frames import DECIMALS, event_table
from sedsep.labels.writing import BAND_COLUMNS
from sedsep.progress import progress
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.incremental import IncrementalDecoder
from sedsep.scoring.postprocessing import PostProcessing

if TYPE_CHECKING:
    from sedsep.inference.pipeline import Pipeline

T = TypeVar("T")
_ScoredWindows = Iterable[tuple[Window, np.ndarray]]

# Post-processing is quickest on many recordings at once. This limit on them bounds its memory.
GROUP_SCORES = 2**20


class Scored(NamedTuple):
    scores: np.ndarray
    """`[class, frame]`, not smoothed."""
    seconds: float


class Decoded(NamedTuple):
    """A recording whose scores were too many to keep."""

    events: np.ndarray
    """As an `IncrementalDecoder` gives them."""


def score_recordings(
    pipeline: BasePipeline, recordings: Sequence[Recording]
) -> Iterator[Scored | UserError | OSError]:
    """Each recording's scores, or the error from reading it."""
    return _each_recording(pipeline, recordings, _joined)


def score_or_decode_recordings(
    pipeline: BasePipeline, postprocessing: PostProcessing, recordings: Sequence[Recording]
) -> Iterator[Scored | Decoded | UserError | OSError]:
    """Like `score_recordings`, but a long one is decoded as it is read, in constant memory."""
    classes = len(pipeline.scored_indices)
    frames_at_once = GROUP_SCORES // classes

    def read(windows: _ScoredWindows, recording: Recording) -> Scored | Decoded:
        if recording.samples / recording.sample_rate < frames_at_once * pipeline.frame_seconds:
            return _joined(windows, recording)
        decoder = IncrementalDecoder(postprocessing, classes, pipeline.frame_seconds)
        fade, events, decoded_to = CrossFade(), [], 0
        for window, scores in windows:
            decoder.add(fade.add(window.frame, scores.T.copy()))
            if window.frame - decoded_to >= frames_at_once:
                events.append(decoder.ended())
                decoded_to = window.frame
        decoder.add(fade.tail)
        events.append(decoder.ended(window.stop / recording.sample_rate))
        return Decoded(np.concatenate(events))

    return _each_recording(pipeline, recordings, read)


def find_events(
    pipeline: BasePipeline,
    postprocessing: PostProcessing,
    recordings: Iterable[tuple[str, Scored | Decoded]],
) -> pd.DataFrame:
    """The events of the named results of `score_or_decode_recordings`, in their order."""
    tables: list[pd.DataFrame] = []
    for kind, run in groupby(recordings, lambda named: type(named[1])):
        if kind is Scored:
            groups = in_groups(pipeline, cast(Iterable[tuple[str, Scored]], run))
            tables += map(postprocessing.detect, groups)
        else:
            tables += (as_table(pipeline, name, cast(Decoded, each).events) for name, each in run)
    return pd.concat(tables or [as_table(pipeline, "", np.empty((0, 4)))], ignore_index=True)


def as_table(pipeline: BasePipeline, filename: str, events: np.ndarray) -> pd.DataFrame:
    """An `IncrementalDecoder`'s events, with the columns of `PostProcessing.detect`."""
    onsets, offsets, labels, confidence = events.T
    columns = np.zeros(len(events), int), labels.astype(int), onsets, offsets
    return event_table([filename], pipeline.classes, *columns, confidence=confidence)


def _each_recording(
    pipeline: BasePipeline,
    recordings: Sequence[Recording],
    read: Callable[[_ScoredWindows, Recording], T],
) -> Iterator[T | UserError | OSError]:
    streams = Windowing(pipeline).run(recordings, pipeline.frame_scores, "Detecting")
    for windows, recording in zip(streams, recordings, strict=True):
        try:
            yield read(windows, recording)
        except (UserError, OSError) as error:
            yield error


def embed_recording(pipeline: "Pipeline", recording: Recording) -> np.ndarray:
    """`[frame, width]`, for the frames that the recording's `FrameScores` have."""
    for windows in Windowing(pipeline).run([recording], pipeline.embeddings, "Embedding"):
        values, seconds = _joined(windows, recording)
    onsets = np.arange(values.shape[1]) * pipeline.frame_seconds
    return values.T[onsets.round(DECIMALS) < round(seconds, DECIMALS)]


def with_bands(
    events: pd.DataFrame, recordings: Mapping[str, Recording], model_rate: int
) -> pd.DataFrame:
    """`events` with `BAND_COLUMNS`, within the frequencies that the model hears."""
    bands = np.zeros((len(events), len(BAND_COLUMNS)))
    onsets, offsets = (events[edge].to_numpy(float) for edge in ("onset", "offset"))
    for name, rows in progress(events.groupby("filename").indices.items(), "Measuring bands"):
        bands[rows] = estimate_bands(recordings[name], onsets[rows], offsets[rows], model_rate / 2)
    return events.assign(**dict(zip(BAND_COLUMNS, bands.T, strict=True)))


def _joined(windows: _ScoredWindows, recording: Recording) -> Scored:
    pieces = []
    for window, scores in windows:
        pieces.append((window.frame, scores.T.copy()))
    return Scored(join(pieces), window.stop / recording.sample_rate)


def as_frame_scores(pipeline: BasePipeline, recordings: Mapping[str, Scored]) -> FrameScores:
    return FrameScores(
        list(recordings),
        [scored.scores.T for scored in recordings.values()],
        pipeline.scored_classes,
        pipeline.frame_seconds,
        [round(scored.seconds, DECIMALS) for scored in recordings.values()],
    )


def in_groups(
    pipeline: BasePipeline, recordings: Iterable[tuple[str, Scored]], limit: float = GROUP_SCORES
) -> Iterator[FrameScores]:
    """The named recordings, in at least one group. A group ends once it holds `limit` scores."""
    group: dict[str, Scored] = {}
    size = 0
    for name, scored in recordings:
        if size >= limit:
            yield as_frame_scores(pipeline, group)
            group, size = {}, 0
        group[name] = scored
        size += scored.scores.size
    yield as_frame_scores(pipeline, group)
