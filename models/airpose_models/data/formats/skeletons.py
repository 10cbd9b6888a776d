"""Boxes for keypoints that have none. CVAT and Label Studio give a skeleton only the bounds of its points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from airpose.geometry import boxes
from airpose.keypoints import KEYPOINTS
from airpose_models.data.labels import AircraftLabel, PointState

_EXTREMES = [KEYPOINTS.index(name) for name in ("nose", "tail_cone", "fin_tip", "left_wing_tip", "right_wing_tip")]
_SLACK = 0.1  # of a box's side: how far outside it a point of its own may lie
_LOOSENESS = 1.7


def is_only_skeleton(box: np.ndarray, triples: np.ndarray) -> bool:
    """Whether a box is just the bounds of the rows (K, 3) of x, y and flag, with or without the unlabelled ones."""
    return any(np.abs(boxes.bounding(own[:, :2]) - box).max() < 0.02 for own in (triples[triples[:, 2] > 0], triples))


def boxed(labels: Sequence[AircraftLabel]) -> list[AircraftLabel]:
    """One image's labels, with each skeleton (its box is NaN) joined to the plain box around it, or given its own."""
    done = [label for label in labels if np.isfinite(label.box).all()]
    for skeleton in (label for label in labels if np.isnan(label.box).any()):
        marked = skeleton.states != PointState.UNLABELLED
        plain = [index for index, label in enumerate(done) if not label.states.any()]
        held = {index: _holds(done[index].box, skeleton.points) & marked for index in plain}
        seen = skeleton.states == PointState.VISIBLE
        if whole := [index for index in plain if held[index].any() and held[index][seen].all()]:
            shares = {min(whole, key=lambda index: boxes.area(done[index].box)): marked}
        elif plain and np.any([*held.values()], axis=0)[seen].all() and seen.any():
            # Label Studio merges the points of all of an image's aircraft into one skeleton.
            unshared = np.sum([*held.values()], axis=0) == 1
            shares = {index: own & unshared for index, own in held.items()}
        else:
            done.append(_with_own_box(skeleton, marked))
            continue
        for index, own in shares.items():
            size = done[index].size or skeleton.size
            done[index] = replace(done[index], points=skeleton.points, states=skeleton.states * own, size=size)
    return done


def _holds(box: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (np.abs(points - boxes.centre(box)) <= (0.5 + _SLACK) * (box[2:] - box[:2]) + 1).all(1)


def _with_own_box(skeleton: AircraftLabel, marked: np.ndarray) -> AircraftLabel:
    """The bounds of an aircraft's extremes are nearly its box. Those of fewer points only say where it is."""
    bounds = boxes.bounding(skeleton.points[marked])
    if boxes.long_side(bounds) < 1:
        raise ValueError("a single keypoint needs a box around its aircraft")
    if marked[_EXTREMES].all() and boxes.area(bounds) >= 1:
        return replace(skeleton, box=bounds)
    reach = np.maximum(bounds[2:] - bounds[:2], boxes.long_side(bounds) / 3) * _LOOSENESS / 2
    return replace(
        skeleton, box=np.concatenate([boxes.centre(bounds) - reach, boxes.centre(bounds) + reach]), loose=True
    )
