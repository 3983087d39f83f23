"""Stage 10: write the model files that users take away."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from sedsep.corpora.split_records import prepared_split
from sedsep.files import locked, remove_partials
from sedsep.fusion.pooling import MIXTURE_ALONE
from sedsep.fusion.rules import rules_of
from sedsep.fusion.tuning import TunedParameters, is_clear_gain
from sedsep.fusion.tuning_record import check_models
from sedsep.inference.learnt_audio import attach_split
from sedsep.inference.packing import assemble, save_model
from sedsep.inference.pipeline import Pipeline
from sedsep.provenance import MODEL
from sedsep.recipe.cache import TrainedModel
from sedsep.recipe.commands import Output, command
from sedsep.recipe.plan import Plan, System
from sedsep.recipe.run import Run
from sedsep.recipe.tune import DetectorModel, SeparatorModel, read_tuning
from sedsep.splits.record import SplitRecord

logger = logging.getLogger(__name__)


@command
def pack(
    model: DetectorModel,
    output: Output,
    separator: SeparatorModel = None,
    tuning: Annotated[Path | None, "a folder from `tune` (default: untuned)"] = None,
) -> Path:
    """Join a detector, its tuning and a separator in `model.safetensors` in the output."""
    detector = TrainedModel.open(model, "detector")
    if tuning:
        check_models(tuning, model, separator)
    description = detector.description
    integration = description.integration or ("late" if separator else None)
    untuned = TunedParameters.untuned(len(description.classes), integration)
    frozen = detector.open_separator(separator) if separator else None
    packed = assemble(model, separator, read_tuning(tuning) if tuning else untuned)
    attach_split(packed, SplitRecord(), [detector, frozen])
    save_model(packed, output / MODEL)
    return output / MODEL


def run_stage(run: Run) -> None:
    """Of several candidates for a file, the one that did best on the tuning set is packed."""
    plan = Plan(run)
    for trained in [*plan.separators.values(), *(system.detector for system in plan.systems)]:
        assert trained.step is not None
        trained.step.require()
    models: dict[str, Pipeline | None] = dict.fromkeys(("separator", "detector", "fused"))
    separator = next(iter(plan.separators.values()), None)
    if alone := [system for system in plan.systems if not system.integration]:
        detector = max(alone, key=_objective)
        models["detector"] = assemble(detector.detector.path, None, detector.parameters)
        logger.info("The best detector on the tuning set: %s", detector.name)
    if fused := [system for system in plan.systems if system.integration]:
        best = max(fused, key=_objective)
        separator, parameters = best.separator, best.parameters
        assert separator is not None
        may_do_without = any(rules_of(system.integration).pooling for system in fused)
        if may_do_without and not _beats(plan, best, detector):
            best = replace(detector, separator=separator)
            parameters = detector.parameters.model_copy(update={"late_fusion": MIXTURE_ALONE})
        models["fused"] = assemble(best.detector.path, separator.path, parameters)
        if parameters.late_fusion and not parameters.late_fusion.uses_sources:
            logger.info("The fused model detects in the mixture alone: sources gave no clear gain")
        else:
            logger.info("The best fusion on the tuning set: %s", best.name)
    if separator:
        models["separator"] = Pipeline.load(separator.path)
    # Taken from `data/` again, since an experiment of version 0.2 has no record of its audio.
    split = prepared_split(run.data).used
    for packed in filter(None, models.values()):
        attach_split(packed, split, [run.start_from])
    for folder in run.result_folders:
        with locked(folder / "models"):
            remove_partials(folder / "models")
            for name, model in models.items():
                path = folder / "models" / f"{name}.safetensors"
                if model:
                    save_model(model, path)
                else:
                    # It would be an earlier run's, whose experiment still has it.
                    path.unlink(missing_ok=True)


def _objective(system: System) -> float:
    return system.parameters.objective


def _beats(plan: Plan, fused: System, alone: System) -> bool:
    if _objective(fused) < _objective(alone):
        return False
    # Tuning has already compared late fusion with its own detector.
    if plan.tuning_set is None or fused.detector.key == alone.detector.key:
        return True
    criteria = plan.run.recipe.scoring.criteria
    ours, theirs = (
        plan.dump.scored(plan.tuning_set, each.detector, each.separator).evaluate(
            each.parameters, criteria
        )
        for each in (fused, alone)
    )
    return is_clear_gain(ours, theirs, criteria)
