"""Labelled photos in any of the formats that users bring; docs/data.md describes them."""

import json
from pathlib import Path

from airpose.errors import TrainingInputError
from airpose_models.data.formats import coco, pvald, yolo
from airpose_models.data.formats.problems import Problems
from airpose_models.data.label_files import LABELS_NAME, read_labels
from airpose_models.data.labels import LabelledImage

_COCO_PLACES = ("annotations/*.json", "*.json", "*/_annotations*.json")


def read_photos(path: Path) -> list[LabelledImage]:
    """From a labels file, or the folder that holds it. All the faults found come in one error."""
    problems, images = Problems(), []
    for file in _label_files(path) if path.is_dir() else [path]:
        with problems.at(file):
            images += _read(file, path, problems)
    problems.raise_any()
    return images


def _label_files(folder: Path) -> list[Path]:
    def visible(pattern: str) -> list[Path]:
        return sorted(file for file in folder.glob(pattern) if not file.name.startswith("."))

    if found := visible(LABELS_NAME) or visible(pvald.FILES):
        return found
    for pattern in _COCO_PLACES:
        if found := [file for file in visible(pattern) if file.parent != folder or _may_be_coco(file)]:
            return coco.one_for_each_split(found, folder)
    if found := visible("data*.y*ml") or visible("*.y*ml"):
        if len(found) > 1:
            raise TrainingInputError(f"{folder} holds both {found[0].name} and {found[1].name}; name the one to use")
        return found
    if (folder / "labels").is_dir():
        return [folder]
    raise TrainingInputError(f"{folder} holds no {LABELS_NAME}, COCO JSON, YOLO data.yaml or PVALD file")


def _may_be_coco(file: Path) -> bool:
    """A broken file may be, and reading it will say what is wrong."""
    try:
        content = json.loads(file.read_bytes())
    except (ValueError, RecursionError):
        return True
    return isinstance(content, dict) and "images" in content


def _read(file: Path, given: Path, problems: Problems) -> list[LabelledImage]:
    suffix = file.suffix.lower()
    if file.is_dir() or suffix in (".yaml", ".yml"):
        return yolo.read(file, problems)
    if suffix == ".npy":
        return pvald.read(file, problems)
    if suffix == ".zip":
        raise ValueError("unpack it, and name the folder")
    content = json.loads(file.read_bytes())
    return coco.read(content, file, given, problems) if isinstance(content, dict) else read_labels(file)
