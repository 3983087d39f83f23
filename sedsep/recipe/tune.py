"""Stage 8: store a detector's scores on the tuning set, and tune what comes after the network."""

import logging
from pathlib import Path
from typing import Annotated

import numpy as np
import torch

from sedsep.config import read_yaml, validate
from sedsep.corpora.clip_set import ClipSet, open_sets
from sedsep.corpora.whole import is_cut
from sedsep.detection.clips import Clips
from sedsep.errors import UserError
from sedsep.files import read_json, write_json
from sedsep.fusion.tuning import TunedParameters, search, with_operating_point
from sedsep.fusion.tuning_record import record_models
from sedsep.inference.pipeline import Pipeline
from sedsep.inference.recording_scores import write_recording_scores
from sedsep.inference.storing import store_outputs
from sedsep.recipe.cache import TrainedModel
from sedsep.recipe.commands import DumpFolder, Job, Jobs, Output, Set, command
from sedsep.recipe.dump import Dump
from sedsep.scoring.config import ScoringConfig
from sedsep.training.devices import pick_device, to_device

logger = logging.getLogger(__name__)

PARAMETERS = "choices.json"

DetectorModel = Annotated[Path, "a model file that holds a detector"]
SeparatorModel = Annotated[Path | None, "a separator's model file, for late fusion"]
Scoring = Annotated[
    Path | ScoringConfig | None,
    "a YAML file with `scoring` keys, such as conf/recipe.yaml (default: the model's collar)",
]


@command
def tune(
    model: DetectorModel,
    valid: Annotated[Path, "the tuning set, with strong labels"],
    output: Output,
    separator: SeparatorModel = None,
    scoring: Scoring = None,
    dump: DumpFolder = None,
) -> None:
    """Choose thresholds, filters and fusion weights, and leave them in `choices.json`.

    It reads no other set, so no test label can reach what it chooses.
    """
    clips, detector, frozen = open_system(valid, model, separator)
    if clips.kind != "strong":
        raise UserError(f"{valid} has no strong labels, which tuning needs.")
    clips.check_classes(detector.description.classes, model)
    config = read_scoring(scoring, detector)
    scored = Dump(dump or output / "dump").scored(clips, detector, frozen)
    parameters = search(scored, config.criteria, detector.description.detector)
    parameters = with_operating_point(parameters, scored, config.criteria, config.goal)
    write_json(output / PARAMETERS, parameters.model_dump(mode="json"))
    record_models(output, model, separator)
    logger.info("Wrote %s", output / PARAMETERS)


def read_scoring(source: Path | ScoringConfig | None, model: TrainedModel) -> ScoringConfig:
    """A file may be a recipe's, or hold only the keys that go under its `scoring`."""
    if isinstance(source, Path):
        values = read_yaml(source)
        is_recipe = "scoring" in values or "tasks" in values
        return validate(
            ScoringConfig, values.get("scoring", {}) if is_recipe else values, str(source)
        )
    detector = model.description.detector
    return source or (detector.scoring if detector else ScoringConfig())


def read_tuning(folder: Path) -> TunedParameters:
    return validate(TunedParameters, read_json(folder / PARAMETERS), str(folder / PARAMETERS))


@command
def decode(
    model: DetectorModel,
    set: Set,
    output: Output,
    separator: SeparatorModel = None,
    dump: DumpFolder = None,
    job: Job = 1,
    jobs: Jobs = 1,
) -> None:
    """Store each clip's probabilities, `[signal, frame, class]`, before fusion and filtering."""
    clips, detector, frozen = open_system(set, model, separator)
    device, config = pick_device(), detector.description.detector
    assert config is not None
    pipeline = Pipeline.load(model, device)
    pools_activity = frozen and pipeline.description.pools_activity_of(frozen.description.separator)
    if separator and (pools_activity or is_cut(clips.data)):
        pipeline.separator = Pipeline.load(separator, device).separator
    if is_cut(clips.data):
        recordings = clips.data.recordings
        write_recording_scores(output, pipeline, recordings, clips.corpus.channel, job, jobs)
        return
    if pools_activity:
        read = clips.reader()
    else:
        inputs = Dump(dump or output / "dump").detector_inputs(clips, config, frozen).open()
        stored = Clips([inputs], device)

    @torch.inference_mode()
    def scores(rows: np.ndarray) -> np.ndarray:
        if pools_activity:
            return pipeline.unfused_scores(to_device(read(rows), device)).cpu().numpy()
        return pipeline.signal_scores(stored.features(rows), *stored.embeddings(rows))

    store_outputs(output, clips.data.durations, scores, pipeline, job, jobs)


def open_system(
    folder: Path, model: Path, separator: Path | None
) -> tuple[ClipSet, TrainedModel, TrainedModel | None]:
    """A set as the model hears it, the detector, and its separator: by default the model's own."""
    detector = TrainedModel.open(model, "detector")
    description = detector.description
    (clips,) = open_sets([folder], description.sample_rate, description.clip_seconds)
    own = detector if description.separator else None
    return clips, detector, detector.open_separator(separator) if separator else own
