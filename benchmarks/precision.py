"""What FP16 and INT8 cost in accuracy, measured on the CPU.

Usage: python benchmarks/precision.py LABELS    (scores the photos of the `val` split that have keypoints)
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
import onnxruntime
import torch
import typer
from onnx import TensorProto, helper, numpy_helper

from airpose import Estimator, bundle
from airpose.backends import BACKENDS
from airpose.backends.interface import Outputs
from airpose.backends.tensorrt.half_precision import to_half
from airpose.errors import ModelError
from airpose_models.backend import load_halved
from airpose_models.data.label_files import read_labels
from airpose_models.evaluation.predictions import predict_labelled
from airpose_models.evaluation.scoring import measure, summarise
from airpose_models.weights import Role

_FIGURES = ("found", "iou", "apck", "attitude_mean_deg")


class _Simulated(ABC):
    name, precision, max_batch, lanes = "simulated", "fp16", 1, 1

    @property
    def shared(self) -> Self:
        return self

    @abstractmethod
    def run(self, file: str, inputs: dict[str, np.ndarray]) -> Outputs: ...

    def detect(self, images: np.ndarray) -> Outputs:
        return self.run(bundle.DETECTOR, {"images": images})

    def estimate(self, crops: np.ndarray, log_stretch: np.ndarray) -> Outputs:
        return self.run(bundle.POSE, {"crops": crops, "log_stretch": log_stretch})


class _Graphs(_Simulated):
    def __init__(self, graphs: dict[str, onnx.ModelProto], optimise: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        if not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._sessions = {
            file: onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
            for file, graph in graphs.items()
        }

    def run(self, file: str, inputs: dict[str, np.ndarray]) -> Outputs:
        names = [output.name for output in self._sessions[file].get_outputs()]
        return dict(zip(names, self._sessions[file].run(names, inputs), strict=True))


class RoundedGraphs(_Graphs):
    """The graphs that TensorRT builds, with each FP16 tensor rounded. Left alone, a CPU would skip the rounding."""

    def __init__(self, model: bundle.Bundle) -> None:
        super().__init__(
            {file: _rounding(to_half(model.folder / file)) for file in (bundle.DETECTOR, bundle.POSE)}, False
        )


def _rounding(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = onnx.shape_inference.infer_shapes(model).graph
    halves = {value.name for value in graph.value_info if value.type.tensor_type.elem_type == TensorProto.FLOAT16}
    nodes = []
    for node in graph.node:
        nodes.append(node)
        for index, name in [pair for pair in enumerate(node.output) if pair[1] in halves]:
            if node.op_type == "Cast":
                node.attribute[0].i = TensorProto.FLOAT
            node.output[index] = f"{name}.exact"
            nodes.append(helper.make_node("Cast", [f"{name}.exact"], [f"{name}.rounded"], to=TensorProto.FLOAT16))
            nodes.append(helper.make_node("Cast", [f"{name}.rounded"], [name], to=TensorProto.FLOAT))
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    weights = [numpy_helper.from_array(a.astype("f4") if a.dtype == "f2" else a, name) for name, a in arrays.items()]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, weights))
    return model


class HalvedModules(_Simulated):
    """The PyTorch backend's networks."""

    def __init__(self, model: bundle.Bundle) -> None:
        self._networks = {f"{role}.onnx": load_halved(model, role) for role in Role}

    @torch.no_grad()
    def run(self, file: str, inputs: dict[str, np.ndarray]) -> Outputs:
        outputs = self._networks[file].infer(**{name: torch.from_numpy(values) for name, values in inputs.items()})
        return {name: values.numpy() for name, values in outputs.items()}


def _contestants(model: bundle.Bundle) -> Iterator[tuple[str, Any]]:
    yield "FP16, TensorRT's graphs", RoundedGraphs(model)
    for name in BACKENDS:
        try:
            yield name, Estimator(model.folder, name, threads=1).backend
        except ModelError as error:
            print(f"| {error} |")


def main(labels: Path, pytorch: bool = False, model: Path | None = None) -> None:
    """--pytorch adds that backend's arithmetic, which is slow on a CPU."""
    images, estimator = read_labels(labels), Estimator(model, "onnxruntime-cpu", threads=1)
    scored = [image for image in images if image.split == "val" and image.has_points]
    contestants = list(_contestants(estimator.bundle))
    contestants += [("FP16, PyTorch's modules", HalvedModules(estimator.bundle))] if pytorch else []
    print(f"| Arithmetic | {' | '.join(_FIGURES)} | CPU ms a photo |\n{'|---' * 6}|")
    for name, backend in contestants:
        estimator.backend, started = backend, time.process_time()
        found = list(predict_labelled(estimator, scored, true_boxes=False))
        spent_ms = 1000 * (time.process_time() - started) / len(scored)
        figures = summarise(list(map(measure, scored, found)))
        print(f"| {name} | {' | '.join(f'{figures[each].value:.2f}' for each in _FIGURES)} | {spent_ms:.1f} |")


if __name__ == "__main__":
    typer.run(main)
