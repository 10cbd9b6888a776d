"""Adds INT8 graphs to a bundle, with the ranges that its networks need for the inputs that some photos give them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from airpose import Estimator
from airpose.backends.interface import Outputs
from airpose.backends.onnx_runtime import CpuBackend
from airpose.backends.stored_halves import load_graph, save_graph
from airpose.bundle import DETECTOR, INT8, POSE, Bundle
from airpose.errors import TrainingInputError
from airpose_export.quantisation import quantised

_MAX_PHOTOS, _MIN_CROPS = 200, 10


class _Watched(CpuBackend):
    """Keeps what each graph is given."""

    max_batch = 1

    def __init__(self, bundle: Bundle, threads: int) -> None:
        super().__init__(bundle, threads)
        self.feeds: dict[str, list[Outputs]] = {DETECTOR: [], POSE: []}

    def detect(self, images: np.ndarray) -> Outputs:
        self.feeds[DETECTOR].append({"images": images})
        return super().detect(images)

    def estimate(self, crops: np.ndarray, log_stretch: np.ndarray) -> Outputs:
        self.feeds[POSE].append({"crops": crops, "log_stretch": log_stretch})
        return super().estimate(crops, log_stretch)


def write_int8_graphs(estimator: Estimator, photos: Sequence[Path]) -> None:
    """Into the folder of the estimator's bundle."""
    estimator.backend = watched = _Watched(estimator.bundle, estimator.threads)
    for index in np.unique(np.linspace(0, len(photos) - 1, _MAX_PHOTOS).astype(int)):
        estimator.predict(photos[index])
    if len(watched.feeds[POSE]) < _MIN_CROPS:
        raise TrainingInputError(f"the photos for INT8 must show {_MIN_CROPS} aircraft or more")
    for file, feeds in watched.feeds.items():
        save_graph(quantised(load_graph(estimator.bundle.folder / file), feeds), estimator.bundle.folder / INT8[file])
