"""Separation scores in dB, as defined for FUSS (Wisdom et al., 2021)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sedsep.scoring.bootstrap import Result, Statistics

SILENT_POWER = 1e-16
# Bounds SI-SNR to 80 dB either way, so that silent and perfect estimates have a score.
EPSILON = 1e-8
# An estimate is active above this share of the quietest active reference's power.
ACTIVE_SHARE = 0.01


@dataclass(frozen=True)
class MixtureScore:
    """The arrays have an entry for each active reference."""

    si_snr: np.ndarray
    improvement: np.ndarray
    """SI-SNRi: the SI-SNR minus that of the unprocessed mixture."""
    slots: np.ndarray
    """Which estimate each reference was given. Slots past the last estimate are silence."""
    estimate_is_active: np.ndarray
    active_estimates: int

    @property
    def sources(self) -> int:
        return len(self.si_snr)


def si_snr(references: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """Scale-invariant SNR along the last axis, with no mean removed. Other axes broadcast."""
    references, estimates = np.asarray(references, float), np.asarray(estimates, float)
    energies = np.maximum(np.vecdot(references, references), SILENT_POWER)
    energies = energies * np.maximum(np.vecdot(estimates, estimates), SILENT_POWER)
    explained = np.minimum(np.vecdot(references, estimates) ** 2 / energies, 1)
    return 10 * np.log10((explained + EPSILON) / (1 - explained + EPSILON))


def si_snr_improvement(
    references: np.ndarray, estimates: np.ndarray, mixture: np.ndarray
) -> np.ndarray:
    """SI-SNRi of slots with fixed roles: `[slot, sample]` twice, and `[sample]`."""
    return si_snr(references, estimates) - si_snr(references, mixture)


def score_mixture(
    references: np.ndarray, estimates: np.ndarray, mixture: np.ndarray | None = None
) -> MixtureScore:
    """Give each active reference its own estimate, so that the summed SI-SNR is highest.

    `references` is `[source, sample]`, `estimates` `[slot, sample]`, and `mixture` by default the
    sum of the references. If there are too few estimates, the rest are silence.
    """
    from scipy.optimize import linear_sum_assignment  # Slow to import.

    references, estimates = np.asarray(references, float), np.asarray(estimates, float)
    mixture = references.sum(0) if mixture is None else mixture
    references = references[_power(references) > SILENT_POWER]
    if (missing := len(references) - len(estimates)) > 0:
        estimates = np.pad(estimates, ((0, missing), (0, 0)))
    pairs = si_snr(references[:, None], estimates)
    sources, slots = linear_sum_assignment(pairs, maximize=True)
    is_active = _power(estimates) > ACTIVE_SHARE * _power(references).min(initial=np.inf)
    scores = pairs[sources, slots]
    improvement = scores - si_snr(references, mixture)
    return MixtureScore(scores, improvement, slots, is_active[slots], int(is_active.sum()))


def _power(signals: np.ndarray) -> np.ndarray:
    return np.vecdot(signals, signals) / max(signals.shape[-1], 1)


class SeparationResult(Result):
    """Means over a set of mixtures. The `_official` keys leave out inactive estimates."""

    def __init__(self, records: Iterable[MixtureScore]) -> None:
        self.records = list(records)
        self._totals: dict[str, np.ndarray] = {}
        for index, record in enumerate(self.records):
            for key, values in _observations(record).items():
                if key not in self._totals:
                    self._totals[key] = np.zeros((2, len(self.records)))
                self._totals[key][:, index] = np.sum(values), np.size(values)

    @property
    def names(self) -> list[int]:
        """Mixtures have no names here, so their numbers of sources serve to tell sets apart."""
        return [record.sources for record in self.records]

    def statistics(self, weights: np.ndarray) -> Statistics:
        with np.errstate(invalid="ignore"):
            return {
                key: (weights @ total) / (weights @ count)
                for key, (total, count) in sorted(self._totals.items())
            }


def _observations(record: MixtureScore) -> dict[str, np.ndarray | bool]:
    """What one mixture adds to each mean."""
    if not record.sources:
        return {}
    single = record.sources == 1
    key, values = ("single_source_si_snr", record.si_snr) if single else ("msi", record.improvement)
    return {
        key: values,
        f"{key}_official": values[record.estimate_is_active],
        "under_separation": record.active_estimates < record.sources,
        "equal_separation": record.active_estimates == record.sources,
        "over_separation": record.active_estimates > record.sources,
    }
