"""What `sedsep info` prints about a model file, or about the model of a configuration."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sedsep.config import load_config, read_yaml, validate
from sedsep.errors import UserError
from sedsep.inference.model import Model
from sedsep.inference.onnx_pipeline import OnnxPipeline

if TYPE_CHECKING:
    from sedsep.inference.pipeline import Pipeline

RECIPE = "recipe.yaml"


def describe(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in (".yaml", ".yml"):
        configured, origins = _configured(path)
        return _facts(configured) | {"taken_from": origins}
    model = Model(path, "cpu")
    pipeline, description = model.pipeline, model.pipeline.description
    if isinstance(pipeline, OnnxPipeline):
        facts, has_settings = _exported_facts(pipeline), pipeline.detects
    else:
        networks = model.networks("its description")
        facts, has_settings = _facts(networks), networks.detector is not None
    if has_settings:
        too_long: dict[str, Any] = {"curves": True, "one_at_a_time": {"order": {"penalties"}}}
        settings = pipeline.postprocessing.model_dump(exclude_defaults=True, exclude=too_long)
        for key, values in settings.items():
            is_by_class = isinstance(values, tuple) and key != "edge_delays"
            facts[key] = (
                dict(zip(description.classes, values, strict=True)) if is_by_class else values
            )
    if curves := pipeline.postprocessing.curves:
        cutoffs = pipeline.postprocessing.cutoffs or pipeline.postprocessing.thresholds
        facts["least_confidence"] = {
            name: round(curve.confidence(np.array([cutoff])).item(), 3)
            for name, curve, cutoff in zip(description.classes, curves, cutoffs, strict=True)
        }
    return facts | {"corpus": description.corpus}


def _facts(pipeline: "Pipeline") -> dict[str, Any]:
    description, detector, separator = pipeline.description, pipeline.detector, pipeline.separator
    networks = {
        name: sum(weights.numel() for weights in network.parameters())
        for name, network in pipeline.named_children()
    }
    facts = {
        "kind": ("fused" if separator else "detector") if pipeline.detects else "separator",
        "parameters": sum(networks.values()),
        **{f"{name}_parameters": count for name, count in networks.items() if len(networks) > 1},
        "classes": list(description.classes),
        "sample_rate": description.sample_rate,
        "clip_seconds": description.clip_seconds,
        "encoder": detector and detector.config.encoder.type,
        "head": detector and detector.config.head.type,
        "members": detector and detector.config.members,
        "pretrained": detector and detector.config.pretrained and detector.config.pretrained.model,
        "frame_seconds": pipeline.frame_seconds if pipeline.detects else None,
        "network": separator and separator.config.network.type,
        "sources": separator and separator.slots.count,
        "integration": description.integration,
        "late_fusion": description.late_fusion and description.late_fusion.model_dump(),
    }
    return {key: value for key, value in facts.items() if value is not None}


def _exported_facts(pipeline: OnnxPipeline) -> dict[str, Any]:
    keys = {"classes", "sample_rate", "clip_seconds", "precision"}
    facts = pipeline.description.model_dump(mode="json", include=keys)
    if not pipeline.detects:
        return {"kind": "separator"} | facts
    return {"kind": "detector"} | facts | {"frame_seconds": pipeline.frame_seconds}


def _configured(path: Path) -> tuple["Pipeline", dict[str, str]]:
    """The untrained model, and where each value that `path` does not hold was taken from."""
    # Imported here, since an exported model is described without PyTorch.
    from sedsep.corpora import desed
    from sedsep.detection.config import DetectorConfig
    from sedsep.inference.pipeline import Description, Pipeline
    from sedsep.separation.config import SeparatorConfig

    keys = read_yaml(path)
    values: dict[str, Any] = {"corpus": ""}
    if "encoder" in keys:
        values["detector"] = load_config(DetectorConfig, path)
    elif "network" in keys:
        values["separator"] = load_config(SeparatorConfig, path)
    else:
        raise UserError(f"{path}: has neither a detector's `encoder` nor a separator's `network`.")
    defaults = {
        "classes": desed.CLASSES,
        "sample_rate": desed.SAMPLE_RATE,
        "clip_seconds": desed.CLIP_SECONDS,
    }
    recipe = next((f / RECIPE for f in path.resolve().parents if (f / RECIPE).is_file()), None)
    settings = read_yaml(recipe) if recipe else {}
    given = {key: settings[key] for key in defaults if settings.get(key)}
    origins = {key: str(recipe) if key in given else "DESED" for key in defaults}
    return Pipeline(validate(Description, values | defaults | given, str(recipe))), origins
