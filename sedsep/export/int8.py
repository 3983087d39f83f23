"""Quantising an exported graph to 8 bits. Front ends and recurrent layers stay in float32."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from sedsep.errors import UserError
from sedsep.inference.onnx_file import INPUT, import_extra

BETWEEN_CONVOLUTIONS = {"Add", "AveragePool", "Clip", "Concat", "Mul", "Relu", "Sigmoid"}
FEWEST_CHANNELS = 32
"""A narrower convolution is no quicker in 8 bits, and nor is one of a single input channel."""


def quantised(model: Any, clips: Sequence[np.ndarray]) -> Any:
    """A detector with its CNN in 8 bits, for the ranges that it reaches on `clips`.

    `model` is a `ModelProto`, and is changed.
    """
    onnx, tools = import_extra("onnx"), import_extra("onnxruntime.quantization")
    feeds, nodes = iter([{INPUT: clip} for clip in clips]), _cnn_nodes(model.graph)
    _pool_by_convolution(model.graph, nodes)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder) / "float32.onnx", Path(folder) / "int8.onnx"
        onnx.save(model, source)
        tools.quantize_static(
            source,
            target,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            op_types_to_quantize=["Conv", *BETWEEN_CONVOLUTIONS],
            nodes_to_quantize=[node.name for node in nodes],
            activation_type=tools.QuantType.QUInt8,
            per_channel=True,
            # Weights get 7 bits: without VNNI instructions, an x86 CPU's sums of 8 can overflow.
            reduce_range=True,
        )
        return onnx.load(target)


def _cnn_nodes(graph: Any) -> list[Any]:
    """The wide 2-D convolutions, and the simple operators that take only from such nodes."""
    shapes = {each.name: list(each.dims) for each in graph.initializer}
    nodes = []
    outputs: set[str] = set()
    for node in graph.node:
        computed = {name for name in node.input if name and name not in shapes}
        is_chosen = bool(computed) and computed <= outputs
        if node.op_type == "Conv":
            shape = shapes.get(node.input[1], [])
            is_wide = len(shape) == 4 and shape[0] >= FEWEST_CHANNELS and shape[1] > 1
            is_chosen = is_wide or (is_chosen and len(shape) == 4)
        if is_chosen and node.op_type in {"Conv", *BETWEEN_CONVOLUTIONS}:
            nodes.append(node)
            outputs.update(node.output)
    if not nodes:
        raise UserError(
            f"--int8 is for convolutions of {FEWEST_CHANNELS} channels or more, and this detector "
            "has none. Leave it out."
        )
    return nodes


def _pool_by_convolution(graph: Any, nodes: list[Any]) -> None:
    """In 8 bits, ONNX Runtime's depthwise convolution is several times quicker than its pooling."""
    onnx = import_extra("onnx")
    shapes = {each.name: each.type.tensor_type.shape.dim for each in graph.value_info}
    for node in (node for node in nodes if node.op_type == "AveragePool"):
        settings = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        if (
            any(settings.get("pads", ()))
            or settings.get("ceil_mode")
            or node.input[0] not in shapes
        ):
            continue
        channels, size = shapes[node.input[0]][1].dim_value, settings["kernel_shape"]
        weights = np.full((channels, 1, *size), 1 / np.prod(size), np.float32)
        graph.initializer.append(onnx.numpy_helper.from_array(weights, f"{node.name}.weight"))
        inputs = [node.input[0], graph.initializer[-1].name]
        geometry = {"kernel_shape": size, "strides": settings["strides"], "group": channels}
        node.CopyFrom(onnx.helper.make_node("Conv", inputs, node.output, node.name, **geometry))
