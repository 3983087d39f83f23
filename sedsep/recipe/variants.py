"""Which detectors and separators a run compares: one of each, or the rows of a table."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from sedsep.config import load_config, validate
from sedsep.corpora.datadir import Family
from sedsep.detection.config import DetectorConfig
from sedsep.errors import UserError
from sedsep.fusion import Integration
from sedsep.inference.pipeline import Pipeline
from sedsep.recipe.config import Row
from sedsep.recipe.run import Run
from sedsep.separation.config import SeparatorConfig
from sedsep.training.fresh import FreshConfig

logger = logging.getLogger(__name__)

M = TypeVar("M", DetectorConfig, SeparatorConfig)

ARCHITECTURE = {
    "detector": ("features", "scaling", "encoder", "pretrained", "head", "members"),
    "separator": ("task", "stft", "compression", "network"),
}


@dataclass(frozen=True)
class Variant:
    name: str
    """The table's row; empty without a table."""
    detector: DetectorConfig | None
    separator: SeparatorConfig | None
    integrations: tuple[Integration, ...]
    separation_tests: tuple[Family, ...]
    files: dict[str, str]
    """The stem of the detector's and of the separator's file."""


def read_variants(run: Run, is_full: bool) -> list[Variant]:
    options, tasks = run.options, run.recipe.tasks
    if run.table:
        if options.detector_config or options.separator_config:
            raise UserError("--table names its own files. Change keys with --detector-args.")
        return [_variant(run, name, row) for name, row in run.table.rows.items()]
    preset = options.preset or ("paper" if is_full else "quick")
    row = Row(
        detector=(options.detector_config or preset) if "detection" in tasks else None,
        separator=(options.separator_config or preset) if "separation" in tasks else None,
        integrations=options.integrations,
    )
    return [_variant(run, "", row)]


def _variant(run: Run, name: str, row: Row) -> Variant:
    files: dict[str, str] = {}

    def read(kind: type[M], part: str) -> M | None:
        if (written := getattr(row, part)) is None:
            return None
        path = run.find_config(part, written)
        files[part] = path.stem
        config = load_config(kind, path, getattr(run.options, f"{part}_args"))
        config = _with_architecture_of_start(run, config, part)
        return _with_shareable_batch(config, run.processes * run.options.num_nodes, path)

    detector, separator = read(DetectorConfig, "detector"), read(SeparatorConfig, "separator")
    detector = detector and _with_scenes_of_recipe(run, detector)
    tests = (run.table and run.table.separation_tests) or ((separator.data,) if separator else ())
    integrations = row.integrations if detector and separator else ()
    return Variant(name, detector, separator, integrations, tests, files)


def _with_architecture_of_start(run: Run, config: M, part: str) -> M:
    """Weights fit only the network that they come from, so `--start-from` decides its shape."""
    if not (path := run.options.start_from):
        return config
    if (theirs := getattr(Pipeline.load(path).description, part)) is None:
        return config
    shape = {key: getattr(theirs, key) for key in ARCHITECTURE[part]}
    overridden = {
        word.partition("=")[0].partition(".")[0]
        for word in getattr(run.options, f"{part}_args").split()
    }
    if overruled := [
        key for key in shape if key in overridden and shape[key] != getattr(config, key)
    ]:
        logger.warning("%s decides %s, so --%s-args cannot.", path, " and ".join(overruled), part)
    return validate(type(config), dict(config) | shape, str(path))


def _with_scenes_of_recipe(run: Run, config: DetectorConfig) -> DetectorConfig:
    """Fresh clips are drawn as those of the set whose place they take."""
    if not config.fresh:
        return config
    sets = filter(None, run.recipe.mixed_sets.values())
    replaced = [each for each in sets if each.kind == "strong" and "train" in each.uses]
    # Embeddings are stored for each clip, and no one kind of scene can stand for several sets.
    if config.pretrained or [each.split for each in replaced] != ["train"]:
        return config.model_copy(update={"fresh": None})
    own = config.fresh.scene
    scene = dict(replaced[0].scene) | {key: getattr(own, key) for key in own.model_fields_set}
    fresh = validate(FreshConfig, dict(config.fresh) | {"scene": scene}, "fresh")
    return config.model_copy(update={"fresh": fresh})


def _with_shareable_batch(config: M, processes: int, path: Path) -> M:
    """The least multiple of the batch that gives every process each kind of clip, in its ratio."""
    sizes = config.batch.model_dump(include={"strong", "weak", "unlabelled", "clips"})
    factor = processes // math.gcd(processes, *sizes.values())
    if factor == 1:
        return config
    logger.info("%s: batches are %d times as large, to suit %d processes", path, factor, processes)
    batch = config.batch.model_copy(update={key: factor * size for key, size in sizes.items()})
    return config.model_copy(update={"batch": batch})


def families(variants: list[Variant]) -> set[Family]:
    """The families of separation sets that are trained or tested on."""
    trained = {variant.separator.data for variant in variants if variant.separator}
    return trained | {family for variant in variants for family in variant.separation_tests}
