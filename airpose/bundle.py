"""A model bundle: the folder that holds all that serving needs. docs/bundles.md gives the format."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from airpose.attitude.airframe_fit import ShapeModel
from airpose.attitude.uncertainty import Calibration
from airpose.errors import ModelError, TrainingInputError, describe_invalid
from airpose.keypoints import KEYPOINTS, SIZE_CLASSES
from airpose.system.files import replacing

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "shipped"
SHIPPED_BY_NAME = {"airpose-s": SHIPPED, "airpose-commercial": SHIPPED.with_name("shipped_commercial")}
FILES = MANIFEST, DETECTOR, POSE, SHAPES, REFERENCE = (
    "manifest.json",
    "detector.onnx",
    "pose.onnx",
    "shapes.npz",
    "reference.npz",
)
WEIGHTS = ("detector.safetensors", "pose.safetensors")  # optional: only the PyTorch backend reads them
INT8 = {DETECTOR: "detector.int8.onnx", POSE: "pose.int8.onnx"}  # optional: only OpenVINO reads them
_ALL_FILES = (*FILES, *WEIGHTS, *INT8.values())
_STAGING = ".export-"


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    name: str
    version: str
    keypoints: tuple[str, ...] = KEYPOINTS
    size_classes: tuple[str, ...] = SIZE_CLASSES
    detector_input: tuple[int, int]  # width, height
    pose_input: tuple[int, int]
    calibration: Calibration = Calibration()
    judges_boxes: bool = True  # the pose network scores and tightens a box, and so can follow one between searches
    large_frame_scale: int = 1  # the `detector_scale` at which a large frame is searched by default
    least_verdict: float = 0.0  # the pose network's probability counts as at least this, for a sure detector
    sky_offset: float = 0.0  # added to that probability's logit, for a speck in the open sky

    def write(self, folder: Path) -> None:
        with replacing(folder / MANIFEST) as partial:
            partial.write_text(self.model_dump_json(indent=2) + "\n")


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    shapes: ShapeModel  # a row for each size class

    @classmethod
    def open(cls, folder: str | os.PathLike[str] | None = None) -> "Bundle":
        """By its folder, or by a shipped model's name. The default is `airpose-s`."""
        folder = _own_or_shipped(Path(folder)) if folder else SHIPPED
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
        return cls(folder, manifest, ShapeModel(shapes["means"], shapes["components"]))

    @property
    def has_int8(self) -> bool:
        return all((self.folder / name).is_file() for name in INT8.values())

    def copy_to(self, out: Path) -> "Bundle":
        if out.resolve() != self.folder.resolve():
            with staged(out) as staging:
                for name in _ALL_FILES:
                    if (self.folder / name).exists():
                        shutil.copyfile(self.folder / name, staging / name)
        return Bundle.open(out)


def folder_named(name: Path) -> Path:
    """In training and export, the word `shipped` also stands for the default model."""
    return SHIPPED if name == Path("shipped") else _own_or_shipped(name)


def _own_or_shipped(name: Path) -> Path:
    return name if name.exists() else SHIPPED_BY_NAME.get(str(name), name)


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A folder to write a bundle in. It replaces the one in `out` when the block ends without an error."""
    old = [path for path in out.iterdir() if not path.name.startswith(_STAGING)] if out.exists() else []
    foreign = [path for path in old if path.name not in _ALL_FILES and ".engine" not in path.suffixes]
    if foreign or (old and all(path.name in WEIGHTS for path in old)):  # weights alone are a training run
        raise TrainingInputError(f"{out} holds files that are no part of a bundle; name a new folder")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=_STAGING) as temporary:
        yield Path(temporary)
        new = sorted(Path(temporary).iterdir(), key=lambda path: path.name == MANIFEST)
        for path in new:
            path.replace(out / path.name)
        for path in set(old) - {out / path.name for path in new}:
            path.unlink()


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file:
            return dict(np.load(file))
    except Exception as error:  # NumPy and zipfile share no narrower base
        raise ModelError(f"{path} is damaged: {error}") from error
