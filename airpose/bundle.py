"""A model bundle: the folder that holds all that serving needs. docs/bundles.md gives the format."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from airpose.airframe_fit import ShapeModel
from airpose.errors import ModelError, describe_invalid
from airpose.keypoints import KEYPOINTS, SIZE_CLASSES
from airpose.uncertainty import Calibration

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "shipped"
FILES = MANIFEST, DETECTOR, POSE, SHAPES, REFERENCE = (
    "manifest.json",
    "detector.onnx",
    "pose.onnx",
    "shapes.npz",
    "reference.npz",
)


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    name: str
    version: str
    keypoints: tuple[str, ...] = KEYPOINTS
    size_classes: tuple[str, ...] = SIZE_CLASSES
    detector_input: tuple[int, int]  # width, height
    pose_input: tuple[int, int]
    calibration: Calibration = Calibration()


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    shapes: list[ShapeModel]  # one for each size class

    @classmethod
    def open(cls, folder: str | os.PathLike[str] | None = None) -> "Bundle":
        """The shipped bundle, unless a folder is named."""
        folder = Path(folder or SHIPPED)
        if missing := [name for name in FILES if not (folder / name).is_file()]:
            raise ModelError(
                f"{folder} is not a model bundle: it lacks {', '.join(missing)}. `airpose export` makes one"
            )
        try:
            fields = dict(json.loads((folder / MANIFEST).read_bytes()))
            if (found := fields.get("format_version")) != FORMAT_VERSION:
                raise ModelError(f"{folder} has bundle format {found}; this release reads format {FORMAT_VERSION}")
            manifest = Manifest.model_validate(fields)
        except ValidationError as error:
            raise ModelError(f"{folder / MANIFEST}: {describe_invalid(error.errors())}") from error
        except (ValueError, TypeError) as error:
            raise ModelError(f"{folder / MANIFEST} is not a JSON object: {error}") from error
        if (manifest.keypoints, manifest.size_classes) != (KEYPOINTS, SIZE_CLASSES):
            raise ModelError(f"{folder} has keypoints or size classes that this release does not know")
        shapes = read_arrays(folder / SHAPES)
        return cls(folder, manifest, list(map(ShapeModel, shapes["means"], shapes["components"])))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file:
            return dict(np.load(file))
    except Exception as error:  # NumPy and zipfile share no narrower base
        raise ModelError(f"{path} is damaged: {error}") from error
