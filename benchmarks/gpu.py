"""Each GPU backend that runs here, and the peer in FP16 as a CUDA graph: one frame at a time, and in batches."""

import itertools
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import typer

from airpose import Estimator, Options
from airpose.backends import GPU_BACKENDS
from airpose.backends.batching import chunks
from airpose.backends.gpu import find_gpu
from airpose.benchmark.measures import repeated
from airpose.errors import ModelError
from airpose.imaging.images import image_files, load_image
from airpose.system.parallel import ordered_map, usable_cores
from airpose.workers import Workers, workers_for
from python_share import without_networks

_BATCH, _PHOTOS, _FILES_AT_ONCE = 32, 256, 4096


def main(photos: Path, seconds: float = 2) -> None:
    files = list(itertools.islice(itertools.cycle(image_files(photos)), _PHOTOS))
    frames, many_files = list(map(load_image, files)), files * (_FILES_AT_ONCE // _PHOTOS)

    def rate(run: Callable[[Any], object], items: Sequence[Any]) -> str:
        return f"{len(items) / np.median(repeated(partial(run, items), seconds)):.0f}"

    def row(name: str, one: Callable[[np.ndarray], object], *rates: str) -> None:
        single = np.median(repeated(lambda: list(map(one, frames[:_BATCH])), seconds)) / _BATCH
        print(f"| {name} | {1000 * single:.2f} | {' | '.join(rates)} |", flush=True)

    print(f"{find_gpu()}, {usable_cores()} cores\n")
    print("| Contestant | One decoded frame, ms | Decoded frames a second | Files a second | The networks alone |")
    print("|---|---|---|---|---|")
    host = without_networks()
    row("Networks that take no time", host.predict, rate(host.predict_batch, frames), "", "")
    for name in GPU_BACKENDS:
        try:
            estimator = Estimator(backend=name)
        except ModelError as error:
            print(f"| {error} |")
            continue
        with closing(Workers(max(workers_for(name), 2), backend=name)) as workers:
            from_files = rate(lambda own: list(workers.predict_each(own, itertools.repeat(Options()))), many_files)
        alone = rate(partial(_run_networks, estimator, _blanks(estimator)), range(_BATCH * estimator.backend.lanes))
        row(name, estimator.predict, rate(estimator.predict_batch, frames), from_files, alone)
    if find_gpu() and find_spec("ultralytics"):
        one, many = _RecordedPeer(1), _RecordedPeer(_BATCH)
        rates = rate(many, frames), rate(many, many_files), rate(many.run_network, range(_BATCH))
        row("The peer", lambda frame: one([frame]), *rates)


def _blanks(estimator: Estimator) -> list[np.ndarray]:
    manifest, rng = estimator.bundle.manifest, np.random.default_rng(0)
    sizes = manifest.detector_input, manifest.pose_input
    return [rng.integers(256, size=(_BATCH, height, width, 3), dtype=np.uint8) for width, height in sizes]


def _run_networks(estimator: Estimator, pixels: list[np.ndarray], _: object) -> None:
    """A batch in each lane, with its copies to and from the GPU."""
    backend = estimator.backend

    def run(_: int) -> None:
        backend.detect(pixels[0])
        backend.estimate(pixels[1], np.zeros(_BATCH, "f4"))

    list(ordered_map(run, range(backend.lanes), backend.lanes))


class _RecordedPeer:
    """For batches, a thread for each core decodes and resizes."""

    def __init__(self, batch: int) -> None:
        import torch

        from peer import PEER_SIZE, build_peer, letterboxed

        network = build_peer(Path(sys.prefix) / "peer").model.fuse().eval().half().cuda()
        network.model[-1].export, torch.backends.cudnn.benchmark = True, True  # only the detections come out
        self._network, self._letterboxed = network, partial(letterboxed, size=PEER_SIZE)
        self._host = torch.zeros(batch, PEER_SIZE[1], PEER_SIZE[0], 3, dtype=torch.uint8).pin_memory()
        self._device, self._graph = self._host.cuda(), torch.cuda.CUDAGraph()
        with torch.no_grad():
            for _ in range(3):
                self._forward()
            with torch.cuda.graph(self._graph):
                self._output = self._forward()

    def _forward(self) -> Any:
        return self._network(self._device.permute(0, 3, 1, 2).half() / 255)

    def __call__(self, images: Sequence[np.ndarray | Path]) -> None:
        threads = min(len(self._host), usable_cores())
        canvases = ordered_map(lambda image: self._letterboxed(load_image(image)), images, threads)
        for chunk in chunks(canvases, len(self._host)):
            for slot, canvas in zip(self._host.numpy(), chunk, strict=True):
                slot[:] = canvas
            self.run_network()

    def run_network(self, _: object = None) -> None:
        self._device.copy_(self._host, non_blocking=True)
        self._graph.replay()
        self._output.cpu()


if __name__ == "__main__":
    typer.run(main)
