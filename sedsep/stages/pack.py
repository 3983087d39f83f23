"""Stage 10: write the model files that users take away."""

import logging
from dataclasses import replace

from sedsep.files import remove_partials
from sedsep.fusion import POOLING
from sedsep.fusion.late import MIXTURE_ALONE
from sedsep.inference.pipeline import Pipeline
from sedsep.recipe.plan import Plan, System
from sedsep.recipe.run import Run
from sedsep.work.dispatch import locked
from sedsep.work.tuning import Choices

logger = logging.getLogger(__name__)


def pack(run: Run) -> None:
    """Of several candidates for a file, the one that did best on the tuning set is packed."""
    plan = Plan(run)
    alone = [system for system in plan.systems if not system.integration]
    fused = [system for system in plan.systems if system.integration]
    for work in [*plan.separators.values(), *(system.detector for system in plan.systems)]:
        work.require()
    models: dict[str, Pipeline | None] = dict.fromkeys(("separator", "detector", "fused"))
    separator = next(iter(plan.separators.values()), None)
    if alone:
        detector = max(alone, key=_objective)
        models["detector"] = assemble(detector, detector.choices())
        logger.info("detector.safetensors is '%s'", detector.name)
    if fused:
        best = max(fused, key=_objective)
        choices, separator = best.choices(), best.separator
        may_do_without = any(system.integration in POOLING for system in fused)
        if may_do_without and _objective(best) < _objective(detector):
            best = replace(detector, integration="late", separator=separator)
            choices = detector.choices().model_copy(update={"late_fusion": MIXTURE_ALONE})
        models["fused"] = assemble(best, choices)
        is_idle = choices.late_fusion and not choices.late_fusion.uses_sources
        why = (
            ", with a source weight of 0: the tuning set did no better with sources"
            if is_idle
            else ""
        )
        logger.info("fused.safetensors is '%s'%s", best.name, why)
    if separator:
        models["separator"] = Pipeline.load(separator.model)
    for folder in run.result_folders:
        with locked(folder / "models"):
            remove_partials(folder / "models")
            for name, model in models.items():
                path = folder / "models" / f"{name}.safetensors"
                if model:
                    model.save(path)
                else:
                    # It would be an earlier run's, whose experiment still has it.
                    path.unlink(missing_ok=True)
        logger.info("The models are in %s", folder / "models")


def _objective(system: System) -> float:
    return system.choices().objective


def assemble(system: System, choices: Choices) -> Pipeline:
    trained = Pipeline.load(system.detector.model)
    weights = trained.state_dict()
    changes: dict[str, object] = {
        "integration": system.integration,
        "late_fusion": choices.late_fusion,
        "postprocessing": choices.postprocessing,
    }
    if system.separator:
        weights |= Pipeline.load(system.separator.model).state_dict()
        changes["separator"] = system.separator.config
    pipeline = Pipeline(trained.description.model_copy(update=changes))
    pipeline.load_state_dict(weights)
    return pipeline
