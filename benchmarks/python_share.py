"""AirPose with networks that take no time. No GPU can do better in one process on this host."""

from functools import partial
from pathlib import Path

import numpy as np
import typer

from airpose import Estimator
from airpose.backends.interface import Outputs
from airpose.benchmark.measures import repeated
from airpose.bundle import REFERENCE, Bundle, read_arrays
from airpose.imaging.images import image_files, load_image

_BATCH, _PHOTOS, _SECONDS = 32, 256, 3
_NOT_ESTIMATED = {"images", "scores", "boxes", "crops", "log_stretch"}


class _Instant:
    """Answers with the bundle's reference outputs, of one aircraft."""

    name, precision, max_batch, lanes = "instant", "fp16", _BATCH, 2

    def __init__(self, bundle: Bundle) -> None:
        reference = read_arrays(bundle.folder / REFERENCE)
        self._reference = {name: rows.repeat(_BATCH, 0) for name, rows in reference.items()}
        self._reference["scores"][:, 1:], self.shared = 0, self

    def detect(self, images: np.ndarray) -> Outputs:
        return {name: self._reference[name][: len(images)] for name in ("scores", "boxes")}

    def estimate(self, crops: np.ndarray, log_stretch: np.ndarray) -> Outputs:
        return {name: self._reference[name][: len(crops)] for name in self._reference.keys() - _NOT_ESTIMATED}


def without_networks() -> Estimator:
    return Estimator(backend=_Instant(Bundle.open()))


def main(photos: Path) -> None:
    estimator, frames = without_networks(), list(map(load_image, image_files(photos)[:_PHOTOS]))
    singly = np.median(repeated(lambda: list(map(estimator.predict, frames)), _SECONDS))
    batched = np.median(repeated(partial(estimator.predict_batch, frames), _SECONDS))
    print(
        f"Python's share: {1000 * singly / len(frames):.2f} ms a frame; {len(frames) / batched:.0f} a second in batches"
    )


if __name__ == "__main__":
    typer.run(main)
