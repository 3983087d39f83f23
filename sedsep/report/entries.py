"""One system's result on one set, and its row in `results.json`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sedsep.scoring.bootstrap import Result
from sedsep.scoring.means import MeanOfRuns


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
    """The detector without separation, if this system uses it."""
    details: dict[str, Any] = field(default_factory=dict)
    """More for the row: `experiments`, `tuned_on`, `late_fusion`, `confirmation`..."""

    @cached_property
    def result(self) -> Result:
        return self.runs[0] if len(self.runs) == 1 else MeanOfRuns(self.runs)

    @cached_property
    def row(self) -> dict[str, Any]:
        result = self.result
        row: dict[str, Any] = {"system": self.system, "corpus": self.corpus, "set": self.set}
        row |= {"clips": self.clips, "expected_clips": self.expected_clips}
        if self.clips < self.expected_clips:
            row["incomplete"] = f"{self.clips:,} of {self.expected_clips:,} clips"
        row |= {"metrics": result.metrics, "intervals": result.intervals()}
        if isinstance(result, MeanOfRuns):
            row |= {"runs": [run.metrics for run in self.runs], "deviations": result.deviations}
        if self.baseline:
            gaps = result.difference(self.baseline.result)
            row["baseline"] = self.baseline.system
            row["difference"] = {key: gap._asdict() for key, gap in gaps.items()}
        return row | self.details
