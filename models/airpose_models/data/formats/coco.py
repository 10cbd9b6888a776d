"""COCO keypoint JSON, as CVAT, Label Studio and `airpose predict --coco` write it."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat

from airpose.errors import TrainingInputError
from airpose.geometry import boxes
from airpose.geometry.crops import Size
from airpose_models.data.formats import names, placing
from airpose_models.data.formats.problems import Problems
from airpose_models.data.formats.skeletons import boxed, is_only_skeleton
from airpose_models.data.labels import AircraftLabel, LabelledImage

_Id = int | str
_BOXES_AND_SKELETONS = ("instances_", "person_keypoints_")


class _Image(BaseModel):
    id: _Id
    file_name: str
    path: str | None = None  # from this file's folder
    width: int | None = None
    height: int | None = None


class _Category(BaseModel):
    id: _Id
    name: str
    supercategory: str | None = None
    keypoints: list[str] | None = None


class _Annotation(BaseModel):
    image_id: _Id
    category_id: _Id
    bbox: list[FiniteFloat] | None = None
    keypoints: list[FiniteFloat] | None = None
    iscrowd: bool = False
    attributes: dict[str, Any] | None = None


class _File(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[Any]  # checked one by one, so that each fault is reported


def _split_of(file: Path, given: Path) -> str | None:
    below = given.is_dir() and file.parent != given
    in_folder = names.split_named(file.parent.name) if below or file.name.startswith("_annotations") else None
    return names.split_named(file.stem) or in_folder


def one_for_each_split(files: list[Path], folder: Path) -> list[Path]:
    """Two loose files for one split may be two drafts, unless they are the boxes and the skeletons of one export."""
    owners: dict[str | None, Path] = {}
    for file in (file for file in files if file.parent == folder):
        if (other := owners.setdefault(_split_of(file, folder), file)) not in (file, _twin(file)):
            raise TrainingInputError(f"{folder} holds both {other.name} and {file.name}; name each file to use")
    return files


def with_twin(file: Path) -> list[Path]:
    """The file, and the other half of its export if that lies beside it."""
    return [file, _twin(file)] if file.name.startswith(_BOXES_AND_SKELETONS) and _twin(file).exists() else [file]


def _twin(file: Path) -> Path:
    """CVAT writes rectangles only to `instances_*`, and skeletons only to `person_keypoints_*`."""
    own, other = _BOXES_AND_SKELETONS[:: 1 if file.name.startswith(_BOXES_AND_SKELETONS[0]) else -1]
    return file.with_name(file.name.replace(own, other, 1))


def _check_is_whole(file: Path, categories: list[_Category], used: set[_Id]) -> None:
    """An export of one kind of shape still lists the labels of the other kind, whose aircraft it has dropped."""
    if not file.name.startswith(_BOXES_AND_SKELETONS) or _twin(file).exists():
        return
    if file.name.startswith(_BOXES_AND_SKELETONS[0]):
        dropped = names.has_aircraft_points([one.name for one in categories if one.supercategory])
    else:
        unused = {one.id: one.name for one in categories if not one.keypoints and one.id not in used}
        dropped = any(names.is_aircraft(name) for name in unused.values())
    if dropped:
        raise ValueError(
            f"its labels are of both rectangles and skeletons, and CVAT exports only one kind at a time. "
            f"Export both COCO 1.0 and COCO Keypoints 1.0, so that {_twin(file).name} lies beside it"
        )


def read(content: dict[str, Any], file: Path, given: Path, problems: Problems) -> list[LabelledImage]:
    parsed = _File.model_validate(content)
    images, categories = {image.id: image for image in parsed.images}, {one.id: one for one in parsed.categories}
    if len(images) < len(parsed.images):
        raise ValueError("images: two images have the same id")
    by_image: dict[_Id, list[tuple[int, _Annotation]]] = defaultdict(list)
    for number, fields in enumerate(parsed.annotations):
        with problems.at(file, f"annotations[{number}]"):
            annotation = _Annotation.model_validate(fields)
            for field, known in (("image_id", images), ("category_id", categories)):
                if getattr(annotation, field) not in known:
                    raise ValueError(f"{field}: there is none with the id {getattr(annotation, field)!r}")
            by_image[annotation.image_id].append((number, annotation))
    used = {annotation.category_id for own in by_image.values() for _, annotation in own}
    _check_is_whole(file, parsed.categories, used)
    wanted = _aircraft_categories(parsed.categories, used)

    labelled, folders = [], _image_folders(file)
    for index, image in enumerate(parsed.images):
        with problems.at(file, f"images[{index}]"):
            path, size = _found(image, folders)
            labels = []
            for number, annotation in by_image[image.id]:
                if annotation.category_id in wanted:
                    with problems.at(file, f"annotations[{number}] ({image.file_name})"):
                        label = _label(annotation, categories[annotation.category_id], size)
                        labels.append(replace(label, difficult=annotation.iscrowd))
            labelled.append(LabelledImage(path, tuple(boxed(labels)), _split_of(file, given), size=size))
    return labelled


def _aircraft_categories(listed: list[_Category], used: set[_Id]) -> set[_Id]:
    skeletons = [one for one in listed if names.has_aircraft_points(one.keypoints or ())]
    # Label Studio calls its skeleton `default`, and gives the boxes another category, whatever its name.
    others = [one for one in listed if one not in skeletons and (one.id in used or names.is_aircraft(one.name))]
    try:
        titles, groups = ({one.id: getattr(one, field) or "" for one in others} for field in ("name", "supercategory"))
        if any(names.is_aircraft(one.name) for one in skeletons) and not any(map(names.is_aircraft, titles.values())):
            if unclear := names.unclear_classes(titles.values()):
                raise ValueError(names.doubt_about(unclear))
            titles = {}
        wanted = {one.id for one in skeletons} | names.aircraft_classes(titles, groups)
        for category in listed:
            if category.id in wanted & used:
                names.keypoint_indices(category.keypoints or ())
    except ValueError as error:
        raise ValueError(f"categories: {error}") from error
    return wanted


def _image_folders(file: Path) -> list[Path]:
    """CVAT has `images/SUBSET` beside `annotations`, and COCO itself has `SUBSET` there."""
    subset, root = file.stem.removeprefix("person_keypoints_").removeprefix("instances_"), file.resolve().parent.parent
    in_annotations = file.resolve().parent.name == "annotations"
    beside = [root / "images" / subset, root / subset, root / "images", root] if in_annotations else []
    return [file.parent, *(folder for folder in [file.parent / "images", *beside] if folder.is_dir())]


def _found(image: _Image, folders: list[Path]) -> tuple[Path, Size]:
    own = folders[0] / (image.path or image.file_name)
    try:
        path = own if own.is_file() else placing.locate(image.file_name, folders)
    except ValueError as error:
        raise ValueError(f"file_name: {error}") from error
    size = placing.upright_size(path)
    # Label Studio states the size before any EXIF turn, but places its labels on the upright image.
    if image.width and image.height and sorted(size) != sorted((image.width, image.height)):
        raise ValueError(f"width and height: {image.width}x{image.height}, but {path} is {size[0]}x{size[1]}")
    return path, size


def _label(annotation: _Annotation, category: _Category, size: Size) -> AircraftLabel:
    own_names, values = category.keypoints or [], annotation.keypoints or []
    if values and len(values) != 3 * len(own_names):
        raise ValueError(f"keypoints: {len(values)} numbers, but its category names {len(own_names)} points of 3 each")
    triples = np.reshape(values, (-1, 3))
    points, states = placing.named_points(own_names[: len(triples)], triples)
    placing.check_points(points, states, size)
    stated = str((annotation.attributes or {}).get("size") or category.name)
    label = AircraftLabel(np.full(4, np.nan), points, states, names.size_named(stated))
    if not annotation.bbox and states.any():
        return label
    if len(annotation.bbox or ()) != 4:
        raise ValueError("bbox: it needs x, y, width and height")
    corner, extent = np.reshape(annotation.bbox or [], (2, 2))
    box = np.concatenate([corner, corner + extent])
    if states.any() and is_only_skeleton(box, triples):
        return label
    if extent.min() <= 0:
        raise ValueError(f"bbox: {annotation.bbox} has no area; it is x, y, width and height")
    if not boxes.area(boxes.clipped(box, size)):
        raise ValueError(f"bbox: {annotation.bbox} lies outside the {size[0]}x{size[1]} image")
    return replace(label, box=box)
