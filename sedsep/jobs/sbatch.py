"""Building the sbatch command for a request, from the settings in conf/slurm.yaml."""

import os
import re
import shlex
import sys
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import yaml

from sedsep.errors import UserError
from sedsep.jobs.request import Request, whole_number

DEFAULT_CONFIG = Path("conf/slurm.yaml")


@dataclass(frozen=True)
class Site:
    """The keys of conf/slurm.yaml. Not a `Config`, as pydantic would slow each launcher's start."""

    account: str | None = None
    partition: str | None = None
    constraint: str | None = None
    time: str | None = None
    gpu_type: str | None = None
    threads: int = 1
    flags: tuple[str, ...] = ()
    warning_seconds: int = 180
    max_requeues: int = 100
    disk_wait_seconds: int = 60


def read_site(request: Request) -> Site:
    """The settings for this request: with the `gpu` section on top if it asks for GPUs."""
    if not (request.config or DEFAULT_CONFIG.exists()):
        return Site()
    path = request.config or DEFAULT_CONFIG
    try:
        # BaseLoader leaves values as text: the others take 12:00:00 and 007 for numbers.
        values = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
        gpu_values = values.pop("gpu", "") if isinstance(values, dict) else ""
        general, gpu = _settings(values), _settings(gpu_values or {})
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    except RecursionError:
        raise UserError(f"{path}: is nested too deeply. Write lines of `key: value`.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path}: {' '.join(str(error).split())}.") from None
    return Site(**(general | gpu if request.gpu else general))


def sbatch_command(request: Request, site: Site, name: str, indices: range) -> list[str]:
    limit = request.time or site.time
    # Warn at half time at the earliest. A job that is warned at its start would never progress.
    warning = min(site.warning_seconds, (limit and _seconds(limit) // 2) or site.warning_seconds)
    gres = ":".join(filter(None, ["gpu", site.gpu_type, str(request.gpu)]))
    array = f"{indices[0]}-{indices[-1]}"
    array += f"%{request.max_jobs_run}" if request.max_jobs_run else ""
    defaults = {
        "account": site.account,
        "partition": site.partition,
        "constraint": site.constraint,
        "time": limit,
        "mem": _memory(request, site),
        "gres": request.gpu and gres,
        "nodes": request.num_nodes,
        "ntasks": request.num_nodes,
        "cpus-per-task": request.num_threads or site.threads,
        "signal": warning and f"B:USR1@{warning}",
        "export": "ALL",
    }
    # These come after the site's flags, and so override them: the launcher depends on them.
    required = {
        "array": request.variable and array,
        "job-name": name,
        "output": _output_pattern(request),
        "open-mode": "append",
    }
    options = [*_options(defaults), *site.flags, *_options(required)]
    return ["sbatch", "--parsable", "--requeue", *options]


def user_sets_memory(request: Request, site: Site) -> bool:
    """Whether --mem, the site's flags or one of sbatch's variables says how much memory to ask."""
    in_environment = any(name.startswith("SBATCH_MEM_PER_") for name in os.environ)
    return bool(request.mem) or _flags_set_memory(site) or in_environment


def batch_script(request: Request) -> str:
    job = [str(request.num_nodes), request.variable or "", request.log, request.script]
    worker = shlex.join([sys.executable, "-m", "sedsep.jobs.worker", "batch", *job])
    # Until the worker has its handler, the time limit's warning would kill it.
    return f"#!/bin/sh\ntrap '' USR1\nexec {worker}\n"


def _memory(request: Request, site: Site) -> str | None:
    if _flags_set_memory(site):
        return None  # sbatch refuses --mem beside --mem-per-cpu or --mem-per-gpu.
    if user_sets_memory(request, site) or not request.mem_estimate:
        return request.mem
    return f"{request.mem_estimate}G"


def _flags_set_memory(site: Site) -> bool:
    return any(re.match(r"--mem(-per-[cg]pu)?(=|$)", flag) for flag in site.flags)


def _options(values: dict[str, Any]) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items() if value]


def _output_pattern(request: Request) -> str:
    """The log's path as sbatch takes it, so that Slurm's own messages land there too."""
    folder = "" if Path(request.log).is_absolute() else f"{Path.cwd()}/"
    if "\\" in folder + request.log:
        raise UserError(f"{folder}{request.log}: Slurm cannot write to a path with a backslash.")
    log = request.log.replace("%", "%%")
    if request.variable:
        log = log.replace(request.variable, "%a")
    return folder.replace("%", "%%") + log


def _seconds(limit: str) -> int:
    """The length of a time limit in one of sbatch's forms; 0 if there is no limit."""
    if limit.lower() in ("infinite", "unlimited"):
        return 0
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", limit):
        raise UserError(f"time limit '{limit}': write minutes, H:MM:SS or D-H:MM:SS.")
    days, _, clock = limit.rpartition("-")
    parts = clock.split(":")
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    return int(days or 0) * 86400 + sum(
        int(n) * unit for n, unit in zip(parts, units, strict=False)
    )


def _settings(values: Any) -> dict[str, Any]:
    if not isinstance(values, dict):
        raise ValueError("expected lines of `key: value`, as in egs/TEMPLATE/conf/slurm.yaml")
    kinds = {field.name: field.type for field in fields(Site)}
    settings: dict[str, Any] = {}
    for key, value in values.items():
        if key not in kinds:
            raise ValueError(f"unknown key '{key}'; other options of sbatch go under `flags`")
        if value not in ("", "~", "null"):
            try:
                settings[key] = _flags(value) if key == "flags" else _scalar(value, kinds[key])
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from None
    return settings


def _scalar(value: Any, kind: Any) -> str | int:
    if not isinstance(value, str):
        raise ValueError("expected one value; put it in quotes if it has brackets")
    return whole_number(value, least=0) if kind is int else value


def _flags(value: Any) -> tuple[str, ...]:
    lines = value if isinstance(value, list) else [value]
    return tuple(word for line in lines for word in shlex.split(str(_scalar(line, str))))
