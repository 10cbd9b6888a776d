"""Reads and writes `labels.json`; docs/data.md gives the format."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, FiniteFloat, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from airpose.errors import TrainingInputError, describe_invalid
from airpose.geometry import rotations
from airpose.keypoints import KEYPOINTS
from airpose.options import Box
from airpose.system.files import replacing
from airpose_models.data.coarse_views import CoarseView
from airpose_models.data.labels import AircraftLabel, LabelledImage, PointState

LABELS_NAME = "labels.json"
# The lists that have an entry for each box, and the field of a label that each fills.
_LISTS = {"difficult": "difficult", "truncated": "truncated", "views": "view"}


def _known_keypoint(name: str) -> str:
    if name not in KEYPOINTS:
        raise ValueError(f"unknown keypoint; the names are {', '.join(KEYPOINTS)}")
    return name


def _non_zero(quaternion: tuple[float, ...]) -> tuple[float, ...]:
    if not any(quaternion):
        raise ValueError("a quaternion cannot be zero")
    return quaternion


_Quaternion = Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat], AfterValidator(_non_zero)]
_Name = Annotated[str, AfterValidator(_known_keypoint)]


class _AircraftRecord(BaseModel):
    box_xyxy: Box | None = None
    keypoints: dict[_Name, tuple[FiniteFloat, FiniteFloat, Literal["visible", "hidden", "outside"]]] | None = None
    absent_keypoints: list[_Name] = []
    hidden_points_placed: bool = False
    size: Literal["small", "medium", "large"] | None = None
    attitude_wxyz: _Quaternion | None = None
    coarse_attitude_wxyz: _Quaternion | None = None
    loose: bool = False
    variant: str | None = None

    def label(self) -> AircraftLabel:
        points, states = np.zeros((len(KEYPOINTS), 2)), np.zeros(len(KEYPOINTS), int)
        for name, (x, y, state) in (self.keypoints or {}).items():
            guessed = state == "hidden" and not self.hidden_points_placed
            points[KEYPOINTS.index(name)] = x, y
            states[KEYPOINTS.index(name)] = PointState.GUESSED if guessed else PointState[state.upper()]
        states[[KEYPOINTS.index(name) for name in self.absent_keypoints]] = PointState.ABSENT
        attitude, coarse = (q and rotations.canonical(q) for q in (self.attitude_wxyz, self.coarse_attitude_wxyz))
        return AircraftLabel(
            np.array(self.box_xyxy), points, states, self.size, attitude, coarse, self.loose, self.variant
        )


class _ImageRecord(_AircraftRecord):
    file: str
    split: str | None = None
    boxes_xyxy: list[Box] | None = None
    aircraft: list[_AircraftRecord] | None = None
    difficult: list[bool] | None = None
    truncated: list[bool | None] | None = None
    views: list[CoarseView | None] | None = None

    def labels(self) -> list[AircraftLabel]:
        labels = self._aircraft()
        for key, field in _LISTS.items():
            if values := getattr(self, key):
                if len(values) != len(labels):
                    raise TrainingInputError(f"{self.file} has {len(labels)} boxes, but {len(values)} entries in {key}")
                labels = [replace(label, **{field: value}) for label, value in zip(labels, values, strict=True)]
        return labels

    def _aircraft(self) -> list[AircraftLabel]:
        if self.box_xyxy:
            return [self.label()]
        if self.aircraft is not None and all(record.box_xyxy for record in self.aircraft):
            return [record.label() for record in self.aircraft]
        if self.boxes_xyxy is None:
            raise TrainingInputError(f"{self.file} has neither box_xyxy nor boxes_xyxy")
        return [AircraftLabel(np.array(box), loose=self.loose) for box in self.boxes_xyxy]


def read_labels(path: Path) -> list[LabelledImage]:
    """Read a labels file, or the `labels.json` of a folder."""
    path = path / LABELS_NAME if path.is_dir() else path
    try:
        return labels_in(json.loads(path.read_bytes()), path)
    except (OSError, ValueError) as error:
        raise TrainingInputError(f"{path}: {error}") from error


def labels_in(content: Any, path: Path) -> list[LabelledImage]:
    """From the parsed JSON of the labels file at `path`."""
    try:
        records = TypeAdapter(list[_ImageRecord]).validate_python(content)
    except ValidationError as error:
        raise TrainingInputError(f"{path}: {describe_invalid(error.errors())}") from error
    return [
        LabelledImage(path.parent / record.file, tuple(record.labels()), record.split, record.box_xyxy is not None)
        for record in records
    ]


def _aircraft_record(label: AircraftLabel) -> dict[str, Any]:
    states = {name: PointState(state) for name, state in zip(KEYPOINTS, label.states, strict=True)}
    keypoints = {
        name: [*point, "hidden" if state is PointState.GUESSED else state.name.lower()]
        for (name, state), point in zip(states.items(), label.points.round(2).tolist(), strict=True)
        if state not in (PointState.UNLABELLED, PointState.ABSENT)
    }
    attitudes = {"attitude_wxyz": label.attitude, "coarse_attitude_wxyz": label.coarse_attitude}
    return {
        "box_xyxy": label.box.round(2).tolist(),
        "keypoints": keypoints or None,
        "absent_keypoints": [name for name, state in states.items() if state is PointState.ABSENT],
        "hidden_points_placed": PointState.GUESSED not in states.values(),
        "size": label.size,
        "loose": label.loose,
    } | {key: value.round(6).tolist() for key, value in attitudes.items() if value is not None}


def write_labels(folder: Path, images: Iterable[LabelledImage]) -> None:
    """Write `labels.json`. Images inside the folder are named relative to it, and others by their full path."""
    records = []
    for image in images:
        file = image.path.relative_to(folder) if image.path.is_relative_to(folder) else image.path.resolve()
        aircraft = [_aircraft_record(label) for label in image.aircraft]
        many = {"boxes_xyxy": [record["box_xyxy"] for record in aircraft], "aircraft": aircraft}
        lists = {key: [getattr(label, field) for label in image.aircraft] for key, field in _LISTS.items()}
        lists = {
            key: values for key, values in lists.items() if any(values) or (key == "truncated" and False in values)
        }
        named = {"file": file.as_posix(), "split": image.split}
        records.append(named | (aircraft[0] if image.single else many) | to_jsonable_python(lists, exclude_none=True))
    with replacing(folder / LABELS_NAME) as partial:
        partial.write_text("[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n")
