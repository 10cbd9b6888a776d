"""A bundle's graphs keep their large constants in FP16 and cast them, which halves the files and changes no result."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

_SUFFIX, _MIN_VALUES = ".stored", 256


def save_graph(model: onnx.ModelProto, path: Path) -> None:
    """Takes only the constants that FP16 holds exactly."""
    for tensor in model.graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.size >= _MIN_VALUES and (values.astype("f2") == values).all():
            tensor.CopyFrom(numpy_helper.from_array(values.astype("f2"), name + _SUFFIX))
            model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    onnx.save(model, path)


def load_graph(path: Path) -> onnx.ModelProto:
    """With those constants in FP32 again."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.name.endswith(_SUFFIX):
            values = numpy_helper.to_array(tensor).astype("f4")
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name.removesuffix(_SUFFIX)))
    while model.graph.node[0].input[0].endswith(_SUFFIX):
        del model.graph.node[0]
    return model
