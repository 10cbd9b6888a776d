"""Rewrites an FP32 graph for FP16. TensorRT 11 has no flag for that: it builds each tensor in the type it is given.

A node becomes FP16 if it is plain layer arithmetic, on features, with a convolution still to come. That leaves softmax,
norms, the last layer of each head, and all that computes pixel coordinates in FP32.
"""

from pathlib import Path

import onnx
from onnx import TensorProto, helper, numpy_helper

from airpose.backends.stored_halves import load_graph

_LAYERS = {"Conv", "Gemm", "MatMul"}
_BETWEEN_LAYERS = {
    *("Add", "Mul", "Relu", "HardSwish", "HardSigmoid", "Sigmoid", "MaxPool", "ReduceMean", "Resize"),
    *("Reshape", "Transpose", "Split", "Concat", "Unsqueeze"),
}


def to_half(path: Path) -> onnx.ModelProto:
    """The graph's inputs and outputs keep their types."""
    model = onnx.shape_inference.infer_shapes(load_graph(path))
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    floats = {name for name, tensor in weights.items() if tensor.data_type == TensorProto.FLOAT}
    described = [*graph.input, *graph.value_info, *graph.output]
    floats |= {value.name for value in described if value.type.tensor_type.elem_type == TensorProto.FLOAT}
    before_convolution = _feeding_convolutions(graph, floats)
    halves: set[str] = set()
    copies: set[str] = set()
    nodes = []

    def converted(name: str, to_fp16: bool) -> str:
        copy = f"{name}.{'fp16' if to_fp16 else 'fp32'}"
        if copy not in copies and name in weights:
            graph.initializer.append(numpy_helper.from_array(numpy_helper.to_array(weights[name]).astype("f2"), copy))
        elif copy not in copies:
            target = TensorProto.FLOAT16 if to_fp16 else TensorProto.FLOAT
            nodes.append(helper.make_node("Cast", [name], [copy], copy, to=target))
        copies.add(copy)
        return copy

    pixels = {value.name for value in graph.input if value.type.tensor_type.elem_type == TensorProto.UINT8}
    for node in graph.node:
        # TensorRT can do nothing with bytes but cast them.
        node.input[:] = [converted(name, to_fp16=False) if name in pixels else name for name in node.input]
        # Resize takes its scales in FP32, whatever it resizes.
        data = [
            index for index, name in enumerate(node.input[: 1 if node.op_type == "Resize" else None]) if name in floats
        ]
        on_features = [node.input[index] in halves for index in data if node.input[index] not in weights]
        if node.op_type in _LAYERS:
            suits = any(on_features) or len(on_features) == 1  # else it is a product of probabilities and places
        else:
            suits = node.op_type in _BETWEEN_LAYERS and bool(on_features) and all(on_features)
        half = suits and not before_convolution.isdisjoint(node.output)
        for index in data:
            if half != (node.input[index] in halves):
                node.input[index] = converted(node.input[index], half)
        halves.update(node.output if half else ())
        nodes.append(node)

    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    return model


def _feeding_convolutions(graph: onnx.GraphProto, floats: set[str]) -> set[str]:
    """The tensors whose values, and not just whose shapes, reach a convolution."""
    feeding: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type == "Conv" or not feeding.isdisjoint(node.output):
            feeding.update(floats.intersection(node.input))
    return feeding
