"""Writes a copy of a graph whose convolutions compute in 8 bits, with ranges that are measured on photos.

The output layers, and all that follows them, stay in FP32.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from airpose.backends.onnx_runtime import Graph

# A CPU without VNNI adds pairs of products in 16 bits, which weights of 8 bits would overflow.
_WEIGHT_LEVELS, _DEPTHWISE_LEVELS = 63, 127
_VALUES_PER_RUN = 2000  # kept of each tensor, to choose its range by
_PIXEL_ZERO = 114


def quantised(model: onnx.ModelProto, feeds: Sequence[dict[str, np.ndarray]]) -> onnx.ModelProto:
    """`feeds` are inputs of the graph, by name, and it keeps their shape. The first input is the image."""
    graph, draft = model.graph, _Draft(model)
    stem, *layers = _hidden_layers(graph, draft.constants)
    ranges = _ranges(model, {node.input[0] for node in layers}, feeds)
    _feed_pixels(draft, stem)
    for node in (stem, *layers):
        node.input[1] = draft.rounded_weight(node.input[1])
    for node in graph.node:
        if node.op_type != "Shape":
            node.input[:] = [f"{name}.rounded" if name in ranges else name for name in node.input]
        draft.nodes.append(node)
        for name in ranges.keys() & node.output:
            draft.rounded(name, *ranges[name])
    for port in graph.input:  # OpenVINO then loads it from its cache without reading it
        for axis, length in zip(port.type.tensor_type.shape.dim, feeds[0][port.name].shape, strict=True):
            axis.dim_value = length
    return draft.finished()


class _Draft:
    """The new graph's nodes and constants."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model, self.nodes = model, list[onnx.NodeProto]()
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}

    def add(self, kind: str, output: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [own if isinstance(own, str) else f"{output}.{index}" for index, own in enumerate(inputs)]
        self.constants |= {name: own for name, own in zip(names, inputs, strict=True) if not isinstance(own, str)}
        self.nodes.append(helper.make_node(kind, names, [output], output, **attributes))
        return output

    def rounded(self, name: str, scale: np.ndarray, zero: np.ndarray) -> str:
        steps = self.add("QuantizeLinear", f"{name}.steps", name, scale, zero)
        return self.add("DequantizeLinear", f"{name}.rounded", steps, scale, zero)

    def rounded_weight(self, name: str) -> str:
        """With a scale for each output channel."""
        weight = self.constants[name]
        axis, others = (0, (1, 2, 3)) if weight.ndim == 4 else (1, (0,))
        levels = _DEPTHWISE_LEVELS if weight.shape[1] == 1 else _WEIGHT_LEVELS
        scale = np.maximum(np.abs(weight).max(others, keepdims=True), 1e-8) / levels
        steps, zero = (weight / scale).round().astype(np.int8), np.zeros(scale.size, np.int8)
        return self.add("DequantizeLinear", f"{name}.rounded", steps, scale.ravel(), zero, axis=axis)

    def finished(self) -> onnx.ModelProto:
        """Without what no output needs."""
        graph, kept = self.model.graph, list[onnx.NodeProto]()
        needed = {output.name for output in graph.output}
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                kept.insert(0, node)
        tensors = [
            numpy_helper.from_array(np.asarray(self.constants[name]), name)
            for name in sorted(needed & self.constants.keys())
        ]
        finished = helper.make_graph(kept, graph.name, graph.input, graph.output, tensors)
        return helper.make_model(finished, opset_imports=self.model.opset_import, ir_version=self.model.ir_version)


def _hidden_layers(graph: onnx.GraphProto, constants: dict[str, np.ndarray]) -> list[onnx.NodeProto]:
    """The first convolution, and the layers of whole blocks of 8 channels, which no output layer has."""
    first, *others = (node for node in graph.node if node.op_type in ("Conv", "MatMul") and node.input[1] in constants)
    shapes = (constants[node.input[1]].shape for node in others)
    return [
        first,
        *(
            node
            for node, shape in zip(others, shapes, strict=True)
            if not shape[0] % 8 and shape[1] % 8 <= 1 and (len(shape) == 4 or not shape[1] % 8)
        ),
    ]


def _feed_pixels(draft: _Draft, stem: onnx.NodeProto) -> None:
    """The first layer takes the pixels as they are, and their normalisation moves into its weights."""
    graph, constants = draft.model.graph, draft.constants
    producers = {name: node for node in graph.node for name in node.output}
    scaling = producers[stem.input[0]]
    inverse_std, mean = (constants[node.input[1]] for node in (scaling, producers[scaling.input[0]]))
    weight = constants[stem.input[1]] = constants[stem.input[1]] * inverse_std
    constants[stem.input[2]] = constants[stem.input[2]] + (weight * (_PIXEL_ZERO - mean)).sum((1, 2, 3))
    # OpenVINO keeps the pixels' own layout only if they are rounded before they are transposed.
    pixels = draft.add("Cast", "pixels", graph.input[0].name, to=onnx.TensorProto.FLOAT)
    centred = draft.rounded(
        draft.add("Sub", "centred", pixels, np.float32(_PIXEL_ZERO)), np.float32(1), np.uint8(_PIXEL_ZERO)
    )
    stem.input[0] = draft.add("Transpose", "planes", centred, perm=[0, 3, 1, 2])


def _ranges(
    model: onnx.ModelProto, names: set[str], feeds: Iterable[dict[str, np.ndarray]]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The scale and the zero of each tensor."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    probed.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in sorted(names))
    run, rng = Graph(probed.SerializeToString()), np.random.default_rng(0)
    samples, peaks = defaultdict(list), defaultdict(list)
    for feed in feeds:
        for name, values in run(**feed).items():
            if name in names:
                samples[name].append(values.flat[rng.integers(values.size, size=_VALUES_PER_RUN)])
                peaks[name].append(np.abs(values).max())
    return {name: _best_range(np.concatenate(samples[name]), np.array(peaks[name])) for name in names}


def _best_range(values: np.ndarray, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Most runs are not clipped at all, since a small aircraft is an outlier among the values of its sky."""
    kind = np.int8 if values.min() < 0 else np.uint8
    return np.float32(max(np.quantile(peaks, 0.8), 1e-6) / np.iinfo(kind).max), kind(0)
