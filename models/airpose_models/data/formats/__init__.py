"""Labelled photos in any of the formats that users bring; docs/data.md describes them."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from airpose.errors import TrainingInputError
from airpose_models.data.formats import coco, pvald, yolo
from airpose_models.data.formats.merging import merged
from airpose_models.data.formats.problems import Problems
from airpose_models.data.label_files import LABELS_NAME, labels_in
from airpose_models.data.labels import LabelledImage

_COCO_PLACES = ("annotations/*.json", "*.json", "*/_annotations*.json")


def read_photos(path: Path) -> list[LabelledImage]:
    """From a labels file, or the folder that holds it. All the faults found come in one error."""
    problems, images, parsed = Problems(), [], cache(_parsed)
    files = _label_files(path, parsed) if path.is_dir() else coco.with_twin(path)
    for file in files:
        with problems.at(file):
            images += _read(file, path, parsed, problems)
    problems.raise_any()
    return merged(images) if len(files) > 1 else images


def _parsed(file: Path) -> Any:
    return json.loads(file.read_bytes())


def _label_files(folder: Path, parsed: Callable[[Path], Any]) -> list[Path]:
    def visible(pattern: str) -> list[Path]:
        return sorted(file for file in folder.glob(pattern) if not file.name.startswith("."))

    if found := visible(LABELS_NAME) or visible(pvald.FILES):
        return found
    for pattern in _COCO_PLACES:
        if found := [file for file in visible(pattern) if file.parent != folder or _may_be_coco(file, parsed)]:
            return coco.one_for_each_split(found, folder)
    if found := visible("data*.y*ml") or visible("*.y*ml"):
        if len(found) > 1:
            raise TrainingInputError(f"{folder} holds both {found[0].name} and {found[1].name}; name the one to use")
        return found
    if (folder / "labels").is_dir():
        return [folder]
    raise TrainingInputError(f"{folder} holds no {LABELS_NAME}, COCO JSON, YOLO data.yaml or PVALD file")


def _may_be_coco(file: Path, parsed: Callable[[Path], Any]) -> bool:
    """A broken file may be, and reading it will say what is wrong."""
    try:
        content = parsed(file)
    except (ValueError, RecursionError):
        return True
    return isinstance(content, dict) and "images" in content


def _read(file: Path, given: Path, parsed: Callable[[Path], Any], problems: Problems) -> list[LabelledImage]:
    suffix = file.suffix.lower()
    if file.is_dir() or suffix in (".yaml", ".yml"):
        return yolo.read(file, problems)
    if suffix == ".npy":
        return pvald.read(file, problems)
    if suffix == ".zip":
        raise ValueError("unpack it, and name the folder")
    content = parsed(file)
    return coco.read(content, file, given, problems) if isinstance(content, dict) else labels_in(content, file)
