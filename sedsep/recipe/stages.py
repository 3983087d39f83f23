"""Running one numbered stage of a recipe."""

import contextlib
import importlib
import logging
from collections.abc import Callable
from datetime import datetime

from sedsep.jobs.submit import DryRun
from sedsep.recipe import STAGES
from sedsep.recipe.launch import complete
from sedsep.recipe.run import Run

logger = logging.getLogger(__name__)


def has_stage(run: Run, name: str) -> bool:
    if lacking := " or ".join(task for task in STAGES[name].tasks if task not in run.tasks):
        logger.info("Stage %d: skipped, as this recipe does no %s", [*STAGES].index(name), lacking)
    return not lacking


def run_stage(
    run: Run,
    name: str,
    importing: Callable[[], contextlib.AbstractContextManager] = contextlib.nullcontext,
) -> None:
    """Call the `run_stage` of the stage's module; if it has none, do the stage's planned steps."""
    stage, number = STAGES[name], list(STAGES).index(name)
    logger.info("%s Stage %d: %s", f"{datetime.now():%Y-%m-%dT%H:%M:%S}", number, stage.summary)
    with importing():
        module = importlib.import_module(f"sedsep.recipe.{stage.module}")
        from sedsep.recipe.plan import Plan
    try:
        # Paths in the recipe's files are relative to its folder, here and in the jobs.
        with contextlib.chdir(run.recipe_dir):
            if hasattr(module, "run_stage"):
                module.run_stage(run)
            else:
                complete(run, Plan(run).steps(number))
    except KeyboardInterrupt:
        logger.info("Interrupted. The same command resumes from the last checkpoint or shard.")
        raise
    except DryRun:
        logger.info("Dry run: stopping here, since later stages need what these jobs would make.")
        raise
