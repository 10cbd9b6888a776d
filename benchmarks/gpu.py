"""Each GPU backend that runs here, and the peer in FP16 as a CUDA graph: one decoded frame, and batches of 32."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import typer

from airpose import Estimator
from airpose.backends import BACKENDS
from airpose.backends.batching import chunks
from airpose.backends.interface import Outputs
from airpose.benchmark.measures import repeated
from airpose.bundle import REFERENCE, Bundle, read_arrays
from airpose.errors import ModelError
from airpose.imaging.images import image_files, load_image
from peer import PEER_SIZE, build_peer, letterboxed

_BATCH, _BATCHES, _SECONDS = 32, 8, 3
_NOT_ESTIMATED = {"images", "scores", "boxes", "crops", "log_stretch"}


class _Instant:
    """Answers with the bundle's reference outputs, of one aircraft. No GPU can do better on this host."""

    name, precision, max_batch, lanes = "instant", "fp16", _BATCH, 2

    def __init__(self, bundle: Bundle) -> None:
        self._reference = {
            name: rows.repeat(_BATCH, 0) for name, rows in read_arrays(bundle.folder / REFERENCE).items()
        }
        self._reference["scores"][:, 1:], self.shared = 0, self

    def detect(self, images: np.ndarray) -> Outputs:
        return {name: self._reference[name][: len(images)] for name in ("scores", "boxes")}

    def estimate(self, crops: np.ndarray, log_stretch: np.ndarray) -> Outputs:
        return {name: self._reference[name][: len(crops)] for name in self._reference.keys() - _NOT_ESTIMATED}


def main(photos: Path) -> None:
    files = image_files(photos)
    frames = [load_image(files[index % len(files)]) for index in range(_BATCH * _BATCHES)]
    print("| Contestant | One frame, ms | Frames a second | Of the networks alone |\n|---|---|---|---|")
    host = Estimator(backend="onnxruntime-cpu")
    host.backend = _Instant(host.bundle)
    print(f"| Python's share: networks that take no time | {_figures(host.predict, host.predict_batch, frames)} | |")
    for name in list(BACKENDS)[:-1]:
        try:
            estimator = Estimator(backend=name)
        except ModelError as error:
            print(f"| {error} |")
            continue
        canvases, crops = (
            np.zeros((_BATCH, h, w, 3), np.uint8)
            for w, h in (estimator.bundle.manifest.detector_input, estimator.bundle.manifest.pose_input)
        )
        networks = [
            partial(estimator.backend.detect, canvases),
            partial(estimator.backend.estimate, crops, np.zeros(_BATCH, "f4")),
        ]
        alone = _BATCH / sum(np.median(repeated(call, _SECONDS)) for call in networks)
        print(f"| {name} | {_figures(estimator.predict, estimator.predict_batch, frames)} | {alone:.0f} |")
    if torch.cuda.is_available():
        one, many = _RecordedPeer(1), _RecordedPeer(_BATCH)
        print(f"| Peer | {_figures(lambda frame: one([frame]), many, frames)} | |")


def _figures(
    one: Callable[[np.ndarray], object], many: Callable[[list[np.ndarray]], object], frames: list[np.ndarray]
) -> str:
    single = np.median(repeated(lambda: list(map(one, frames[:_BATCH])), _SECONDS)) / _BATCH
    return f"{1000 * single:.2f} | {len(frames) / np.median(repeated(partial(many, frames), _SECONDS)):.0f}"


class _RecordedPeer:
    @torch.no_grad()
    def __init__(self, batch: int) -> None:
        self._network = build_peer(Path(sys.prefix) / "peer").model.fuse().eval().half().cuda()
        self._network.model[-1].export, torch.backends.cudnn.benchmark = True, True  # only the detections come out
        self._host = torch.zeros(batch, PEER_SIZE[1], PEER_SIZE[0], 3, dtype=torch.uint8).pin_memory()
        self._device, self._graph = self._host.cuda(), torch.cuda.CUDAGraph()
        for _ in range(3):
            self._forward()
        with torch.cuda.graph(self._graph):
            self._output = self._forward()

    def _forward(self) -> torch.Tensor:
        return self._network(self._device.permute(0, 3, 1, 2).half() / 255)

    def __call__(self, frames: list[np.ndarray]) -> None:
        for chunk in chunks(frames, len(self._host)):
            for slot, frame in zip(self._host.numpy(), chunk, strict=True):
                slot[:] = letterboxed(frame, PEER_SIZE)
            self._device.copy_(self._host, non_blocking=True)
            self._graph.replay()
            self._output.cpu()


if __name__ == "__main__":
    typer.run(main)
