"""Labelled images in memory, and the exact effect of a mirror, turn or scale on their labels."""

import math
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from airpose.geometry import boxes, crops, rotations
from airpose.keypoints import KEYPOINTS, MIRROR_ORDER
from airpose_models.data.coarse_views import CoarseView

_LOOSE_BOX_SHRINK = 0.7


class PointState(IntEnum):
    UNLABELLED = 0
    VISIBLE = 1
    HIDDEN = 2  # behind something, at a known place
    GUESSED = 3  # behind something; the place is too rough to learn from
    OUTSIDE = 4  # beyond the image; the place means nothing
    ABSENT = 5  # the aircraft has no such part


@dataclass(frozen=True)
class AircraftLabel:
    """What is known of one aircraft. Places are in pixels; attitudes are relative to the line of sight."""

    box: np.ndarray  # (4,)
    points: np.ndarray = field(default_factory=lambda: np.zeros((len(KEYPOINTS), 2)))
    states: np.ndarray = field(default_factory=lambda: np.zeros(len(KEYPOINTS), int))  # of PointState
    size: str | None = None
    attitude: np.ndarray | None = None  # (4,) quaternion
    coarse_attitude: np.ndarray | None = None  # (4,) quaternion, good to about 30 degrees
    loose: bool = False  # the box only says roughly where the aircraft is
    variant: str | None = None  # the type of aircraft
    difficult: bool = False  # too hard to tell: it counts as neither an aircraft nor background
    truncated: bool | None = None  # cut by the frame or partly hidden; None if the labels do not say
    view: CoarseView | None = None

    @property
    def placed(self) -> np.ndarray:
        """(14,) bool: the points whose place can be trusted."""
        return (self.states == PointState.VISIBLE) | (self.states == PointState.HIDDEN)

    @property
    def any_attitude(self) -> np.ndarray | None:
        return self.coarse_attitude if self.attitude is None else self.attitude

    def tightened(self, share: float = _LOOSE_BOX_SHRINK) -> "AircraftLabel":
        """With a loose box shrunk to about the aircraft's size."""
        if not self.loose:
            return self
        corners = self.box.reshape(2, 2)
        return replace(self, box=(corners.mean(0) + (corners - corners.mean(0)) * share).ravel())

    def rough_outline(self) -> np.ndarray:
        """(N, 2) points that fill the box and turn about as the aircraft would: an ellipse, and the keypoints."""
        return np.vstack([boxes.ellipse(self.box), self.points[self.placed].clip(self.box[:2], self.box[2:])])

    def moved(self, similarity: np.ndarray, outline: np.ndarray) -> "AircraftLabel":
        """The label after a mirror, turn, scale and shift of its image. The new box bounds the (N, 2) `outline`."""
        mirror = np.linalg.det(similarity) < 0
        order = MIRROR_ORDER if mirror else slice(None)
        # A turn of the image is a roll of the camera. The image's y axis is the one that a mirror leaves alone.
        turn = rotations.from_euler([0, 0, math.atan2(-similarity[0, 1], similarity[1, 1])])

        def turned(attitude: np.ndarray | None) -> np.ndarray | None:
            if attitude is None:
                return None
            return rotations.canonical(rotations.compose(turn, rotations.mirrored(attitude) if mirror else attitude))

        return replace(
            self,
            box=boxes.bounding(crops.apply(similarity, outline)),
            points=crops.apply(similarity, self.points)[order],
            states=self.states[order],
            attitude=turned(self.attitude),
            coarse_attitude=turned(self.coarse_attitude),
            view=self.view and self.view.moved(similarity),
        )


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    aircraft: tuple[AircraftLabel, ...]
    split: str | None = None
    single: bool = False  # only the main aircraft is labelled, so other finds are not mistakes
    size: crops.Size | None = field(default=None, compare=False)  # of the upright image, if its reader has decoded it

    def without_difficult(self) -> "LabelledImage":
        return replace(self, aircraft=tuple(label for label in self.aircraft if not label.difficult))

    @property
    def has_points(self) -> bool:
        return any(label.placed.any() for label in self.aircraft)


class Picture(NamedTuple):
    """A labelled image in memory."""

    pixels: np.ndarray  # (H, W, 3) uint8 RGB, or (H, W, 4) for a sprite
    aircraft: tuple[AircraftLabel, ...]
    surface: np.ndarray | None = None  # a sprite's; see `airpose_models.rendering.surfaces`
