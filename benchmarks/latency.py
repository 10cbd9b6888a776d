"""One image at a time on the CPU: AirPose and its peer, side by side in one run."""

import itertools
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import typer

from airpose import Estimator, Options
from airpose.backends.batching import chunks
from airpose.imaging.images import image_files, load_image
from airpose.tracking import Tracker
from peer import PEER_SIZE, OpenVinoPeer, Peer, export_peer

_TURN = 12  # images that one contestant runs in a row, so that drift in the machine's speed hits all alike
_FINE_PEER_SIZE = (1280, 736)  # what it needs to see 20 px of a 1080p frame
_FULL_HD = (1920, 1080)


def main(photos: Path, count: int = 96, model: Path | None = None, threads: int | None = None) -> None:
    """The photos should be about 640 px wide, and show one aircraft each. The other scenes are tiled from them."""
    files, estimator = image_files(photos), Estimator(model, threads=threads)
    files = files[:: max(1, len(files) // count)][:count]
    pictures, tracker, numbers = list(map(load_image, files)), Tracker(), itertools.count()

    def track(frame: np.ndarray) -> Any:
        return tracker.step(estimator, frame, Options(), number := next(numbers), number / 30)

    crowds = [_encoded(_tiled(pictures[start : start + 10], 4, (640, 427))) for start in range(0, count - 10, 3)]
    large = [_encoded(cv2.resize(picture, _FULL_HD, interpolation=cv2.INTER_CUBIC)) for picture in pictures[::3]]
    scene = _tiled([*[None] * 6, pictures[1], None, pictures[2], *[None] * 3, pictures[3], *[None] * 7], 5, _FULL_HD)
    stream = [np.roll(scene, 2 * number, axis=1) for number in range(_TURN)]
    stream = (stream + stream[::-1]) * (count // _TURN // 2)  # to and fro, so that each frame follows from the last
    races: list[tuple[str, Callable[[Any], Any], tuple[int, int], Sequence[Any]]] = [
        ("A 640 px JPEG with one aircraft", estimator.predict, PEER_SIZE, [file.read_bytes() for file in files]),
        ("The same with ten", estimator.predict, PEER_SIZE, crowds),
        ("A 1080p JPEG", estimator.predict, _FINE_PEER_SIZE, large),
        ("A tracked 1080p stream with three, decoded", track, _FINE_PEER_SIZE, stream),
    ]
    print(f"{estimator.info.backend}, {estimator.threads} threads\n")
    print("| Work | Aircraft found | AirPose, mean ms | Its p99 | Peer on OpenVINO | On ONNX Runtime | Lead |")
    print("|---" * 7 + "|")
    for name, ours, size, images in races:
        graph = export_peer(Path(sys.prefix) / "peer", size)
        peers = [kind(graph, estimator.threads).predict for kind in (OpenVinoPeer, Peer)]
        found = np.mean([len(ours(image).aircraft) for image in images[:_TURN]])
        own, *others = _race([ours, *peers], images)
        figures = (found, np.mean(own), np.percentile(own, 99), *map(np.mean, others))
        lead = min(map(np.mean, others)) / np.mean(own)
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} | {lead:.1f}x |", flush=True)


def _tiled(pictures: Sequence[np.ndarray | None], columns: int, size: tuple[int, int]) -> np.ndarray:
    rows = -(-len(pictures) // columns)
    (width, height), scene = (size[0] // columns, size[1] // rows), np.full((size[1], size[0], 3), 190, np.uint8)
    for index, picture in enumerate(pictures):
        top, left = index // columns * height, index % columns * width
        if picture is not None:
            scene[top : top + height, left : left + width] = cv2.resize(
                picture, (width, height), interpolation=cv2.INTER_AREA
            )
    return scene


def _encoded(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def _race(contestants: Sequence[Callable[[Any], object]], images: Sequence[Any]) -> list[list[float]]:
    times = defaultdict(list)
    for turn in chunks(images, _TURN):
        for index, predict in enumerate(contestants):
            time.sleep(0.1)  # lets the last contestant's threads stop spinning
            predict(turn[0])
            for image in turn:
                started = time.perf_counter()
                predict(image)
                times[index].append(1000 * (time.perf_counter() - started))
    return list(times.values())


if __name__ == "__main__":
    typer.run(main)
