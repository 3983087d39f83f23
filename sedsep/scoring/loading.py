"""Scoring from files: reads labels, durations and a system's output, and matches their names."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sedsep.errors import UserError, listed
from sedsep.labels.events import Labels
from sedsep.labels.matching import match_names
from sedsep.labels.options import LabelOptions
from sedsep.labels.reading import LabelReader
from sedsep.progress import progress
from sedsep.scoring.criteria import DCASE, Criteria
from sedsep.scoring.detection import evaluate
from sedsep.scoring.folders import find_tables, read_scores
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.reference import Reference
from sedsep.scoring.result import DetectionResult
from sedsep.splits.given import read_groups

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SystemFiles:
    detections: Path | None = None
    operating_points: Path | None = None
    scores: Path | None = None


class FileScorer:
    """Scores systems against one label file. Weak labels on either side give tagging scores."""

    def __init__(
        self,
        labels: Path,
        durations: Path,
        criteria: Criteria = DCASE,
        options: LabelOptions | None = None,
        groups: Path | None = None,
    ) -> None:
        self.criteria = criteria
        self.reader = LabelReader(options)
        self._durations, self._durations_path = self.reader.load_durations(durations), durations
        self._names = {name: name for name in self._durations}
        truth = self.reader.read(labels)
        if truth.kind == "unlabelled":
            raise UserError(f"{labels}: names clips but no classes, so nothing can be scored.")
        if truth.verdicts is not None:
            raise UserError(
                f"{labels}: is a review, which says nothing of what was not detected, so cannot "
                "give a recall. Score against recordings that are labelled in full."
            )
        self._is_weak = truth.kind == "weak"
        group_of = read_groups(groups, self._durations) if groups else None
        self.reference = Reference(self._events(truth, labels), self._durations, groups=group_of)
        labelled = {self._names[name] for name in truth.filenames}
        if unlisted := [name for name in self._durations if name not in labelled]:
            log.warning(
                f"Scoring as clips without events, since {labels} lacks them: {listed(unlisted)}"
            )

    def evaluate(self, system: SystemFiles) -> DetectionResult:
        detections, points, scores, is_weak = None, None, None, self._is_weak
        if system.detections:
            labels = self.reader.read_detections(system.detections)
            detections = self._events(labels, system.detections)
            is_weak |= labels.kind == "weak"
        if system.operating_points:
            if is_weak:
                raise UserError("PSDS needs times, and weak labels have none. Leave them out.")
            paths = progress(find_tables(system.operating_points), "Reading operating points")
            points = [self._events(self.reader.read_detections(path), path) for path in paths]
        if system.scores:
            scores = self._select(read_scores(system.scores, self.reference.filenames))
            self._require_known(scores.filenames, system.scores)
        result = evaluate(self.reference, detections, points, scores, self.criteria)
        truth = {self.reference.classes[label] for label in set(self.reference.events.label)}
        if absent := [name for name in result.reference.classes if name not in truth]:
            log.warning(f"Left out of class averages, as the reference has none: {listed(absent)}")
        if is_weak:
            counts = {"tagging": result.counts["tagging"]}
            return DetectionResult(result.reference, counts, ranking=result.ranking)
        return result

    def _select(self, scores: FrameScores) -> FrameScores:
        """Leave out the classes that were not chosen and, if asked, the clips without audio."""
        options = self.reader.options
        if not options.classes and not options.skip_missing_audio:
            return scores
        clips = [
            clip
            for clip, name in enumerate(scores.filenames)
            if name in self._durations or not options.skip_missing_audio
        ]
        columns = [
            column
            for column, name in enumerate(scores.classes)
            if name in options.classes or not options.classes
        ]
        values = scores.scores
        times = np.split(scores.times, scores.starts[1:])
        return FrameScores(
            [scores.filenames[clip] for clip in clips],
            [values[clip][:, columns] for clip in clips],
            [scores.classes[column] for column in columns],
            [times[clip] for clip in clips],
            scores.durations[clips],
        )

    def _events(self, labels: Labels, origin: Path) -> pd.DataFrame:
        """Events under the names that the durations use. A tag becomes an event of full length."""
        self._require_known(labels.filenames, origin)
        rows = labels.tags if labels.kind == "weak" else labels.events
        if any(self._names[name] != name for name in labels.filenames):
            rows = rows.assign(filename=rows["filename"].map(self._names))
        if labels.kind == "weak":
            return rows.assign(onset=0.0, offset=rows["filename"].map(self._durations))
        return rows

    def _require_known(self, filenames: Sequence[str], origin: Path) -> None:
        if all(name in self._names for name in filenames):
            return
        matches: Mapping[str, str] = match_names(filenames, self._durations)
        if unknown := [name for name in filenames if name not in matches]:
            raise UserError(
                f"{origin}: {self._durations_path} gives no duration for {listed(unknown)}."
                " Correct the name, add the clip there, or leave it out with --skip-missing-audio."
            )
        self._names |= matches
