"""Ties labels to their images: finds the file, and checks that boxes and points lie in it."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from airpose.errors import AirPoseError
from airpose.geometry import boxes
from airpose.geometry.crops import Size
from airpose.imaging.frames import Frame
from airpose.keypoints import KEYPOINTS
from airpose.system.parallel import ordered_map, usable_cores
from airpose_models.data.formats.names import keypoint_indices
from airpose_models.data.formats.problems import Problems
from airpose_models.data.labels import LabelledImage, PointState

_STATE_BY_FLAG = {0: PointState.UNLABELLED, 1: PointState.GUESSED, 2: PointState.VISIBLE}  # COCO's, and YOLO's
_EDGE_SLACK = 0.05  # of the image's side


def locate(name: str, folders: Sequence[Path]) -> Path:
    """Labelling tools write paths of their own machine, so the longest end of the path that exists is taken."""
    parts = PureWindowsPath(name).parts  # splits at either slash
    ends = [Path(name), *(Path(*parts[start:]) for start in range(bool(PureWindowsPath(name).anchor), len(parts)))]
    if found := next((folder / end for end in ends for folder in folders if (folder / end).exists()), None):
        return found
    raise ValueError(f"{name} is not in {' or '.join(map(str, dict.fromkeys(folders)))}")


def named_points(names: Sequence[str], triples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows (K, 3) of x, y and a flag of 0, 1 or 2, to points (14, 2) and their states (14,)."""
    points, states = np.zeros((len(KEYPOINTS), 2)), np.zeros(len(KEYPOINTS), int)
    for name, index, (x, y, flag) in zip(names, keypoint_indices(names), triples.tolist(), strict=True):
        if flag not in _STATE_BY_FLAG:
            raise ValueError(
                f"keypoints: {name} has the flag {flag:g}; it is 0 (unlabelled), 1 (hidden) or 2 (visible)"
            )
        if index is not None and flag:
            points[index], states[index] = (x, y), _STATE_BY_FLAG[flag]
    return points, states


def check_points(points: np.ndarray, states: np.ndarray, size: Size) -> None:
    beyond = (np.abs(points / size - 0.5) > 0.5 + _EDGE_SLACK).any(1) & (states == PointState.VISIBLE)
    for index in np.flatnonzero(beyond):
        x, y = points[index]
        raise ValueError(
            f"keypoints: {KEYPOINTS[index]} is visible at {x:g},{y:g}, outside the {size[0]}x{size[1]} image"
        )


def upright_size(path: Path) -> Size:
    """By a coarse decoding, which also shows a file that is cut short."""
    return Frame(path, min_side=1).size


def check_images(images: Iterable[LabelledImage]) -> None:
    """Every file decodes, and shows some of each of its boxes."""

    def faults(image: LabelledImage) -> list[tuple[Path, str]]:
        try:
            width, height = image.size or upright_size(image.path)
        except AirPoseError as error:
            return [(image.path, str(error))]
        beyond = [one.box for one in image.aircraft if not boxes.area(boxes.clipped(one.box, (width, height)))]
        return [
            (image.path, f"the box {box.round(1).tolist()} lies outside the {width}x{height} image") for box in beyond
        ]

    problems = Problems()
    for found in ordered_map(faults, images, usable_cores()):
        for path, fault in found:
            problems.add(path, fault)
    problems.raise_any()
