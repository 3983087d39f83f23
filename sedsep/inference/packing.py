"""Joining trained networks and their tuning in one model file."""

import logging
from pathlib import Path

from sedsep.fusion.tuning import TunedParameters
from sedsep.inference.pipeline import Pipeline

logger = logging.getLogger(__name__)


def assemble(detector: Path, separator: Path | None, parameters: TunedParameters) -> Pipeline:
    trained = Pipeline.load(detector)
    weights = trained.state_dict()
    changes = {"late_fusion": parameters.late_fusion, "postprocessing": parameters.postprocessing}
    description = trained.description.model_copy(update=changes)
    if separator and not trained.separator:
        frozen = Pipeline.load(separator)
        weights |= {k: v for k, v in frozen.state_dict().items() if k.startswith("separator.")}
        description = description.model_copy(
            update={"separator": frozen.description.separator, "integration": "late"}
        )
    pipeline = Pipeline(description)
    pipeline.load_state_dict(weights)
    return pipeline


def save_model(model: Pipeline, path: Path) -> None:
    model.save(path)
    classes = f", {len(model.description.classes)} classes" if model.detector else ""
    logger.info("Wrote %s (%.1f MB%s)", path, path.stat().st_size / 1e6, classes)
