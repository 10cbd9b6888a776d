"""What the pose network says of a box, seen as it is or mirrored and turned. Every look at a crop is taken here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from airpose.attitude.bins import bin_quaternions
from airpose.backends.batching import run_in_batches
from airpose.backends.interface import EMPTY_ESTIMATE, Backend
from airpose.geometry import boxes, crops, rotations
from airpose.imaging.frames import Frame
from airpose.keypoints import MIRROR_ORDER

_CROP_EDGE = 1 / 32  # of the width: a peak this near the crop's edge stands for a point beyond it


class Rows:
    """A dataclass whose fields each have a row for each aircraft, or are None."""

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{name: None if values is None else values[rows] for name, values in vars(self).items()})

    def __setitem__(self, rows: Any, other: Self) -> None:
        for name, values in vars(self).items():
            if values is not None:
                values[rows] = getattr(other, name)


@dataclass(frozen=True)
class Bins(Rows):
    """The heaviest orientation bins."""

    quaternions: np.ndarray  # (N, K, 4)
    weights: np.ndarray  # (N, K)


@dataclass(frozen=True)
class Sightings(Rows):
    """Places are in image pixels. A field is None if the model has no head for it."""

    points: np.ndarray  # (N, 14, 2)
    trust: np.ndarray  # (N, 14) how far each point may be relied on, 0 to 1
    visible: np.ndarray  # (N, 14) probabilities
    present: np.ndarray  # (N, 14) probabilities that the aircraft has the part
    beyond_crop: np.ndarray  # (N, 14) bool: the place only gives the direction
    is_aircraft: np.ndarray | None  # (N,) probabilities
    tight_box: np.ndarray | None  # (N, 4): the crop shows the edges far more finely than the detector saw them
    size: np.ndarray | None  # (N, 3) the probability of each class
    bins: Bins | None


class Look(NamedTuple):
    frame: Frame
    outline: np.ndarray  # (P, 2) points of the image that the crop must hold; a box's two corners, if it is not turned
    mirror: bool = False
    turn: float = 0.0  # radians clockwise, after the mirror


def sight(backend: Backend, looks: Sequence[Look], input_size: crops.Size) -> Sightings:
    """Run the pose network on each look, and bring all that it says back to the image."""
    views = np.array([crops.mirror_and_turn(look.mirror, look.turn) for look in looks]).reshape(-1, 3, 3)
    fittings = [
        crops.crop_from_image(boxes.bounding(crops.apply(view, look.outline)), input_size)
        for look, view in zip(looks, views, strict=True)
    ]
    transforms = np.reshape(fittings, (-1, 3, 3)) @ views
    finest: dict[Frame, float] = {}
    for look, fitting in zip(looks, fittings, strict=True):
        finest[look.frame] = max(finest.get(look.frame, 0), fitting[0, 0], fitting[1, 1])

    def crop(look: Look, fitting: np.ndarray, transform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        look.frame.sharpen(finest[look.frame])
        return look.frame.warp(transform, input_size), np.array(crops.log_stretch(fitting), np.float32)

    outputs = run_in_batches(backend.estimate, map(crop, looks, fittings, transforms), backend.max_batch)
    return _in_image(outputs or EMPTY_ESTIMATE, looks, np.linalg.inv(transforms), input_size)


def _in_image(
    outputs: dict[str, np.ndarray], looks: Sequence[Look], image_from_crop: np.ndarray, input_size: crops.Size
) -> Sightings:
    def brought_back(places: np.ndarray) -> np.ndarray:
        return places @ image_from_crop[:, :2, :2].mT + image_from_crop[:, None, :2, 2]

    keypoints, bins, box = outputs["keypoints"], None, None
    if "bin_indices" in outputs:
        bins = Bins(bin_quaternions()[outputs["bin_indices"]], outputs["bin_weights"].astype(float))
    for row, look in enumerate(looks):
        if look.mirror:
            keypoints[row] = keypoints[row, MIRROR_ORDER]
        if bins and (look.mirror or look.turn):  # a turn of the image is a roll of the camera
            unturned = rotations.compose(rotations.from_vector(np.array([-look.turn, 0, 0])), bins.quaternions[row])
            bins.quaternions[row] = rotations.mirrored(unturned) if look.mirror else unturned
    if "box" in outputs:
        box = np.sort(brought_back(outputs["box"].reshape(-1, 2, 2)), axis=1).reshape(-1, 4)
    places, (sureness, visible, present) = keypoints[..., :2], keypoints.transpose(2, 0, 1)[2:]
    beyond_crop = np.minimum(places, input_size - places).min(-1) < _CROP_EDGE * input_size[0]
    trust = np.where((present > 0.5) & ~beyond_crop, sureness, 0)
    return Sightings(
        brought_back(places), trust, visible, present, beyond_crop, outputs.get("score"), box, outputs.get("size"), bins
    )
