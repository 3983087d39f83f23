"""Google's YAMNet file: fetching it once, and reading its weights and class names."""

import logging
import os
import zipfile
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from platformdirs import user_cache_path
from torch import Tensor

from sedsep.errors import UserError
from sedsep.features.yamnet import Yamnet

logger = logging.getLogger(__name__)

NAME = "yamnet"
FILENAME = "yamnet_audio_classifier_with_metadata.tflite"
URL = f"https://storage.googleapis.com/mediapipe-assets/{FILENAME}?generation=1661875980774466"
CHECKSUM = "sha256:10c95ea3eb9a7bb4cb8bddf6feb023250381008177ac162ce169694d05c317de"
RETRY_SECONDS = (1,)
"""The file is small, so a machine without a network should hear of it soon."""

# Positions in the file's list of operators. The checksum guarantees them.
WINDOW_OPERATOR, MEL_OPERATOR, FIRST_CONVOLUTION, CLASSIFIER_OPERATOR = 4, 10, 16, 44


def models_folder() -> Path:
    chosen = os.environ.get("SEDSEP_MODELS")
    return Path(chosen).expanduser() if chosen else user_cache_path("sedsep", appauthor=False)


def obtain() -> Path:
    """The checked file in the folder of models, downloaded if it is not there yet."""
    from sedsep.downloads.archives import DamagedArchive, verify

    path = models_folder() / FILENAME
    if not path.exists():
        try:
            _download(path)
        except (UserError, OSError) as error:
            raise UserError(
                f"YAMNet could not be downloaded: {str(error).rstrip('.')}. On any machine, get "
                f"{URL} and save it as {path}. SEDSEP_MODELS names another folder."
            ) from None
    try:
        verify(path, CHECKSUM)
    except DamagedArchive as error:
        raise UserError(f"{error} Remove it, and it is downloaded again.") from None
    return path


def _download(path: Path) -> None:
    from sedsep.downloads.archives import verify
    from sedsep.downloads.fetch import fetch  # requests is slow to import.

    if os.environ.get("SEDSEP_OFFLINE", "0") not in ("", "0"):
        raise UserError("SEDSEP_OFFLINE is set")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():  # Another process has fetched it meanwhile.
            return
        logger.info("Downloading YAMNet (4 MB, Apache-2.0) from Google into %s", path.parent)
        unchecked = path.with_suffix(".unchecked")
        try:
            fetch(URL, unchecked, RETRY_SECONDS)
            verify(unchecked, CHECKSUM)
            unchecked.replace(path)
        finally:
            unchecked.unlink(missing_ok=True)


def read_classes(path: Path) -> tuple[str, ...]:
    """AudioSet's class names. The file is a zip archive too, which holds them."""
    with zipfile.ZipFile(path) as archive:
        return tuple(archive.read("yamnet_label_list.txt").decode().splitlines())


def read_network(path: Path) -> Yamnet:
    file, network = _TfliteFile(path), Yamnet()
    network.window.copy_(file.values(file.tensors(WINDOW_OPERATOR)[1]))
    network.mel_filters.copy_(file.values(file.tensors(MEL_OPERATOR)[1]).T)
    for operator, layer in enumerate(network.layers, FIRST_CONVOLUTION):
        inputs, weight, bias, outputs = file.tensors(operator)
        # TensorFlow Lite puts the channels last, and `Yamnet` wants its kernels mirrored.
        order = (3, 0, 1, 2) if layer.groups > 1 else (0, 3, 1, 2)
        weights = {
            "weight": file.values(weight).permute(order).flip(2, 3),
            "weight_scale": file.scales(weight),
            "bias": file.values(bias) * file.scales(bias),
            "input_scale": file.scales(inputs)[0],
            "output_scale": file.scales(outputs)[0],
        }
        layer.load_state_dict(weights)
    _, weight, bias, _ = file.tensors(CLASSIFIER_OPERATOR)
    network.class_weight.copy_(file.values(weight))
    network.class_scale.copy_(file.scales(weight)[0])
    network.class_bias.copy_(file.values(bias) * file.scales(bias))
    return network


class _TfliteFile:
    """The constants of a TensorFlow Lite model. Tensors are known by their indices."""

    def __init__(self, path: Path) -> None:
        import tflite

        self._model = tflite.Model.GetRootAsModel(path.read_bytes(), 0)
        self._graph, kinds = self._model.Subgraphs(0), tflite.TensorType
        self._types = {kinds.FLOAT32: np.float32, kinds.INT32: np.int32, kinds.INT8: np.int8}

    def tensors(self, operator: int) -> list[int]:
        """The operator's inputs, then its output."""
        chosen = self._graph.Operators(operator)
        return [*chosen.InputsAsNumpy(), chosen.Outputs(0)]

    def values(self, index: int) -> Tensor:
        tensor = self._graph.Tensors(index)
        stored = self._model.Buffers(tensor.Buffer()).DataAsNumpy()
        return torch.tensor(stored.view(self._types[tensor.Type()]).reshape(tensor.ShapeAsNumpy()))

    def scales(self, index: int) -> Tensor:
        """What one step of the tensor's integers is worth: for each channel, or for all."""
        return torch.tensor(self._graph.Tensors(index).Quantization().ScaleAsNumpy())
