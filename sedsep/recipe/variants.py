"""Which detectors and separators a run compares: one of each, or the rows of a table."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from sedsep.config import load_config, overridden_keys, validate
from sedsep.corpora.kinds import Family
from sedsep.corpora.prepared import Corpus
from sedsep.detection.config import DetectorConfig
from sedsep.errors import UserError
from sedsep.recipe.cache import TrainedModel
from sedsep.recipe.config import Row
from sedsep.recipe.run import Run
from sedsep.separation.config import SeparatorConfig
from sedsep.training import distributed
from sedsep.training.dynamic_mixing import DynamicMixingConfig

logger = logging.getLogger(__name__)

M = TypeVar("M", DetectorConfig, SeparatorConfig)


@dataclass(frozen=True)
class Variant:
    name: str
    """The table's row; empty without a table."""
    detector: DetectorConfig | None
    separator: SeparatorConfig | None
    integrations: tuple[str, ...]
    separation_tests: tuple[Family, ...]
    detector_file: str
    """Its name without `.yaml`, by which experiments are named."""
    separator_file: str
    needs_stems: bool
    """False if the separator trains on dynamic mixtures of the recipe's soundbank."""


def read_variants(run: Run, is_full: bool) -> list[Variant]:
    options, tasks = run.options, run.tasks
    if run.table:
        if options.detector_config or options.separator_config:
            raise UserError("--table names its own files. Change keys with --detector-args.")
        return [_variant(run, name, row) for name, row in run.table.rows.items()]
    preset = options.preset or ("paper" if is_full else "quick")
    row = {
        "detector": (options.detector_config or preset) if "detection" in tasks else None,
        "separator": (options.separator_config or preset) if "separation" in tasks else None,
        "integrations": tuple(dict.fromkeys(options.integrations.replace(",", " ").split())),
    }
    return [_variant(run, "", validate(Row, row, "options"))]


def families(variants: list[Variant]) -> set[Family]:
    """The families of separation sets that are trained or tested on."""
    trained = {each.separator.data for each in variants if each.separator and each.needs_stems}
    return trained | {family for variant in variants for family in variant.separation_tests}


def read_network_config(
    kind: type[M], source: Path | M, overrides: str, start: TrainedModel | None, processes: int = 0
) -> M:
    """The file with its overrides, fitted to the model to start from and to the `processes`."""
    config = load_config(kind, source, overrides)
    networks = (start.description.detector, start.description.separator) if start else ()
    theirs = next((each for each in networks if isinstance(each, kind)), None)
    if isinstance(theirs, SeparatorConfig) and isinstance(config, SeparatorConfig):
        # The two kinds of separator share neither their weights nor their ways of training.
        if theirs.knows_classes and not config.knows_classes:
            config = load_config(kind, theirs, overrides)
        elif config.knows_classes and not theirs.knows_classes:
            theirs = None
    if start and theirs:
        # Weights fit only the network that they come from.
        shape = {key: getattr(theirs, key) for key in kind.NETWORK_KEYS}
        for key in overridden_keys(overrides) & shape.keys():
            if shape[key] != getattr(config, key):
                logger.warning("%s decides `%s`, so its override is not used.", start.path, key)
        config = validate(kind, dict(config) | shape, str(start.path))
    if isinstance(config, DetectorConfig) and config.pretrained:
        pretrained, fresh = config.pretrained.if_available(), config.fresh
        if fresh and pretrained and not pretrained.allows_dynamic_mixing:
            fresh = None
        config = config.model_copy(update={"pretrained": pretrained, "fresh": fresh})
    return _with_shareable_batch(config, processes or distributed.started_processes())


def _variant(run: Run, name: str, row: Row) -> Variant:
    options, detector, separator = run.options, None, None
    fitted_to = run.start_from, (run.gpus or options.nproc) * options.num_nodes
    if row.detector:
        file = run.find_config("detector", row.detector)
        detector = read_network_config(DetectorConfig, file, options.detector_args, *fitted_to)
        detector = _with_scenes_of_recipe(run, detector)
    if row.separator:
        file = run.find_config("separator", row.separator)
        separator = read_network_config(SeparatorConfig, file, options.separator_args, *fitted_to)
        separator = _with_scenes_of_recipe(run, separator)
    corpus = Corpus.read(run.data)  # There is none yet when stage 0 checks the options.
    is_mixed = corpus and corpus.origin == "soundbank" and "detection" in run.tasks
    needs_stems = not (separator and separator.fresh and is_mixed)
    own_tests = (separator.data,) if separator and needs_stems else ()
    tests = (run.table and run.table.separation_tests) or own_tests
    integrations = row.integrations if detector and separator else ()
    files = [Path(each or "").name.removesuffix(".yaml") for each in (row.detector, row.separator)]
    return Variant(name, detector, separator, integrations, tests, files[0], files[1], needs_stems)


def _with_scenes_of_recipe(run: Run, config: M) -> M:
    """Keys that `fresh.scene` leaves out are taken from the training set's scene."""
    if not config.fresh:
        return config
    sets = filter(None, run.recipe.mixed_sets.values())
    replaced = [each for each in sets if each.kind == "strong" and "train" in each.uses]
    if [each.split for each in replaced] != ["train"]:
        return config.model_copy(update={"fresh": None})
    own = config.fresh.scene
    scene = dict(replaced[0].scene) | {key: getattr(own, key) for key in own.model_fields_set}
    fresh = validate(DynamicMixingConfig, dict(config.fresh) | {"scene": scene}, "fresh")
    return config.model_copy(update={"fresh": fresh})


def _with_shareable_batch(config: M, processes: int) -> M:
    """The least multiple of the batch that gives every process each kind of clip, in its ratio."""
    sizes = config.batch.model_dump(include={"strong", "weak", "unlabelled", "clips"})
    factor = processes // math.gcd(processes, *sizes.values())
    if factor == 1:
        return config
    logger.info("Batches are %d times as large, to suit %d processes", factor, processes)
    batch = config.batch.model_copy(update={key: factor * size for key, size in sizes.items()})
    return config.model_copy(update={"batch": batch})
