"""Scoring a detector on held-out clips while it trains."""

from collections.abc import Sequence

import numpy as np
import torch

from sedsep.detection.clips import Clips, FeatureSet, by_kind
from sedsep.detection.detector import Detector
from sedsep.detection.head import Prediction
from sedsep.scoring.checkpoints import frame_map, tuned_collar_f1
from sedsep.scoring.detection import evaluate_system
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.reference import Reference
from sedsep.training import distributed

SHOWN = ("collar_f1", "psds_2020", "psds1")


class Validation:
    def __init__(
        self, sets: Sequence[FeatureSet], detector: Detector, device: torch.device
    ) -> None:
        self.batch = 4 if device.type == "cpu" else 64
        self.strong = [
            (Clips([each], device), Reference(each.events, each.durations, detector.classes))
            for each in sets
            if each.events is not None
        ]
        self.weak = by_kind([each for each in sets if each.kind == "weak"], device).get("weak")

    def scores(self, detector: Detector) -> dict[str, float]:
        wanted = detector.config.select_by
        found = {}
        if self.strong:
            each = [self._event_scores(detector, *pair) for pair in self.strong]
            keys = [key for key in dict.fromkeys([*SHOWN, *wanted]) if key in each[0]]
            found = {key: float(np.mean([scores[key] for scores in each])) for key in keys}
        if self.weak is not None:
            found["weak_f1"] = self._weak_f1(detector, self.weak)
        # If the labels allow none of the metrics in `select_by`, use those that they do allow.
        deciding = [found[key] for key in wanted if key in found] or found.values()
        return found | {"score": float(sum(deciding))}

    def _event_scores(
        self, detector: Detector, clips: Clips, reference: Reference
    ) -> dict[str, float]:
        durations, classes = clips.sets[0].durations, detector.classes
        wanted, criteria = detector.config.select_by, detector.config.scoring.criteria
        frames, _ = self._predict(detector, clips)
        scores = FrameScores(list(durations), frames, classes, detector.frame_seconds, durations)
        untuned = PostProcessing.untuned(len(classes))
        metrics = evaluate_system(reference, scores, untuned, criteria, [*SHOWN, *wanted]).metrics
        if "tuned_collar_f1" in wanted:
            metrics["tuned_collar_f1"] = tuned_collar_f1(
                reference, scores, criteria.collar, detector.config.partial_frames
            )
        if "frame_map" in wanted:
            metrics["frame_map"] = frame_map(reference, scores)
        return metrics

    def _weak_f1(self, detector: Detector, clips: Clips) -> float:
        found, true = self._predict(detector, clips)[1] > 0.5, clips.targets(detector)
        f1 = 2 * (found & true).sum(0) / (found.sum(0) + true.sum(0)).clip(min=1)
        return float(f1[true.any(0)].mean()) if true.any() else 0.0

    def _predict(self, detector: Detector, clips: Clips) -> list[np.ndarray]:
        """Frame and clip probabilities, each clip computed by one rank."""
        own: list[Prediction] = [
            detector(detector.scaler(clips.features(rows)), *clips.embeddings(rows))
            for rows in distributed.own_batches(len(clips), self.batch)
        ]
        batches = distributed.gather_lists([[part.cpu().numpy() for part in each] for each in own])
        return [np.concatenate(parts) for parts in zip(*batches, strict=True)]
