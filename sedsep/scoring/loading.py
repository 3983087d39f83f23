"""Scoring files: labels, durations and a system's output, with their clip names reconciled."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from sedsep.audio.files import audio_info, find_audio
from sedsep.errors import UserError
from sedsep.labels.events import Labels
from sedsep.labels.matching import match_names
from sedsep.labels.reading import read_durations, read_labels
from sedsep.progress import progress
from sedsep.scoring.detection import DCASE, Criteria, evaluate
from sedsep.scoring.folders import find_tables, read_scores
from sedsep.scoring.reference import Reference, some
from sedsep.scoring.result import DetectionResult

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SystemFiles:
    detections: Path | None = None
    operating_points: Path | None = None
    scores: Path | None = None


class FileScorer:
    """Scores systems against one label file. With weak labels on either side, only as tagging."""

    def __init__(self, labels: Path, durations: Path, criteria: Criteria = DCASE) -> None:
        self.criteria = criteria
        self._durations, self._durations_path = _load_durations(durations), durations
        self._names = {name: name for name in self._durations}
        truth = read_labels(labels)
        if truth.kind == "unlabelled":
            raise UserError(f"{labels}: names clips but no classes, so nothing can be scored.")
        self._is_weak = truth.kind == "weak"
        self.reference = Reference(self._events(truth, labels), self._durations)
        listed = {self._names[name] for name in truth.filenames}
        if unlisted := [name for name in self._durations if name not in listed]:
            log.warning(
                f"Scoring as clips without events, since {labels} lacks them: {some(unlisted)}"
            )

    def evaluate(self, system: SystemFiles) -> DetectionResult:
        detections, points, scores, is_weak = None, None, None, self._is_weak
        if system.detections:
            labels = read_labels(system.detections)
            detections = self._events(labels, system.detections)
            is_weak |= labels.kind == "weak"
        if system.operating_points:
            if is_weak:
                raise UserError("PSDS needs times, and weak labels have none. Leave them out.")
            paths = progress(find_tables(system.operating_points), "Reading operating points")
            points = [self._events(read_labels(path), path) for path in paths]
        if system.scores:
            scores = read_scores(system.scores, self.reference.filenames)
            self._require_known(scores.filenames, system.scores)
        result = evaluate(self.reference, detections, points, scores, self.criteria)
        truth = {self.reference.classes[label] for label in set(self.reference.events.label)}
        if absent := [name for name in result.reference.classes if name not in truth]:
            log.warning(f"Left out of class averages, as the reference has none: {some(absent)}")
        if is_weak:
            counts = {"tagging": result.counts["tagging"]}
            return replace(result, counts=counts, rocs={}, confusion=None, unmerged_collar=None)
        return result

    def _events(self, labels: Labels, origin: Path) -> pd.DataFrame:
        """Events named as in the durations. A tag is an event as long as its clip."""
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
                f"{origin}: {self._durations_path} gives no duration for {some(unknown)}."
                " Correct the name, or add the clip there."
            )
        self._names |= matches


def _load_durations(path: Path) -> dict[str, float]:
    """From a table, or from the recordings in a folder."""
    if not path.is_dir():
        return read_durations(path)
    files = {file.relative_to(path).as_posix(): file for file in find_audio(path)}
    return {name: audio_info(file).duration for name, file in files.items()}
