"""What a user would assemble instead: YOLO26n-pose. It is untrained, since only its time counts."""

import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime

PEER_SIZE = (640, 448)


def build_peer(folder: Path) -> Any:
    """One class, 14 keypoints."""
    import yaml
    from ultralytics import YOLO
    from ultralytics.nn.tasks import yaml_model_load

    folder.mkdir(parents=True, exist_ok=True)
    definition = folder / "yolo26n-pose.yaml"
    definition.write_text(yaml.safe_dump(yaml_model_load(definition.name) | {"nc": 1, "kpt_shape": [14, 3]}))
    model = YOLO(str(definition), task="pose")
    _fit_batch_norms(model.model)
    return model


def export_peer(folder: Path, size: tuple[int, int]) -> Path:
    """A simplified graph of a fixed (width, height), which ONNX Runtime runs fastest."""
    graph = folder / f"peer-{size[0]}x{size[1]}.onnx"
    if not graph.exists():
        with redirect_stdout(sys.stderr):
            model = build_peer(folder)
            with chdir(folder):  # it exports to the working folder
                Path(model.export(format="onnx", imgsz=size[::-1], simplify=True, device="cpu")).rename(graph)
    return graph


def letterboxed(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    scale = min(size[0] / image.shape[1], size[1] / image.shape[0])
    width, height = round(image.shape[1] * scale), round(image.shape[0] * scale)
    canvas = np.full((size[1], size[0], 3), 114, np.uint8)
    canvas[:height, :width] = cv2.resize(image, (width, height))
    return canvas


def _fit_batch_norms(network: Any) -> None:
    """Without this, untrained activations can fade to denormal numbers, which would slow the peer unfairly."""
    import torch

    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network.train()(torch.rand(2, 3, 256, 256))
    network.eval()


class Peer:
    """Decode, resize and network. Its own decoding of the output is left out, in its favour."""

    def __init__(self, graph: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._height, self._width = self._session.get_inputs()[0].shape[2:]

    def predict(self, image: bytes | np.ndarray) -> np.ndarray:
        if isinstance(image, bytes):
            image = np.asarray(cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR_RGB))
        canvas = letterboxed(image, (self._width, self._height))
        blob = np.multiply(canvas.transpose(2, 0, 1)[None], np.float32(1 / 255), order="C")
        return self._run(blob)

    def _run(self, blob: np.ndarray) -> np.ndarray:
        return self._session.run(None, {"images": blob})[0]


class OpenVinoPeer(Peer):
    """On the runtime that its makers recommend for a CPU, which computes in BF16 where the CPU has it."""

    def __init__(self, graph: Path, threads: int) -> None:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # without it, OpenVINO reports nothing
        import openvino

        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": threads > 1}
        compiled = openvino.Core().compile_model(graph, "CPU", settings)
        self._request, (_, _, self._height, self._width) = compiled.create_infer_request(), compiled.input(0).shape

    def _run(self, blob: np.ndarray) -> np.ndarray:
        return self._request.infer([blob], share_inputs=True, share_outputs=True)[0]
