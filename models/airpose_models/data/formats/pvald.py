"""PVALD as its authors publish it: `Class_keypoints_info_*.npy`, and FGVC-Aircraft's photos in `data/images`."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat

from airpose_models.data.formats import names, placing
from airpose_models.data.formats.plain_pickles import read_objects
from airpose_models.data.formats.problems import Problems
from airpose_models.data.labels import AircraftLabel, LabelledImage, PointState

FILES = "Class_keypoints_info_*.npy"
_ORDER = (
    *("head", "left_wing_tip", "left_wing_front", "right_wing_front", "right_wing_tip", "right_wing_back"),
    *("left_wing_back", "tail_tip", "tail_left", "tail_up", "tail_right", "tail_front"),
)
_SIZES = {1: "large", 2: "medium", 3: "small"}


class _Point(BaseModel):
    x: FiniteFloat
    y: FiniteFloat
    visible: bool
    outside: bool
    img_name: str | None = None


class _Box(BaseModel):
    xmin: FiniteFloat
    ymin: FiniteFloat
    xmax: FiniteFloat
    ymax: FiniteFloat


class _Classes(BaseModel):
    size: Annotated[Literal[1, 2, 3], BeforeValidator(lambda value: int(str(value).removesuffix(".0")))]


class _Record(BaseModel):
    keypoint: Annotated[list[_Point], Field(min_length=len(_ORDER), max_length=len(_ORDER))]
    box: _Box
    classes: _Classes = Field(alias="class")

    def label(self) -> AircraftLabel:
        """Its pixels count from 1, and a box includes its last row and column."""
        triples = np.array([(point.x - 0.5, point.y - 0.5, 1 + point.visible) for point in self.keypoint])
        points, states = placing.named_points(_ORDER, triples)
        for index, point in zip(names.keypoint_indices(_ORDER), self.keypoint, strict=True):
            if point.outside:
                states[index] = PointState.OUTSIDE
        box = np.array([self.box.xmin - 1, self.box.ymin - 1, self.box.xmax, self.box.ymax])
        if (box[2:] <= box[:2]).any():
            raise ValueError("box: it has no area")
        return AircraftLabel(box, points, states, _SIZES[self.classes.size])


def read(file: Path, problems: Problems) -> list[LabelledImage]:
    """The `test` file is the `val` split, as it is for its authors."""
    split, labelled = "train" if names.split_named(file.stem) in ("train", None) else "val", []
    for number, fields in enumerate(read_objects(file)):
        with problems.at(file, f"record {number}"):
            record = _Record.model_validate(fields)
            if not (name := record.keypoint[0].img_name):
                raise ValueError("keypoint.0.img_name: it is missing")
            path = placing.locate(name, [file.parent / "data" / "images", file.parent / "images"])
            labelled.append(LabelledImage(path, (record.label(),), split, single=True))
    return labelled
