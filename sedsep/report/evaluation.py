"""The report's entries: each system and separator on each test set."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from sedsep.corpora.clip_set import ClipSet
from sedsep.corpora.whole import is_cut, resampled_groups
from sedsep.features.store import Store
from sedsep.report.entries import Entry, Row
from sedsep.report.study import DetectionSystem, SeparationTest, Study
from sedsep.report.wording import STARTING_MODEL
from sedsep.scoring.bootstrap import Result
from sedsep.scoring.detection import evaluate_system
from sedsep.scoring.psds import why_psds_misleads
from sedsep.scoring.reference import Reference
from sedsep.separation.evaluation import BY_ROLE, BY_STEM, ClassScores, score_roles, score_sources
from sedsep.separation.mixtures import Mixtures
from sedsep.separation.slots import Slots

logger = logging.getLogger(__name__)

DETECTIONS = "detections"


def separation_entries(study: Study) -> list[Entry]:
    return [
        make_entry(study, test.name, test.clips, [_score_separation(test)], details)
        for test in study.separations
        for details in [{"experiments": [test.experiment.name]}]
    ]


def detection_entries(study: Study) -> list[Entry]:
    """For each set: the tuned systems, then the same under the papers' untuned protocol."""
    groups = study.seeds_by_system
    firsts, stems = [seeds[0] for seeds in groups.values()], _file_stems(groups)
    for name, outcome in study.confirmations.items():
        if outcome and not outcome["agrees"]:
            logger.warning("The official scorers disagree on '%s': %s", name, outcome)
    entries: list[Entry] = []
    for clips in study.test_sets:
        for is_tuned in (True, False) if study.tuning_set else (False,):
            found = {
                name: _detection_entry(study, seeds, clips, is_tuned, stems[name])
                for name, seeds in groups.items()
            }
            is_headline = clips.name == study.headline_set and is_tuned == bool(study.tuning_set)
            for system in firsts:
                entry = found[system.name]
                if system.name != STARTING_MODEL:
                    alone = _without_separation(system, firsts)
                    entry.baseline = found.get(alone.name if alone else STARTING_MODEL)
                if is_headline and system.name in study.confirmations:
                    entry.details["confirmation"] = study.confirmations[system.name]
            entries += found.values()
            bounds = [system for name, system in study.bounds if name == clips.name]
            if bounds and is_tuned == bool(study.tuning_set):
                bound = _detection_entry(study, bounds, clips, is_tuned, "true_stems")
                entries.append(replace(bound, details=bound.details | {"true_stems": True}))
    return entries


def _without_separation(
    fused: DetectionSystem, systems: Sequence[DetectionSystem]
) -> DetectionSystem | None:
    config = fused.description.detector
    alike = (s for s in systems if not s.integration and s.description.detector == config)
    return next(alike, None) if fused.integration else None


def _file_stems(names: Iterable[str]) -> dict[str, str]:
    """Numbered, since two names may differ only in what a file's name cannot hold."""
    return {
        name: "_".join([str(number), *re.findall(r"[^\W_]+", name.lower())])[:50]
        for number, name in enumerate(names, 1)
    }


def _detection_entry(
    study: Study, seeds: list[DetectionSystem], clips: ClipSet, is_tuned: bool, stem: str
) -> Entry:
    runs, detections, fusions = [], {}, []
    for system in seeds:
        parameters, scored = system.tuned if is_tuned else system.untuned, system.scored(clips)
        scores = scored.frame_scores(parameters.late_fusion)
        runs.append(
            evaluate_system(scored.reference, scores, parameters.postprocessing, study.criteria)
        )
        seed = f"_seed{system.seed}" if len(seeds) > 1 else ""
        path = f"{DETECTIONS}/{clips.name}/{stem}{'' if is_tuned else '_untuned'}{seed}.tsv"
        detections[path] = parameters.postprocessing.detect(scores)
        fusions += [parameters.late_fusion.model_dump()] if parameters.late_fusion else []
    details: Row = {
        "experiments": [system.experiment.name for system in seeds],
        "tuned_on": study.tuning_set if is_tuned else None,
        **_headline(study, scored.reference),
    }
    if fusions:
        details["late_fusion"] = fusions
    title = seeds[0].name if is_tuned else f"{seeds[0].name} (untuned)"
    return replace(make_entry(study, title, clips, runs, details), detections=detections)


def _headline(study: Study, reference: Reference) -> Row:
    """Where PSDS would mislead, precision and recall take its place, except in a paper's table."""
    keys, events = study.criteria.headline, reference.events
    reason = why_psds_misleads(reference.durations.sum(), len(events), len(set(events.label)))
    others = [key for key in keys if key not in study.criteria.psds]
    if study.is_table or not reason or len(others) == len(keys):
        return {"headline": list(keys)}
    keys = *others, "collar_f1", "collar_precision", "collar_recall"
    return {"headline": list(dict.fromkeys(keys)), "psds_left_out": reason}


def make_entry(
    study: Study, system: str, clips: ClipSet, runs: Sequence[Result], details: Row
) -> Entry:
    counts = len(clips.data.clips), clips.data.expected
    if is_cut(clips.data):
        details = details | {"recordings": len(runs[0].names)}
    if groups := resampled_groups(clips.data):
        details = details | {"groups": len(set(groups.values()))}
    if uses := study.other_uses(clips):
        details = details | {"also_used_for": uses}
    return Entry(system, study.corpus, clips.name, *counts, runs, details=details)


def _score_separation(test: SeparationTest) -> Result:
    assert test.description.separator is not None
    slots = Slots(test.description.separator.task, test.description.classes)
    clips = np.arange(len(Store(test.estimates)))
    if test.references is None:
        return ClassScores(Store(test.estimates).read(clips))
    if slots.tells_roles_apart:
        return score_roles(separated_clips(test, BY_ROLE, clips), slots)
    return score_sources(separated_clips(test, BY_STEM, clips))


def separated_clips(
    test: SeparationTest, slots: Slots, clips: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The references, laid out in `slots`, and the estimates of each of `clips`."""
    assert test.references is not None
    mixtures = Mixtures([test.references], slots, torch.device("cpu"))
    estimates = Store(test.estimates)
    for clip in clips[:, None]:
        yield mixtures.references(clip)[0].numpy(), estimates.read(clip)[0]
