"""One detection system's scores on one set of clips."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sedsep.scoring.bootstrap import Result, Statistics
from sedsep.scoring.counts import Counts
from sedsep.scoring.error_rates import Rate
from sedsep.scoring.psds import Roc
from sedsep.scoring.reference import Reference
from sedsep.scoring.tagging import Ranking


@dataclass(eq=False)
class DetectionResult(Result):
    reference: Reference
    counts: dict[str, Counts] = field(default_factory=dict)
    """Keyed by `collar`, `segment`, `intersection` and `tagging`, if there were detections."""
    rocs: dict[str, Roc] = field(default_factory=dict)
    """Keyed by the name of each PSDS metric."""
    ranking: Ranking | None = None
    rates: dict[str, Rate] = field(default_factory=dict)
    """Frame error, sequence error and false alarms on background, by metric key."""
    confusion: pd.DataFrame | None = None
    """See `Intersections.confusion`."""
    unmerged_collar: Counts | None = None
    """Collar counts of the events as they were written, if any have been merged."""

    @property
    def names(self) -> list[str]:
        return self.reference.filenames

    @property
    def groups(self) -> np.ndarray:
        return self.reference.groups

    def statistics(self, weights: np.ndarray) -> Statistics:
        values: Statistics = {}
        for name, counts in self.counts.items():
            values |= counts.statistics(name, weights)
        values |= {key: rate.value(weights) for key, rate in self.rates.items()}
        if self.ranking:
            values["tagging_map"] = self.ranking.mean_average_precision(weights)
        return values | {key: roc.score(weights) for key, roc in self.rocs.items()}

    def _official(self, metrics: dict[str, float]) -> dict[str, float]:
        official = {}
        if self.unmerged_collar:
            official["collar_f1"] = self.unmerged_collar.macro()
        if segment := self.counts.get("segment"):
            official["segment_f1"] = segment.macro(segment.detected.sum(0) > 0)
        if intersection := self.counts.get("intersection"):
            official["intersection_f1"] = intersection.macro(intersection.hits.sum(0) > 0)
        if len(np.unique(self.reference.track_label)) == 1:
            # psds_eval averages cross-triggers over no other class, and ends up with 0.
            official |= {key: 0.0 for key, roc in self.rocs.items() if not roc.holds_changes}
        return {
            f"{key}_official": value
            for key, value in official.items()
            if abs(value - metrics[key]) > 1e-9
        }

    @property
    def per_class(self) -> pd.DataFrame:
        """A row for each class with true events: their number, `events`, and the metric keys."""
        reference = self.reference
        columns = {"events": reference.events.per_clip(reference.shape).sum(0).astype(int)}
        for name, counts in self.counts.items():
            columns |= {f"{name}_{key}": values for key, values in counts.per_class().items()}
        if self.ranking:
            equal_weights = np.ones((1, len(self.names)))
            columns["tagging_map"] = self.ranking.average_precision(equal_weights)[0]
        columns |= {key: roc.per_class() for key, roc in self.rocs.items()}
        return pd.DataFrame(columns, reference.classes)[columns["events"] > 0]

    @property
    def per_clip(self) -> pd.DataFrame:
        """A row for each clip: its number of true `events`, and each F1 over all its classes."""
        columns = {"events": np.bincount(self.reference.events.clip, minlength=len(self.names))}
        columns |= {f"{name}_f1": counts.per_clip() for name, counts in self.counts.items()}
        return pd.DataFrame(columns, self.names)

    @property
    def curves(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each PSDS's eFPR and effective TPR, to be drawn as steps that hold until the next."""
        return {key: roc.curve() for key, roc in self.rocs.items()}
