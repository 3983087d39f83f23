"""One system's result on one set, and its row in `results.json`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sedsep.scoring.bootstrap import Result, Statistics
from sedsep.scoring.means import MeanOfRuns

Row = dict[str, Any]

# psds_eval needs minutes for each system at a few hundred.
MAX_CONFIRMED_CLASSES = 30


@dataclass(eq=False)
class Entry:
    system: str
    corpus: str
    set: str
    clips: int
    expected_clips: int
    runs: Sequence[Result]
    """One for each seed."""
    baseline: "Entry | None" = None
    """The detector without separation, if this system uses it, or else the starting model."""
    details: Row = field(default_factory=dict)
    """More for the row: `experiments`, `tuned_on`, `late_fusion`, `confirmation`..."""
    detections: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Each seed's events, by their path below the result folder."""

    @cached_property
    def result(self) -> MeanOfRuns:
        return _RememberedMean(self.runs)

    @cached_property
    def row(self) -> Row:
        result, is_enough = self.result, self.result.has_enough_to_resample
        row: Row = {"system": self.system, "corpus": self.corpus, "set": self.set}
        row |= {"clips": self.clips, "expected_clips": self.expected_clips}
        if self.clips < self.expected_clips:
            row["incomplete"] = f"{self.clips:,} of {self.expected_clips:,} clips"
        row |= {"metrics": result.metrics, "intervals": result.intervals() if is_enough else {}}
        if len(self.runs) > 1:
            row |= {"runs": [run.metrics for run in self.runs], "deviations": result.deviations}
        if self.baseline:
            gaps = result.difference(self.baseline.result) if is_enough else {}
            row["baseline"] = self.baseline.system
            row["difference"] = {key: gap._asdict() for key, gap in gaps.items()}
        if self.detections:
            row["detections"] = list(self.detections)
        return row | self.details


class _RememberedMean(MeanOfRuns):
    """Intervals and paired differences meet the same draws, so each draw is scored only once."""

    def __init__(self, runs: Sequence[Result]) -> None:
        super().__init__(runs)
        self._known: dict[bytes, Statistics] = {}

    def statistics(self, weights: np.ndarray) -> Statistics:
        key = hashlib.sha256(weights.tobytes()).digest()
        if key not in self._known:
            self._known[key] = super().statistics(weights)
        return self._known[key]

    def _official(self, metrics: dict[str, float]) -> dict[str, float]:
        """A run has an official figure only where that differs from its own."""
        runs = [run.metrics for run in self.runs]
        return {
            official: float(np.mean([run.get(official, run[key]) for run in runs]))
            for key in metrics
            if any((official := f"{key}_official") in run for run in runs)
        }
