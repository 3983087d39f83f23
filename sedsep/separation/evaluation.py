"""Scoring a separator's slots in the way that its task calls for."""

from collections.abc import Iterable

import numpy as np

from sedsep.scoring.bootstrap import Result
from sedsep.scoring.means import MeanOfClips
from sedsep.scoring.separation import SeparationResult, score_mixture, si_snr_improvement
from sedsep.separation.slots import MAX_PERMUTED_SLOTS, ROLES, Group, Slots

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
