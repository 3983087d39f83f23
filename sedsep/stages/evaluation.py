"""The entries of stage 9: each system and separator on each test set."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from sedsep.recipe.plan import Plan, System
from sedsep.report.entries import MAX_CONFIRMED_CLASSES, Entry, Row
from sedsep.scoring import official
from sedsep.scoring.bootstrap import Result
from sedsep.scoring.detection import evaluate_system
from sedsep.separation.evaluation import BY_ROLE, BY_STEM, score_roles, score_sources
from sedsep.separation.mixtures import Mixtures
from sedsep.separation.slots import Slots
from sedsep.work.separating import Estimates
from sedsep.work.tuning import Confirmation, ScoredSet

logger = logging.getLogger(__name__)

DETECTIONS = "detections"


def separation_entries(plan: Plan) -> list[Entry]:
    return [
        make_entry(plan, variant or "separator", name, [_score_separation(work)], details)
        for (variant, name), work in plan.estimates.items()
        for details in [{"experiments": [work.separator.folder.name]}]
    ]


def seeds_by_system(plan: Plan) -> dict[str, list[System]]:
    groups: dict[str, list[System]] = {}
    for system in plan.systems:
        groups.setdefault(system.name, []).append(system)
    return groups


def detection_entries(plan: Plan) -> list[Entry]:
    """For each set: the tuned systems, then the same under the papers' untuned protocol."""
    groups = seeds_by_system(plan)
    firsts = [seeds[0] for seeds in groups.values()]
    confirmations, stems = _confirm(plan, firsts), _file_stems(groups)
    entries: list[Entry] = []
    for name in plan.detection_sets("test"):
        for is_tuned in (True, False) if plan.tuning_set else (False,):
            found = {
                system: _detection_entry(plan, seeds, name, is_tuned, stems[system])
                for system, seeds in groups.items()
            }
            for system in firsts:
                entry = found[system.name]
                if alone := _without_separation(system, firsts):
                    entry.baseline = found[alone.name]
                if is_tuned == bool(plan.tuning_set) and (system.name, name) in confirmations:
                    entry.details["confirmation"] = confirmations[system.name, name]
            entries += found.values()
    return entries


def _without_separation(fused: System, systems: Sequence[System]) -> System | None:
    alike = (s for s in systems if not s.integration and s.detector.config == fused.detector.config)
    return next(alike, None) if fused.integration else None


def _file_stems(names: Iterable[str]) -> dict[str, str]:
    """Numbered, since two names may differ only in what a file's name cannot hold."""
    return {
        name: "_".join([str(number), *re.findall(r"[^\W_]+", name.lower())])[:50]
        for number, name in enumerate(names, 1)
    }


def _detection_entry(
    plan: Plan, seeds: list[System], name: str, is_tuned: bool, stem: str
) -> Entry:
    runs, detections, fusions = [], {}, []
    for system in seeds:
        choices = system.choices() if is_tuned else system.untuned
        scored = ScoredSet(system.scores[name])
        scores = scored.frame_scores(choices.late_fusion)
        runs.append(evaluate_system(scored.reference, scores, choices.postprocessing))
        seed = f"_seed{system.detector.seed}" if len(seeds) > 1 else ""
        path = f"{DETECTIONS}/{name}/{stem}{'' if is_tuned else '_untuned'}{seed}.tsv"
        detections[path] = choices.postprocessing.detect(scores)
        fusions += [choices.late_fusion.model_dump()] if choices.late_fusion else []
    details: Row = {
        "experiments": [system.detector.folder.name for system in seeds],
        "tuned_on": plan.tuning_set if is_tuned else None,
    }
    if fusions:
        details["late_fusion"] = fusions
    title = seeds[0].name if is_tuned else f"{seeds[0].name} (untuned)"
    return replace(make_entry(plan, title, name, runs, details), detections=detections)


def other_uses(plan: Plan, name: str) -> list[str]:
    """What a test set has helped to decide."""
    is_validation = "validation" in plan.sets[name].info.uses
    return ["validation"] * is_validation + ["tuning"] * (name == plan.tuning_set)


def make_entry(plan: Plan, system: str, name: str, runs: Sequence[Result], details: Row) -> Entry:
    data_set = plan.sets[name]
    counts = len(data_set.clips), data_set.expected
    if uses := other_uses(plan, name):
        details = details | {"also_used_for": uses}
    return Entry(system, plan.corpus.name, name, *counts, runs, details=details)


def _confirm(plan: Plan, systems: list[System]) -> dict[tuple[str, str], dict | None]:
    """The official scorers are slow, so they check the headline set only."""
    is_small = len(plan.corpus.classes) <= MAX_CONFIRMED_CLASSES
    if not (plan.headline_set and is_small and official.available()):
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
    clips = np.arange(len(work.open()))
    if slots.tells_roles_apart:
        return score_roles(separated_clips(work, BY_ROLE, clips), slots)
    return score_sources(separated_clips(work, BY_STEM, clips))


def separated_clips(
    work: Estimates, slots: Slots, clips: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The references, laid out in `slots`, and the estimates of each of `clips`."""
    mixtures = Mixtures([work.references.stems()], slots, torch.device("cpu"))
    estimates = work.open()
    for clip in clips[:, None]:
        yield mixtures.references(clip)[0].numpy(), estimates.read(clip)[0]
