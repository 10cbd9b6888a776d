"""JPEG bytes to result, one image at a time on the CPU: AirPose and its peer, side by side in one run."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import typer

from airpose import Estimator
from airpose.backends.batching import chunks
from airpose.imaging.images import image_files
from airpose.system.parallel import usable_cores
from peer import PEER_SIZE, OpenVinoPeer, Peer, export_peer

_TURN = 20  # photos that one contestant runs in a row, so that drift in the machine's speed hits all alike


def main(photos: Path, count: int = 300, model: Path | None = None, peer_size: tuple[int, int] = PEER_SIZE) -> None:
    files = image_files(photos)
    encoded = [file.read_bytes() for file in files[:: max(1, len(files) // count)][:count]]
    print("| Threads | Contestant | Mean, ms | Median | p99 | Mean over AirPose's |\n|---|---|---|---|---|---|")
    for threads in sorted({1, usable_cores()}):
        estimator = Estimator(model, "onnxruntime-cpu", threads)
        contestants: dict[str, Callable[[bytes], object]] = {"AirPose": estimator.predict}
        graph = export_peer(Path(sys.prefix) / "peer", peer_size)
        for runtime, kind in (("ONNX Runtime", Peer), ("OpenVINO", OpenVinoPeer)):
            contestants[f"The peer on {runtime}"] = kind(graph, threads).predict
        times = _race(contestants, encoded)
        for name, own in times.items():
            figures = " | ".join(f"{value:.1f}" for value in (np.mean(own), *np.percentile(own, [50, 99])))
            print(f"| {threads} | {name} | {figures} | {np.mean(own) / np.mean(times['AirPose']):.2f} |")


def _race(contestants: dict[str, Callable[[bytes], object]], encoded: list[bytes]) -> dict[str, list[float]]:
    times = defaultdict(list)
    for turn in chunks(encoded, _TURN):
        for name, predict in contestants.items():
            time.sleep(0.2)  # lets the last contestant's threads stop spinning
            predict(turn[0])
            for photo in turn:
                started = time.perf_counter()
                predict(photo)
                times[name].append(1000 * (time.perf_counter() - started))
    return times


if __name__ == "__main__":
    typer.run(main)
