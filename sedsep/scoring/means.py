"""Results that are means: over runs with different seeds, or over the clips of a set."""

from collections.abc import Mapping, Sequence

import numpy as np

from sedsep.scoring.bootstrap import Result, Statistics


class MeanOfRuns(Result):
    """The mean over seeds. `intervals` resample clips; `deviations` show the spread of seeds."""

    def __init__(self, runs: Sequence[Result]) -> None:
        self.runs = runs

    @property
    def names(self) -> Sequence[object]:
        return self.runs[0].names

    @property
    def groups(self) -> np.ndarray:
        return self.runs[0].groups

    def statistics(self, weights: np.ndarray) -> Statistics:
        runs = [run.statistics(weights) for run in self.runs]
        return {key: np.mean([run[key] for run in runs], axis=0) for key in _shared(runs)}

    @property
    def deviations(self) -> dict[str, float]:
        runs = [run.metrics for run in self.runs]
        return {key: float(np.std([run[key] for run in runs], ddof=1)) for key in _shared(runs)}


class MeanOfClips(Result):
    """The mean of each metric's values for the clips, skipping those that are NaN."""

    def __init__(self, values: Mapping[str, Sequence[float]]) -> None:
        self.values = {key: np.asarray(each, float) for key, each in values.items()}

    @property
    def names(self) -> range:
        return range(len(next(iter(self.values.values()))))

    def statistics(self, weights: np.ndarray) -> Statistics:
        with np.errstate(invalid="ignore"):
            return {
                key: (weights @ np.nan_to_num(each)) / (weights @ np.isfinite(each))
                for key, each in self.values.items()
            }


def _shared(runs: Sequence[Mapping[str, object]]) -> list[str]:
    return [key for key in runs[0] if all(key in run for run in runs)]
