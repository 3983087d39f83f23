"""Scores for choosing checkpoints, which do not depend on an untuned filter or threshold."""

import numpy as np

from sedsep.scoring.collar import Collar
from sedsep.scoring.events import class_mean, expand, keyed
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.reference import Reference
from sedsep.scoring.tuning import collar_f1_by_threshold

# Coarser than the grid of tuning, since this one is searched at every validation.
MEDIAN_FRAMES = (1, 3, 7, 21)
THRESHOLDS = np.arange(1, 10) / 10


def tuned_collar_f1(
    reference: Reference, scores: FrameScores, collar: Collar, subframe_edges: bool = False
) -> float:
    """The mean over classes of the collar F1 at each one's best median filter and threshold."""
    reference = reference.including(scores.classes)
    filters = [
        PostProcessing.untuned(len(scores.classes), frames, subframe_edges)
        for frames in MEDIAN_FRAMES
    ]
    grids = [
        collar_f1_by_threshold(reference, each.smooth(scores), collar, THRESHOLDS)
        for each in filters
    ]
    has_events = reference.events.per_clip(reference.shape).sum(0) > 0
    return float(class_mean(np.max(grids, axis=(0, 2)), has_events))


def frame_map(reference: Reference, scores: FrameScores) -> float:
    """The mean over classes of the average precision of unfiltered frames.

    A frame is true if an event holds its centre. Classes without true frames are skipped.
    """
    reference = reference.including(scores.classes)
    clips, labels = reference.align(scores)
    row_of_clip = np.argsort(clips)
    frames = np.flatnonzero(scores.clip_at[1:] == scores.clip_at[:-1])
    centres = keyed(scores.clip_at[frames], (scores.times[frames] + scores.times[frames + 1]) / 2)
    precisions = []
    for label, track in zip(labels, scores.tracks, strict=True):
        events = reference.events[reference.events.label == label]
        edges = (keyed(row_of_clip[events.clip], times) for times in (events.onset, events.offset))
        _, true = expand(*map(centres.searchsorted, edges))
        if len(true):
            positives, ranked = np.sort(track[frames[true]]), np.sort(track[frames])
            hits = len(positives) - positives.searchsorted(positives)
            precisions.append(np.mean(hits / (len(ranked) - ranked.searchsorted(positives))))
    return float(np.mean(precisions)) if precisions else 0.0
