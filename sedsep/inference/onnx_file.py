"""The files of `sedsep export`: what they hold besides their graph, and reading them safely."""

import importlib.util
import json
import os
import runpy
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, Self

from pydantic import PositiveInt, model_validator

from sedsep.config import validate
from sedsep.errors import UserError
from sedsep.files import check_format
from sedsep.inference.base_pipeline import BaseDescription
from sedsep.limits import MAX_CLIP_SAMPLES, MAX_ONNX_BYTES
from sedsep.scoring.postprocessing import PostProcessing

FORMAT_VERSION = 1
SUFFIX, METADATA_KEY, INPUT = ".onnx", "sedsep", "waveform"
NOT_INSTALLED = (
    "ONNX files need the extra `onnx`: run `tools/install.sh onnx`, or install sedsep[onnx]."
)


class Metadata(BaseDescription):
    """Stored as JSON, beside `format_version`. docs/deploy.md describes each key."""

    output: Literal["scores", "sources"]
    precision: Literal["float32", "int8"]
    frame_samples: PositiveInt | None = None
    hop_frames: PositiveInt | None = None
    postprocessing: PostProcessing | None = None
    class_sources: tuple[int, ...] | None = None
    """The source that holds each class, if the separator knows the classes."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if not 1 <= self.clip_samples <= MAX_CLIP_SAMPLES:
            raise ValueError(f"a clip must have 1 to {MAX_CLIP_SAMPLES:,} samples")
        if self.output == "sources":
            return self
        if not (self.frame_samples and self.hop_frames and self.postprocessing):
            raise ValueError("scores need frame_samples, hop_frames and postprocessing")
        if self.hop_frames * self.frame_samples > self.clip_samples:
            raise ValueError("hop_frames is longer than a clip")
        classes, decoder = len(self.classes), self.postprocessing.one_at_a_time
        sizes = {len(self.postprocessing.thresholds)}
        if decoder and decoder.order:
            sizes |= {len(decoder.order.penalties), *map(len, decoder.order.penalties)}
        if not classes or sizes != {classes} or self.postprocessing.reported:
            raise ValueError("postprocessing does not fit the classes")
        return self

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **self.model_dump(mode="json")})


def is_exported(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def import_extra(name: str) -> ModuleType:
    """Import one of the libraries of the extra `onnx`."""
    # Unless this is set before it is imported, ONNX Runtime reports its use to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        raise UserError(NOT_INSTALLED) from None


@cache
def _model_class() -> Any:
    """`onnx.ModelProto`. Importing the whole package would double the time that a clip takes."""
    if not (package := importlib.util.find_spec("onnx")) or not package.origin:
        raise UserError(NOT_INSTALLED)
    return runpy.run_path(str(Path(package.origin).with_name("onnx_ml_pb2.py")))["ModelProto"]


def read_exported(path: Path) -> tuple[bytes, Metadata]:
    """A graph that does nothing but compute from its input, and its metadata."""
    if not path.is_file():
        raise UserError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}.")
    if path.stat().st_size > MAX_ONNX_BYTES:
        raise UserError(f"{path}: is over {MAX_ONNX_BYTES // 2**30} GiB, the limit for ONNX.")
    model_class, errors = _model_class(), import_extra("google.protobuf.message")
    content = path.read_bytes()
    try:
        model = model_class.FromString(content)
        properties = {each.key: each.value for each in model.metadata_props}
        values = dict(json.loads(properties.get(METADATA_KEY, "{}")))
    except (errors.DecodeError, ValueError, TypeError, RecursionError):
        raise UserError(f"{path}: damaged, or not an ONNX file. Export it again.") from None
    check_format(path, values.pop("format_version", None), FORMAT_VERSION)
    if danger := next(dangers(model), None):
        raise UserError(f"{path}: refused, because {danger}. `sedsep export` writes no such file.")
    return content, validate(Metadata, values, str(path))


def dangers(model: Any) -> Iterator[str]:
    """Each way in which a `ModelProto` could read a file, run code of its own, or never end."""
    graph, tensors = model.graph, list(model.graph.initializer)
    sparse = list(graph.sparse_initializer)
    if model.functions or model.training_info:
        yield "it defines operators of its own"
    for node in graph.node:
        # Operators of other domains include those that load a compiled library.
        if node.domain:
            yield f"its operator {node.op_type!r} is not one of ONNX's standard ones"
        for attribute in node.attribute:
            if attribute.HasField("g") or attribute.graphs:
                yield "it has loops or branches"
            tensors += [attribute.t, *attribute.tensors]
            sparse += [attribute.sparse_tensor, *attribute.sparse_tensors]
    tensors += [part for each in sparse for part in (each.values, each.indices)]
    if any(tensor.data_location or tensor.external_data for tensor in tensors):
        yield "it takes weights from other files"
