"""Tracing a model's networks into an ONNX graph, and checking it against them."""

import copy
import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn

from sedsep.errors import UserError
from sedsep.export.clips import generated_clips, recorded_clips
from sedsep.export.int8 import quantised
from sedsep.export.layers import Resampler, replace_layers
from sedsep.export.operators import Substitutes
from sedsep.files import atomic
from sedsep.inference.base_pipeline import BaseDescription
from sedsep.inference.model import Model
from sedsep.inference.onnx_file import INPUT, METADATA_KEY, Metadata, dangers, import_extra
from sedsep.inference.onnx_pipeline import open_session
from sedsep.inference.pipeline import Pipeline
from sedsep.training.devices import has_bfloat16

logger = logging.getLogger(__name__)

OPSET = 20
TOLERANCE = 0.01
"""The largest difference from PyTorch, in a score or as a share of the sources' peak."""


def export_model(
    model: Model,
    path: Path,
    sources: bool = False,
    int8: bool = False,
    calibration: Sequence[Path] = (),
) -> Metadata:
    """Write a graph from one clip to its frame scores or, for a separator, to its sources.

    `sources` chooses those of a fused model. `int8` is calibrated on the files `calibration`, or
    else on generated sounds.
    """
    for library in "onnxruntime", "onnxscript":
        import_extra(library)
    pipeline = model.networks("another export")
    if separates := sources or not pipeline.detects:
        model.require("separator")
        if int8:
            raise UserError(
                "--int8 is for scores. It spoils sources and saves no time: leave it out."
            )
    metadata, samples = _metadata(pipeline, separates, int8), pipeline.description.clip_samples
    recorded = recorded_clips(calibration, pipeline.description) if calibration else None
    (example,) = generated_clips(samples, 1)
    with _in_float32(), torch.no_grad(), torch.random.fork_rng(devices=[]), _quietly():
        expected = _OneClip(pipeline, separates)(torch.from_numpy(example)).numpy()
        try:
            graph = _traced(pipeline, separates, example, metadata.output)
            _check(_outputs(graph, [example])[0], expected, separates)
        except Exception as error:  # PyTorch, ONNX and its runtime each have many kinds.
            raise UserError(
                f"{model.path}: cannot be exported: {_cause(error)} docs/deploy.md says which "
                "models can. `sedsep detect` and `sedsep separate` take this file as it is."
            ) from error
        if int8:
            clips = recorded or generated_clips(samples)
            before = _outputs(graph, clips)
            graph = quantised(graph, clips)
            errors = np.abs(_outputs(graph, clips) - before)
    if int8:
        kind = "recorded" if recorded else "generated"
        change = f"{errors.mean():.4f} on average, and by {errors.max():.2f} at most"
        logger.info("On %d %s clips, int8 moves scores by %s.", len(clips), kind, change)
    graph.metadata_props.add(key=METADATA_KEY, value=metadata.to_json())
    with atomic(path) as partial:
        partial.write_bytes(graph.SerializeToString())
    return metadata


class _OneClip(nn.Module):
    """`[sample]` to `[frame, class]` or `[source, sample]`."""

    def __init__(self, pipeline: Pipeline, separates: bool) -> None:
        super().__init__()
        self.network = pipeline.separator if separates and pipeline.separator else pipeline

    def forward(self, waveform: Tensor) -> Tensor:
        return self.network(waveform[None])[0]


class _Traceable(_OneClip):
    def __init__(self, pipeline: Pipeline, separates: bool) -> None:
        pipeline, rate = copy.deepcopy(pipeline), pipeline.description.sample_rate
        replace_layers(pipeline)
        if pipeline.pretrained and pipeline.pretrained.sample_rate != rate and not separates:
            pipeline.pretrained.resampler = Resampler(rate, pipeline.pretrained.sample_rate)
        super().__init__(pipeline.to(memory_format=torch.contiguous_format), separates)

    def forward(self, waveform: Tensor) -> Tensor:
        with Substitutes():
            return super().forward(waveform)


def _traced(pipeline: Pipeline, separates: bool, example: np.ndarray, output: str) -> Any:
    """A `ModelProto`."""
    program = torch.export.export(_Traceable(pipeline, separates).eval(), (torch.tensor(example),))
    converted = torch.onnx.export(
        program, input_names=[INPUT], output_names=[output], opset_version=OPSET, verbose=False
    )
    assert converted is not None
    model = converted.model_proto
    graph = model.graph
    # These notes hold stack traces, with the paths of this machine.
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    if danger := next(dangers(model), None):
        raise ValueError(danger)
    return model


def _metadata(pipeline: Pipeline, separates: bool, int8: bool) -> Metadata:
    values = pipeline.description.model_dump(include=set(BaseDescription.model_fields))
    values["precision"] = "int8" if int8 else "float32"
    if separates:
        slots = pipeline.separator.slots.of_classes if pipeline.separator else None
        return Metadata(**values, output="sources", class_sources=tuple(slots) if slots else None)
    return Metadata(
        **values,
        output="scores",
        frame_samples=pipeline.frame_samples,
        hop_frames=pipeline.hop_frames,
        postprocessing=pipeline.postprocessing,
    )


def _outputs(graph: Any, clips: Sequence[np.ndarray]) -> np.ndarray:
    session = open_session(graph.SerializeToString(), torch.get_num_threads())
    return np.stack([session.run(None, {INPUT: clip})[0] for clip in clips])


def _check(found: np.ndarray, expected: np.ndarray, separates: bool) -> None:
    difference = np.abs(found - expected).max() / (np.abs(expected).max() if separates else 1)
    if not difference <= TOLERANCE:
        raise ValueError(f"in ONNX its output differs from PyTorch's by {difference:.2g}")


def _cause(error: BaseException) -> str:
    """The first line of the error that began it all."""
    while error.__cause__:
        error = error.__cause__
    line = next(iter(str(error).strip().splitlines()), type(error).__name__)
    return line[:300].rstrip(".") + "."


@contextmanager
def _in_float32() -> Iterator[None]:
    """The graph must not depend on the precision that this machine's processor is quickest in."""
    has_bfloat16.cache_clear()
    try:
        with patch.dict(os.environ, SEDSEP_PRECISION="float32"):
            yield
    finally:
        has_bfloat16.cache_clear()


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser log advice for their own developers."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
