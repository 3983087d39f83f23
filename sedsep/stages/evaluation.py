"""The entries of stage 9: each system and separator on each test set."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from sedsep.recipes.plan import Plan, System
from sedsep.report.entries import Entry
from sedsep.scoring import official
from sedsep.scoring.bootstrap import Result
from sedsep.separation.evaluation import BY_ROLE, BY_STEM, score_roles, score_sources
from sedsep.separation.mixtures import Mixtures
from sedsep.separation.slots import Slots
from sedsep.work.separating import Estimates
from sedsep.work.tuning import Confirmation, ScoredSet

logger = logging.getLogger(__name__)


def separation_entries(plan: Plan) -> list[Entry]:
    return [
        _entry(plan, variant or "separator", name, [_score_separation(work)], details)
        for (variant, name), work in plan.estimates.items()
        for details in [{"experiments": [work.separator.folder.name]}]
    ]


def detection_entries(plan: Plan) -> list[Entry]:
    """For each set: the tuned systems, then the same under the papers' untuned protocol."""
    groups: dict[str, list[System]] = {}
    for system in plan.systems:
        groups.setdefault(system.name, []).append(system)
    confirmations = _confirm(plan, [seeds[0] for seeds in groups.values()])
    entries = []
    for name in plan.detection_sets("test"):
        for is_tuned in (True, False) if plan.tuning_set else (False,):
            alone = None
            for seeds in groups.values():
                entry = _detection_entry(plan, seeds, name, is_tuned)
                if seeds[0].integration:
                    entry.baseline = alone
                else:
                    alone = entry
                if is_tuned == bool(plan.tuning_set) and (seeds[0].name, name) in confirmations:
                    entry.details["confirmation"] = confirmations[seeds[0].name, name]
                entries.append(entry)
    return entries


def _detection_entry(plan: Plan, seeds: list[System], name: str, is_tuned: bool) -> Entry:
    choices = [system.choices() if is_tuned else system.untuned for system in seeds]
    runs = [ScoredSet(s.scores[name]).evaluate(c) for s, c in zip(seeds, choices, strict=True)]
    details: dict[str, Any] = {
        "experiments": [system.detector.folder.name for system in seeds],
        "tuned_on": plan.tuning_set if is_tuned else None,
    }
    if fusions := [each.late_fusion.model_dump() for each in choices if each.late_fusion]:
        details["late_fusion"] = fusions
    title = seeds[0].name if is_tuned else f"{seeds[0].name} (untuned)"
    return _entry(plan, title, name, runs, details)


def _entry(
    plan: Plan, system: str, name: str, runs: Sequence[Result], details: dict[str, Any]
) -> Entry:
    data_set = plan.sets[name]
    counts = len(data_set.clips), data_set.expected
    return Entry(system, plan.corpus.name, name, *counts, runs, details=details)


def _confirm(plan: Plan, systems: list[System]) -> dict[tuple[str, str], dict | None]:
    """The official scorers are slow, so they check the headline set only."""
    if not (plan.headline_set and official.available()):
        return {}
    name, root = plan.headline_set, plan.run.dump / "confirmations"
    works = {
        (each.name, name): Confirmation(
            root=root, name=name, scores=each.scores[name], choices=each.choices()
        )
        for each in systems
    }
    plan.run.on_cpus(works.values())
    outcomes = {key: work.outcome() for key, work in works.items()}
    for (system, _), outcome in outcomes.items():
        if outcome and not outcome["agrees"]:
            logger.warning("The official scorers disagree on '%s': %s", system, outcome)
    return outcomes


def _score_separation(work: Estimates) -> Result:
    slots = Slots(work.separator.config.task, work.separator.description.classes)
    if slots.tells_roles_apart:
        return score_roles(_clips(work, BY_ROLE), slots)
    return score_sources(_clips(work, BY_STEM))


def _clips(work: Estimates, slots: Slots) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    mixtures = Mixtures([work.references.stems()], slots, torch.device("cpu"))
    estimates = work.open()
    for clip in np.arange(len(mixtures))[:, None]:
        yield mixtures.references(clip)[0].numpy(), estimates.read(clip)[0]
