"""Stored features beside their labels, as the detector's training reads them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sedsep.detection.detector import Detector
from sedsep.features.store import Store
from sedsep.labels.frames import activity, encode
from sedsep.soundscapes.scene import Event
from sedsep.training.batches import Rows

KINDS = ("strong", "weak", "reviewed", "unlabelled")


@dataclass(frozen=True)
class FeatureSet:
    """A row of `[signal, frame, mel]` for each clip. Labels are `events`, `tags` or neither."""

    durations: dict[str, float]
    mixtures: Store
    sources: Store | None = None
    events: pd.DataFrame | None = None
    tags: pd.DataFrame | None = None
    embeddings: Store | None = None
    soft_events: pd.DataFrame | None = None
    """Events with a `confidence`, which take the place of `events` as the targets."""
    verdicts: pd.DataFrame | None = None
    """Instead of other labels: spans in which a class is `present` or is not."""

    @property
    def kind(self) -> str:
        if self.verdicts is not None:
            return "reviewed"
        if self.events is not None:
            return "strong"
        return "unlabelled" if self.tags is None else "weak"


class Clips:
    """The clips of several sets with the same kind of label, concatenated."""

    def __init__(self, sets: Sequence[FeatureSet], device: torch.device) -> None:
        self.sets = sets
        self._signals = [Rows([each.mixtures for each in sets], device)]
        if sources := [each.sources for each in sets if each.sources is not None]:
            self._signals.append(Rows(sources, device))
        embeddings = [each.embeddings for each in sets if each.embeddings is not None]
        self._embeddings = [Rows(embeddings, device)] if embeddings else []

    def __len__(self) -> int:
        return len(self._signals[0])

    def features(self, clips: np.ndarray) -> Tensor:
        return torch.cat([rows[clips] for rows in self._signals], dim=1)

    def embeddings(self, clips: np.ndarray) -> list[Tensor]:
        """A pretrained encoder's `[clip, signal, frame, width]`, or nothing."""
        return [rows[clips] for rows in self._embeddings]

    def targets(self, detector: Detector) -> np.ndarray:
        """`[clip, frame, class]` for strong or soft labels, `[clip, class]` for weak ones.

        Reviewed clips have each class twice: whether it is present, then whether that is unknown.
        In this form, every augmentation of strong labels is right for both halves.
        """
        return np.concatenate([_targets(each, detector) for each in self.sets])


def by_kind(sets: Sequence[FeatureSet], device: torch.device) -> dict[str, Clips]:
    kinds = {kind: [each for each in sets if each.kind == kind] for kind in KINDS}
    return {kind: Clips(chosen, device) for kind, chosen in kinds.items() if chosen}


def event_targets(clips: Sequence[list[Event]], samples: int, detector: Detector) -> np.ndarray:
    """`[clip, frame, class]` from the events of each clip. Clips have `samples` samples."""
    events = [(clip, event) for clip, own in enumerate(clips) for event in own]
    return activity(
        [clip for clip, _ in events],
        [detector.classes.index(event.event_label) for _, event in events],
        np.reshape([event[:2] for _, event in events], (-1, 2)),
        (len(clips), detector.config.frames(samples), len(detector.classes)),
        detector.frame_seconds,
        detector.config.round_offsets_up,
        partial=detector.config.partial_frames,
    )


def _targets(clips: FeatureSet, detector: Detector) -> np.ndarray:
    filenames, config = list(clips.durations), detector.config
    frames = clips.mixtures.shape[2] // config.encoder.time_pooling

    def encoded(events: pd.DataFrame, round_up: bool, partial: bool) -> np.ndarray:
        seconds = detector.frame_seconds
        return encode(events, filenames, detector.classes, frames, seconds, round_up, partial)

    if (verdicts := clips.verdicts) is not None:
        accepted = verdicts[verdicts["present"]]
        is_present = encoded(accepted, config.round_offsets_up, config.partial_frames)
        return np.concatenate([is_present, ~encoded(verdicts, True, False)], axis=-1)
    if clips.events is not None:
        events = clips.events if clips.soft_events is None else clips.soft_events
        return encoded(events, config.round_offsets_up, config.partial_frames)
    present = np.zeros((len(filenames), len(detector.classes)), bool)
    if clips.tags is not None:
        rows = pd.Index(filenames).get_indexer(clips.tags["filename"])
        present[rows, pd.Index(detector.classes).get_indexer(clips.tags["event_label"])] = True
    return present
