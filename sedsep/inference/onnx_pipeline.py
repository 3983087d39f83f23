"""An exported detector, run by ONNX Runtime without PyTorch."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from sedsep.errors import UserError
from sedsep.inference.base_pipeline import BasePipeline
from sedsep.inference.onnx_file import INPUT, Metadata, import_extra, read_exported
from sedsep.inference.windows import CPU_WORKERS
from sedsep.jobs.resources import usable_cores
from sedsep.scoring.postprocessing import PostProcessing

T = TypeVar("T")


class OnnxPipeline(BasePipeline):
    """Clips are NumPy arrays."""

    description: Metadata

    def __init__(self, path: Path) -> None:
        self._path = path
        graph, self.description = read_exported(path)
        self.class_indices = list(range(len(self.description.classes)))
        self.detects = self.description.output == "scores"
        self.frame_samples = self.description.frame_samples or 1
        self.hop_frames = self.description.hop_frames or 1
        self.postprocessing = self.description.postprocessing or PostProcessing.untuned(
            len(self.class_indices)
        )
        try:
            # Each worker computes too, so the session's own threads make up the rest.
            self._session = open_session(graph, max(1, self.threads - CPU_WORKERS + 1))
        except _runtime_errors() as error:
            raise self._damaged(error) from None

    @property
    def is_on_cpu(self) -> bool:
        return True

    @property
    def threads(self) -> int:
        asked = os.environ.get("OMP_NUM_THREADS", "")
        return int(asked) if asked.isdecimal() and int(asked) else usable_cores()

    def use_threads(self, count: int) -> None:
        """The workers share the session's threads, so there is nothing to set."""

    def run(self, network: Callable[[np.ndarray], Iterable[T]], clips: np.ndarray) -> list[T]:
        return list(network(clips))

    def frame_scores(self, clips: np.ndarray) -> np.ndarray:
        try:
            outputs = [self._session.run(["scores"], {INPUT: clip})[0] for clip in clips]
        except _runtime_errors() as error:
            raise self._damaged(error) from None
        frames = self.description.clip_samples // self.frame_samples
        shapes = [(count, len(self.description.classes)) for count in range(frames - 1, frames + 2)]
        if any(np.shape(each) not in shapes or each.dtype != np.float32 for each in outputs):
            raise self._damaged("its output does not fit its metadata")
        return np.stack(outputs).take(self.scored_indices, axis=-1)

    def _damaged(self, cause: object) -> UserError:
        return UserError(
            f"{self._path}: ONNX Runtime cannot run it. Export it again, or upgrade onnxruntime. "
            f"({' '.join(str(cause).split())[:300]})"
        )


def open_session(graph: bytes, threads: int) -> Any:
    """An `InferenceSession` on the CPU, which takes no settings from the graph's metadata."""
    runtime = import_extra("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return runtime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], read_config_from_model=False, enable_fallback=0
    )


def _runtime_errors() -> tuple[type[Exception], ...]:
    """ONNX Runtime's errors have no base class of their own."""
    module = import_extra("onnxruntime.capi.onnxruntime_pybind11_state")
    classes = (each for each in vars(module).values() if isinstance(each, type))
    return ValueError, RuntimeError, *(each for each in classes if issubclass(each, Exception))
