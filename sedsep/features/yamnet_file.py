"""Reading the weights and class names in Google's YAMNet file."""

import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sedsep.features.yamnet import Yamnet

# Positions in the file's list of operators. Its checksum guarantees them.
WINDOW_OPERATOR, MEL_OPERATOR, FIRST_CONVOLUTION, CLASSIFIER_OPERATOR = 4, 10, 16, 44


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
