"""The stages' commands, and `sedsep run`.

With `--output`, a stage's command goes from named inputs to that folder. Without it, it runs that
stage of the recipe in the current folder.
"""

import argparse
import inspect
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from sedsep import external
from sedsep.cli.parameters import add_parameters, given_parameters
from sedsep.cli.startup import keep_freed_memory, quick_imports, release_freed_memory
from sedsep.cli.trust import add_trust_argument
from sedsep.recipe import COMMANDS, STAGES
from sedsep.recipe.options import Hardware, Options

logger = logging.getLogger(__name__)

DRY_RUN_STATUS = 3
WITH_A_NETWORK = ("cuda_cmd", "decode_cmd")
RECIPE_ONLY = ("run", "obtain", "prepare")
IN_A_RECIPE = "Without --output, it runs its stage of a recipe, with the options of `sedsep run`."


def add_arguments(parser: argparse.ArgumentParser, words: Sequence[str]) -> None:
    name, named = words[0], {word.partition("=")[0] for word in words}
    is_by_hand = name not in STAGES or named & {"--output", "--help", "-h", "--config", "--model"}
    if name in RECIPE_ONLY or not is_by_hand:
        add_parameters(parser, Options)
        stages = (f"{i:4}  {key:17}{each.summary}" for i, (key, each) in enumerate(STAGES.items()))
        parser.epilog = "\n".join(["stages:", *stages])
        parser.usage = "%(prog)s [--option value]...   (or ./run.sh, in a recipe's folder)"
        parser.set_defaults(run=_run_recipe, words=words, then=[])
        if name != "run":
            text = "further stages to run afterwards, which saves starting a process for each"
            parser.add_argument("--then", nargs="*", choices=STAGES, metavar="STAGE", help=text)
    else:
        from sedsep.recipe.commands import function_of

        function = function_of(name)
        add_parameters(parser, function)
        if COMMANDS[name].launcher in WITH_A_NETWORK:
            add_parameters(parser, Hardware)
        parser.description = (inspect.getdoc(function) or "").partition(" It returns the path")[0]
        parser.epilog = IN_A_RECIPE if name in STAGES else None
        parser.set_defaults(run=_run_by_hand, words=words)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add_trust_argument(parser)


def _run_by_hand(options: argparse.Namespace) -> None:
    with quick_imports():
        from sedsep.recipe.commands import converted, function_of
        from sedsep.recipe.launch import run_command

    hardware = Hardware(**converted(Hardware, given_parameters(options, Hardware)))
    _prepare_process(options.command, hardware, is_job=True)
    arguments = given_parameters(options, function_of(options.command))
    run_command(options.command, arguments, hardware, options.words)


def _run_recipe(options: argparse.Namespace) -> int:
    with quick_imports():
        from sedsep.jobs.submit import DryRun
        from sedsep.recipe.commands import converted
        from sedsep.recipe.run import Run
        from sedsep.recipe.stages import has_stage, run_stage

    given = Options(**converted(Options, given_parameters(options, Options))).with_absolute_paths()
    # run.sh has changed to the recipe's folder, but a file in the caller's folder comes first.
    files = (given.called_from / module for module in options.trust or ())
    for file in filter(Path.is_file, files):
        external.trust(file)
    is_whole_run, asked = options.command == "run", [options.command, *options.then]
    names = list(STAGES)[given.stage : given.stop_stage + 1] if is_whole_run else asked
    try:
        for index, name in enumerate(names):
            if not is_whole_run:
                options.command = name  # An error's message begins with the stage that failed.
            release_freed_memory()
            if index and options.then and _holds_a_gpu():
                _restart([name, *options.words[1:], "--then", *asked[index + 1 :]])
            if has_stage(run := Run(given), name):
                _prepare_process(name, given, is_job=False)
                run_stage(run, name, quick_imports)
    except DryRun:
        return 0 if is_whole_run else DRY_RUN_STATUS
    return 0


def _holds_a_gpu() -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.memory_reserved())


def _restart(words: Sequence[str]) -> None:
    """Go on as a new program. Only that frees a GPU for the jobs of later stages."""
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, "-m", "sedsep", *words])


def _prepare_process(name: str, hardware: Hardware, is_job: bool) -> None:
    """Make the settings that hold for the whole process, which Python callers would not want."""
    if hardware.ngpu == 0:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    keep_freed_memory()
    if not (is_job and COMMANDS[name].launcher in WITH_A_NETWORK):
        return
    with quick_imports():
        from sedsep.training.devices import count_gpus, describe_device, pick_device
        from sedsep.training.distributed import is_worker

    # This is where a job fails if the GPU that it was given cannot be used.
    if hardware.ngpu and hardware.ngpu * hardware.num_nodes > 1 and not is_worker():
        count_gpus(hardware.ngpu)  # This process starts torchrun, and must occupy no GPU.
        return
    device = pick_device(hardware.ngpu)
    if COMMANDS[name].launcher == "decode_cmd":
        logger.info("Computing on %s", describe_device(device))
