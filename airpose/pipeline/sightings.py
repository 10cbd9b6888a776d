"""What the pose network says of a box, seen as it is or mirrored and turned. Every look at a crop is taken here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from airpose.attitude.bins import bin_quaternions
from airpose.backends.batching import run_in_batches
from airpose.backends.interface import EMPTY_ESTIMATE, Backend
from airpose.geometry import boxes, crops, rotations
from airpose.geometry.camera import Lens
from airpose.imaging.frames import Frame
from airpose.keypoints import MIRROR_ORDER
from airpose.pipeline.job import Job

_UNSTRETCHED, _MIN_STRETCH = np.eye(2), 0.01
_CROP_EDGE = 1 / 32  # of the width: a peak this near the crop's edge stands for a point beyond it


class Rows:
    """A dataclass whose fields each have a row for each aircraft, or are None."""

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*[None if values is None else values[rows] for values in vars(self).values()])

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
    unstretching: np.ndarray | None = None  # (N, 2, 2): see `Look`; None if no look needed it


class Look(NamedTuple):
    frame: Frame
    outline: np.ndarray  # (P, 2) points of the image that the crop must hold; a box's two corners, if it is not turned
    mirror: bool = False
    turn: float = 0.0  # radians clockwise, after the mirror
    unstretching: np.ndarray | None = None  # (2, 2): undoes a wide lens's stretch, before the mirror


def look_at(job: Job, box: np.ndarray) -> Look:
    """As a camera that was aimed at the box would see it."""
    if lens := Lens.of(job.options, job.frame.size):
        unstretching = lens.unstretching(boxes.centre(box))
        if abs(unstretching - _UNSTRETCHED).max() > _MIN_STRETCH:
            return Look(job.frame, boxes.ellipse(box), unstretching=unstretching)
    return Look(job.frame, box.reshape(2, 2))


class _Cut(NamedTuple):
    transform: np.ndarray  # from the image to the crop
    scale: float  # the larger of its two
    log_stretch: np.float32


def sight(backend: Backend, looks: Sequence[Look], input_size: crops.Size) -> Sightings:
    """Run the pose network on each look, and bring all that it says back to the image."""
    cuts = [_cut(look, input_size) for look in looks]
    finest: dict[Frame, float] = {}
    for look, cut in zip(looks, cuts, strict=True):
        finest[look.frame] = max(finest.get(look.frame, 0), cut.scale)

    def crop(look: Look, cut: _Cut) -> tuple[np.ndarray, np.float32]:
        look.frame.sharpen(finest[look.frame])
        return look.frame.warp(cut.transform, input_size), cut.log_stretch

    outputs = run_in_batches(backend.estimate, map(crop, looks, cuts), backend.max_batch)
    return _in_image(outputs or EMPTY_ESTIMATE, looks, cuts, input_size)


def _cut(look: Look, size: crops.Size) -> _Cut:
    view = (
        crops.mirror_and_turn(look.mirror, look.turn)
        if look.mirror or look.turn or look.unstretching is not None
        else None
    )
    if view is not None and look.unstretching is not None:
        view[:2, :2] = view[:2, :2] @ look.unstretching
    box = boxes.bounding(look.outline if view is None else crops.apply(view, look.outline)).tolist()
    fitting = crops.crop_from_image(box, size)
    transform = fitting if view is None else fitting @ view
    return _Cut(transform, max(fitting[0, 0], fitting[1, 1]), np.float32(crops.log_stretch(fitting)))


def _in_image(
    outputs: dict[str, np.ndarray], looks: Sequence[Look], cuts: Sequence[_Cut], size: crops.Size
) -> Sightings:
    inverses = np.array([cv2.invertAffineTransform(cut.transform[:2]) for cut in cuts]).reshape(-1, 2, 3).mT
    linear, shift = inverses[:, :2], inverses[:, 2:]
    keypoints, bins, box = outputs["keypoints"], None, None
    if "bin_indices" in outputs:
        bins = Bins(bin_quaternions().take(outputs["bin_indices"], 0), outputs["bin_weights"].astype(float))
    for row, look in enumerate(looks):
        if look.mirror:
            keypoints[row] = keypoints[row, MIRROR_ORDER]
        if bins and (look.mirror or look.turn):  # a turn of the image is a roll of the camera
            unturned = rotations.compose(rotations.from_vector(np.array([-look.turn, 0, 0])), bins.quaternions[row])
            bins.quaternions[row] = rotations.mirrored(unturned) if look.mirror else unturned
    if "box" in outputs:
        corners = outputs["box"].reshape(-1, 2, 2) @ linear + shift
        corners.sort(axis=1)
        box = corners.reshape(-1, 4)
    places, (sureness, visible, present) = keypoints[..., :2], keypoints.transpose(2, 0, 1)[2:]
    beyond_crop = np.minimum(places, size - places).min(-1) < _CROP_EDGE * size[0]
    trust = sureness * ((present > 0.5) & ~beyond_crop)
    points, unstretching = places @ linear + shift, None
    if any(look.unstretching is not None for look in looks):
        unstretching = np.array([_UNSTRETCHED if look.unstretching is None else look.unstretching for look in looks])
        for row, look in enumerate(looks):
            if box is not None and look.unstretching is not None:
                # The crop's box lies askew in the image, so its corners reach beyond the aircraft.
                outline = boxes.ellipse(outputs["box"][row]) @ linear[row] + shift[row]
                box[row] = boxes.bounding(np.vstack([outline, points[row, trust[row] > 0.3]]))
    heads = outputs.get("score"), box, outputs.get("size"), bins
    return Sightings(points, trust, visible, present, beyond_crop, *heads, unstretching)
