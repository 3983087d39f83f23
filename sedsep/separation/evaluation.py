"""Scoring a separator's slots in the way that its task calls for."""

from collections.abc import Callable, Iterable

import numpy as np
import torch

from sedsep.corpora.clip_set import ClipSet
from sedsep.scoring.bootstrap import Result, Statistics
from sedsep.scoring.means import MeanOfClips
from sedsep.scoring.separation import (
    EPSILON,
    SILENT_POWER,
    SeparationResult,
    score_mixture,
    si_snr_improvement,
)
from sedsep.separation.class_separator import ClassSeparator
from sedsep.separation.slots import MAX_PERMUTED_SLOTS, ROLES, Group, Slots
from sedsep.training.devices import mixed_precision, to_device

BY_ROLE = Slots([Group(takes=(role,)) for role in ROLES], classes=())
BY_STEM = Slots([Group(takes=ROLES, by="stem", slots=MAX_PERMUTED_SLOTS)], classes=())
"""Makes each stem a separate reference, even if the separator has fewer slots than that."""


def score_sources(clips: Iterable[tuple[np.ndarray, np.ndarray]]) -> Result:
    """MSi and 1S, from each clip's references and estimates `[slot, sample]`."""
    return SeparationResult(score_mixture(*clip) for clip in clips)


def score_roles(clips: Iterable[tuple[np.ndarray, np.ndarray]], slots: Slots) -> Result:
    """Table 4 of Turpault et al.: the SI-SNRi of each role, estimated by summing its slots.

    References lie in the slots of `BY_ROLE`, estimates in `slots`.
    """
    rows = []
    for references, estimates in clips:
        summed = np.stack([estimates[slots.holding(role)].sum(0, dtype=float) for role in ROLES])
        gains = si_snr_improvement(references, summed, references.sum(0))
        rows.append(np.where(references.any(axis=1), gains, np.nan))
    columns = zip(ROLES, np.transpose(rows), strict=True)
    return MeanOfClips({f"si_snri_{role}": gains for role, gains in columns})


def class_scorer(separator: ClassSeparator, clips: ClipSet) -> Callable[[np.ndarray], np.ndarray]:
    """A function from the numbers of clips with stems to `[clip, class, 2]`: `score_by_name`."""
    read, classes = clips.stem_reader(), separator.slots.classes

    @torch.no_grad()
    def score(row: int) -> np.ndarray:
        table, stems = read(row)
        references = np.stack([stems[table["label"] == label].sum(0) for label in classes])
        mixture, device = stems.sum(0), separator.bands.filters.device
        with mixed_precision(device):
            estimates = separator.extract(to_device(mixture[None], device), range(len(classes)))
        return score_by_name(references, estimates[0].cpu().numpy(), mixture)

    return lambda rows: np.stack([score(row) for row in rows])


def score_by_name(references: np.ndarray, estimates: np.ndarray, mixture: np.ndarray) -> np.ndarray:
    """From `[class, sample]` twice, to `[class, 2]` in decibels, with NaN for what does not apply:
    the SI-SNRi of a class that is present, and the level of an absent one relative to the mixture.
    """
    scores = np.full((len(references), 2), np.nan)
    is_present, energy = references.any(axis=1), float(mixture @ mixture) + SILENT_POWER
    # A class that is the whole mixture cannot be improved on.
    is_mixed = is_present & (references != mixture).any(axis=1)
    scores[is_mixed, 0] = si_snr_improvement(references[is_mixed], estimates[is_mixed], mixture)
    leaked = np.square(estimates[~is_present]).sum(1)
    scores[~is_present, 1] = 10 * np.log10(leaked / energy + EPSILON)
    return scores


class ClassScores(Result):
    """The means of `score_by_name`'s results `[clip, class, 2]`, over clips and classes."""

    def __init__(self, scores: np.ndarray) -> None:
        self._sums, self._counts = np.nansum(scores, axis=1), np.isfinite(scores).sum(1)

    @property
    def names(self) -> range:
        return range(len(self._sums))

    def statistics(self, weights: np.ndarray) -> Statistics:
        with np.errstate(invalid="ignore"):
            gains, levels = ((weights @ self._sums) / (weights @ self._counts)).T
        return {"named_si_snri": gains, "absent_level": levels}
