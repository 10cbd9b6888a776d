"""How many aircraft are found behind a fence, in rain, and with the other hindrances that training simulates.

Usage: python benchmarks/spoilt_pictures.py LABELS    (scores the photos of the `val` split that have aircraft)
"""

from pathlib import Path

import numpy as np
import typer

from airpose import Estimator
from airpose.imaging.images import load_image
from airpose_models.data.label_files import read_labels
from airpose_models.evaluation.scoring import measure, summarise
from airpose_models.rendering.hindrances import HINDRANCES

_FIGURES = ("found", "view_right")


def main(labels: Path, model: Path | None = None) -> None:
    images = [image for image in read_labels(labels) if image.split == "val" and image.aircraft]
    photos, estimator = [load_image(image.path) for image in images], Estimator(model)
    print(f"| The picture is | {' | '.join(_FIGURES)} |\n|---|---|---|")
    for hinder in HINDRANCES:
        rng = np.random.default_rng(0)
        results = estimator.predict_batch([hinder(photo, rng) for photo in photos])
        figures = summarise([measure(image, result.aircraft) for image, result in zip(images, results, strict=True)])
        print(f"| {hinder.__name__} | {' | '.join(f'{figures[name].value:.0f}' for name in _FIGURES)} |")


if __name__ == "__main__":
    typer.run(main)
