"""Getting steps done: in this process, or as an array of jobs through a launcher."""

import logging
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from sedsep.errors import counted
from sedsep.features.store import shard_path
from sedsep.files import digest, locked, write_text
from sedsep.jobs.memory import job_memory, training_memory
from sedsep.jobs.request import is_dry_run
from sedsep.jobs.submit import is_local, submit
from sedsep.jobs.watching import watching
from sedsep.recipe import COMMANDS, Launcher
from sedsep.recipe.cache import Step, claimed
from sedsep.recipe.commands import SEDSEP, command_line, function_of
from sedsep.recipe.options import Hardware
from sedsep.recipe.run import Run
from sedsep.training.replacing import retrain_if_finished

logger = logging.getLogger(__name__)


def complete(run: Run, steps: Sequence[Step]) -> None:
    """Do those of `steps` that are not done, each after the ones that it needs."""

    def turn(step: Step) -> tuple[int, Launcher]:
        depth = max((turn(s)[0] + 1 for s in step.needs if s.stage == step.stage), default=0)
        # Trainings go last, so that they can all run side by side.
        return (len(steps) if step.trains else depth), COMMANDS[step.command].launcher

    for (_, launcher), members in groupby(sorted(steps, key=turn), turn):
        group = list(members)
        if launcher == "cuda_cmd" and run.options.retrain:
            for step in group:
                with locked(step.folder):
                    retrain_if_finished(step.folder)
        with claimed(group) as pending:
            if not pending:
                logger.info("Already done: %s", _described(group))
            elif launcher == "cuda_cmd":
                _train(run, pending)
            else:
                _fill(run, pending, launcher)


def _described(steps: Sequence[Step]) -> str:
    """Such as "extract (train, test)". A training is named by its folder, which users look for."""
    names: dict[str, list[str]] = {}
    for step in steps:
        names.setdefault(step.command, []).append(step.folder.name if step.trains else step.name)
    return "; ".join(f"{command} ({', '.join(each)})" for command, each in names.items())


def _fill(run: Run, steps: list[Step], launcher: Launcher) -> None:
    """One array does them all, since starting a process costs more than many a shard."""
    cmd, jobs, gpus = run.options.cmd or run.options.train_cmd, run.jobs, 0
    if launcher == "here":
        # A cluster's nodes often have no way out to the network.
        cmd = "run.py --dry-run true" if is_dry_run(cmd.split()) else "run.py"
    elif launcher == "decode_cmd":
        cmd, gpus = run.options.cmd or run.options.decode_cmd, min(run.gpus, 1)
        jobs = min(jobs, run.gpus * run.options.num_nodes or jobs)
    if not any(COMMANDS[step.command].sharded for step in steps):
        jobs = min(jobs, len(steps))
    logger.info("Running in %s: %s", counted(jobs, "job"), _described(steps))
    scripts: list[list[list[str]]] = [[] for _ in range(jobs)]
    for index, step in enumerate(steps):
        hardware = {"ngpu": gpus} if launcher == "decode_cmd" else {}
        if COMMANDS[step.command].sharded:
            for job, script in enumerate(scripts, 1):
                # An interrupted run may have finished this shard.
                if not shard_path(step.folder, job, jobs).exists():
                    script.append(_words(run, step, job=job, jobs=jobs, **hardware))
        else:
            scripts[index % jobs].append(_words(run, step, **hardware))
    # One thread each, so that no result depends on --nj. On a GPU, threads only read ahead.
    memory, threads = job_memory(launcher == "decode_cmd", gpus), None if gpus else 1
    _submit(run, cmd, steps[0].command, scripts, gpus=gpus, threads=threads, memory_gb=memory)
    for step in steps:
        step.mark_done()


def _train(run: Run, steps: list[Step]) -> None:
    """Side by side on a cluster or on spare GPUs; otherwise here, with a progress bar."""
    import torch

    from sedsep.inference.activations import batch_gb
    from sedsep.training.devices import pick_device

    options = run.options
    cmd = options.cmd or options.cuda_cmd
    hardware = Hardware(run.gpus, options.num_nodes, options.nproc)
    lines = [_words(run, step, **asdict(hardware)) for step in steps]
    has_spare_gpus = len(steps) > 1 and 0 < 2 * run.gpus <= torch.cuda.device_count()
    if not is_local(cmd) or options.num_nodes > 1 or has_spare_gpus:
        scripts, nodes = [[words] for words in lines], options.num_nodes
        # GPUs hold the batch in their own memory.
        sizes = [batch_gb(s.description) for s in steps if s.description and not run.gpus]
        memory = training_memory(max(sizes, default=0), run.gpus, options.nproc, nodes)
        _submit(run, cmd, steps[0].command, scripts, gpus=run.gpus, nodes=nodes, memory_gb=memory)
        return
    if options.ngpu == 1:
        pick_device(1)  # If the GPU is busy, fail here. The training would fall back to the CPU.
    for step, words in zip(steps, lines, strict=True):
        write_text(step.folder / "command.sh", f"sedsep {shlex.join(words)}\n")
        run_command(step.command, {**step.arguments, "output": step.folder}, hardware, words)


def _submit(
    run: Run, cmd: str, name: str, scripts: list[list[list[str]]], **resources: Any
) -> None:
    """Run a job for each script, which is a list of `sedsep` commands."""
    prefix = run.exp / "log" / f"{name}_{digest(scripts)}"
    for job, script in enumerate(scripts, 1):
        text = "".join(f"sedsep {shlex.join(words)}\n" for words in script)
        write_text(prefix.with_suffix(f".{job}.sh"), text)
    words, log = [*SEDSEP, "job", str(prefix), "JOB"], prefix.with_suffix(".JOB.log")
    logs = [prefix.with_suffix(f".{job + 1}.log") for job in range(len(scripts))]
    with watching(logs, sum(map(len, scripts))) as show:
        submit(cmd, log, words, jobs=len(scripts), may_fork=True, while_waiting=show, **resources)


def run_command(
    name: str, arguments: Mapping[str, Any], hardware: Hardware, words: Sequence[str]
) -> None:
    """Call a command's function. To train in several processes, have torchrun start its `words`."""
    processes = hardware.ngpu or hardware.nproc
    if processes * hardware.num_nodes > 1 and COMMANDS[name].launcher == "cuda_cmd":
        from sedsep.training import distributed, process  # torch is slow to import

        if not distributed.is_worker():
            process.start_workers(words, Path(arguments["output"]), processes, hardware.num_nodes)
            return
    function_of(name)(**arguments)


def _words(run: Run, step: Step, **more: Any) -> list[str]:
    arguments = {**step.arguments, "output": step.folder, **more}
    return command_line(step.command, arguments, run.exp / "log")
