"""YOLO pose folders: `data.yaml`, images, and a text file of labels for each."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml
from pydantic import BaseModel, NonNegativeInt

from airpose.geometry.crops import Size
from airpose.imaging.images import image_files
from airpose.keypoints import KEYPOINTS, MIRROR_ORDER
from airpose_models.data.formats import names, placing
from airpose_models.data.formats.problems import Problems
from airpose_models.data.labels import AircraftLabel, LabelledImage

_SPLITS = ("train", "val", "test")
_CLASSES = "classes.txt"  # Label Studio and LabelImg write it


class _Settings(BaseModel, coerce_numbers_to_str=True):
    path: str | None = None
    train: str | list[str] | None = None
    val: str | list[str] | None = None
    test: str | list[str] | None = None
    names: dict[int, str] | list[str] = {0: "aircraft"}
    kpt_shape: tuple[NonNegativeInt, Literal[2, 3]] = (0, 3)
    kpt_names: dict[int | str, list[str]] | list[str] = []
    flip_idx: list[int] = []

    @property
    def classes(self) -> dict[int, str]:
        return self.names if isinstance(self.names, dict) else dict(enumerate(self.names))

    def point_names(self, number: int) -> list[str]:
        given, count = self.kpt_names, self.kpt_shape[0]
        own = given if isinstance(given, list) else given.get(number) or given.get(self.classes[number], [])
        # CVAT writes neither list. Its points are in the order of the labels that the manual gives.
        if not own and count == len(KEYPOINTS) and self.flip_idx in ([], list(MIRROR_ORDER)):
            own = list(KEYPOINTS)
        if len(own) != count:
            raise ValueError(
                f"kpt_names: it needs a name for each of the {count} points of kpt_shape, and has {len(own)}"
            )
        names.keypoint_indices(own)
        return own


def read(file: Path, problems: Problems) -> list[LabelledImage]:
    """`file` is the YAML file; or a folder with `images` and `labels`, which can only hold boxes."""
    try:
        fields = _implied_settings(file) if file.is_dir() else yaml.safe_load(file.read_bytes())
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error
    if not isinstance(fields, dict):
        raise ValueError("it holds no settings, such as `train` and `names`")
    settings = _Settings.model_validate(_with_usual_splits(fields))
    point_names = {number: settings.point_names(number) for number in names.aircraft_classes(settings.classes)}
    labelled, any_labels = [], False
    for path, split in _images(settings, file if file.is_dir() else file.parent).items():
        with problems.at(path):
            size, text_file, labels = placing.upright_size(path), _label_file(path), []
            if text_file.exists():  # an image without one shows no aircraft
                any_labels, labels = True, _read_label_file(text_file, settings, point_names, size, problems)
            labelled.append(LabelledImage(path, tuple(labels), split, size=size))
    if not any_labels:
        raise ValueError("none of its images has a text file under `labels`")
    return labelled


def _with_usual_splits(fields: dict[Any, Any]) -> dict[Any, Any]:
    """CVAT names each split after its subset, such as `Validation`. One of any other name is trained on."""
    usual = dict(fields)
    for key, value in fields.items():
        split = names.split_named(str(key))
        if key not in _Settings.model_fields and isinstance(value, str) and (split or value.endswith(".txt")):
            listed = usual.get(split or "train") or []
            usual[split or "train"] = [*([listed] if isinstance(listed, str) else listed), value]
    return usual


def _implied_settings(folder: Path) -> dict[str, Any]:
    by_split = {split: f"images/{split}" for split in _SPLITS if (folder / "images" / split).is_dir()}
    settings: dict[str, Any] = by_split or {"train": "images"}
    if listed := next((file for file in (folder / _CLASSES, folder / "labels" / _CLASSES) if file.exists()), None):
        settings["names"] = listed.read_text("utf-8-sig").strip().splitlines()
    return settings


def _images(settings: _Settings, folder: Path) -> dict[Path, str]:
    """Each image's split. One that is listed for training too is trained on, and so validates nothing."""
    roots, splits = [folder / (settings.path or ""), folder], dict[Path, str]()
    for split in _SPLITS:
        listed = getattr(settings, split) or []
        for entry in [listed] if isinstance(listed, str) else listed:
            try:
                paths = list(_listed(placing.locate(entry, roots), roots))
            except ValueError as error:
                raise ValueError(f"{split}: {error}") from error
            for path in paths:
                splits.setdefault(path, split)
    return splits


def _listed(entry: Path, roots: list[Path]) -> Iterator[Path]:
    if entry.is_dir():
        yield from image_files(entry)
    else:
        lines = filter(None, map(str.strip, entry.read_text("utf-8-sig").splitlines()))
        yield from (placing.locate(line, [entry.parent, *roots]) for line in lines)


def _label_file(image: Path) -> Path:
    """The last `images` of the path becomes `labels`."""
    before, found, after = f"/{image.as_posix()}".rpartition("/images/")
    return Path(f"{before}/labels/{after}"[1:] if found else image).with_suffix(".txt")


def _read_label_file(
    file: Path, settings: _Settings, point_names: dict[int, list[str]], size: Size, problems: Problems
) -> list[AircraftLabel]:
    labels = []
    with problems.at(file):
        for number, line in enumerate(file.read_text("utf-8-sig").splitlines(), 1):
            with problems.at(file, f"line {number}"):
                labels += _labels(line, settings, point_names, size)
    return labels


def _labels(line: str, settings: _Settings, point_names: dict[int, list[str]], size: Size) -> list[AircraftLabel]:
    """The line's aircraft, if it has one."""
    values, (count, width) = np.array(line.split(), float), settings.kpt_shape
    if not len(values):
        return []
    if len(values) not in (5, 5 + count * width):
        raise ValueError(
            f"{len(values)} numbers, but a class, a box and the {count} points of kpt_shape make {5 + count * width}"
        )
    if values[0] not in settings.classes:
        raise ValueError(f"class: {values[0]:g} is not among the `names`")
    if not np.isfinite(values).all() or not ((values[1:3] >= 0) & (values[3:5] > 0)).all() or values[1:5].max() > 1.5:
        raise ValueError("box: it is the centre, width and height, as shares of the image from 0 to 1")
    if values[0] not in point_names:
        return []
    rows = values[5:].reshape(-1, width)
    flags = rows[:, 2] if width == 3 else 2 * ((rows >= 0).all(1) & rows.any(1))
    own_names = point_names[int(values[0])][: len(rows)]
    points, states = placing.named_points(own_names, np.column_stack([rows[:, :2] * size, flags]))
    placing.check_points(points, states, size)
    centre, extent = values[1:5].reshape(2, 2) * size
    box = np.concatenate([centre - extent / 2, centre + extent / 2])
    return [AircraftLabel(box, points, states, names.size_named(settings.classes[int(values[0])]))]
