"""Frame scores, embeddings and events' bands for whole recordings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from sedsep.audio.bands import estimate_bands
from sedsep.audio.recording import Recording
from sedsep.errors import UserError
from sedsep.inference.base_pipeline import BasePipeline
from sedsep.inference.windows import Window, Windowing, join
from sedsep.labels.frames import DECIMALS
from sedsep.labels.writing import BAND_COLUMNS
from sedsep.progress import progress
from sedsep.scoring.frame_scores import FrameScores

if TYPE_CHECKING:
    from sedsep.inference.pipeline import Pipeline

# Post-processing is quickest on many recordings at once. This limit on them bounds its memory.
GROUP_SCORES = 2**20


class Scored(NamedTuple):
    scores: np.ndarray
    """`[class, frame]`, not smoothed."""
    seconds: float


def score_recordings(
    pipeline: BasePipeline, recordings: Sequence[Recording]
) -> Iterator[Scored | UserError | OSError]:
    """Each recording's scores, or the error from reading it."""
    streams = Windowing(pipeline).run(recordings, pipeline.frame_scores, "Detecting")
    for windows, recording in zip(streams, recordings, strict=True):
        try:
            yield _joined(windows, recording.sample_rate)
        except (UserError, OSError) as error:
            yield error


def embed_recording(pipeline: "Pipeline", recording: Recording) -> np.ndarray:
    """`[frame, width]`, for the frames that the recording's `FrameScores` have."""
    for windows in Windowing(pipeline).run([recording], pipeline.embeddings, "Embedding"):
        values, seconds = _joined(windows, recording.sample_rate)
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


def _joined(windows: Iterable[tuple[Window, np.ndarray]], sample_rate: int) -> Scored:
    pieces = []
    for window, scores in windows:
        pieces.append((window.frame, scores.T.copy()))
    return Scored(join(pieces), window.stop / sample_rate)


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
