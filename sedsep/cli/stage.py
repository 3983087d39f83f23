"""The commands of stages 0 to 10, which all take the options of a recipe."""

import argparse
import importlib
import logging
from datetime import datetime

from sedsep.cli.startup import quick_imports
from sedsep.config import validate
from sedsep.jobs.submit import DryRun
from sedsep.recipe.options import Options
from sedsep.recipe.run import Run
from sedsep.stages import STAGES

logger = logging.getLogger(__name__)

DRY_RUN_STATUS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, field in Options.model_fields.items():
        parser.add_argument(f"--{name.replace('_', '-')}", help=field.description)


def run(options: argparse.Namespace) -> int:
    given = {name: value for name in Options.model_fields if (value := getattr(options, name))}
    recipe = Run(validate(Options, given, "options"))
    stage, number = STAGES[options.command], list(STAGES).index(options.command)
    if not set(stage.needs) <= set(recipe.recipe.tasks):
        logger.info("Stage %d: this recipe has no use for it", number)
        return 0
    logger.info("%s Stage %d: %s", f"{datetime.now():%Y-%m-%dT%H:%M:%S}", number, stage.summary)
    with quick_imports():
        module = importlib.import_module(f"sedsep.{stage.module}")
    try:
        getattr(module, options.command.replace("-", "_"))(recipe)
    except KeyboardInterrupt:
        logger.info("Interrupted. The same command goes on from the last checkpoint or shard.")
        raise
    except DryRun:
        logger.info("Dry run: stopping here, since later stages need what these jobs would make.")
        return DRY_RUN_STATUS
    return 0
