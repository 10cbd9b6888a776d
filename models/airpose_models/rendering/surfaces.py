"""Surface maps: for each pixel of a sprite, the place on the airframe that it shows.

A map is (H, W, 4) uint8 at half the sprite's size. Its first three channels are x, y and z in the body frame, and
the last is coverage, by which the others are premultiplied so that a map can be resampled like any image.
"""

from pathlib import Path

import cv2
import numpy as np

from airpose.geometry import crops, rotations
from airpose_models.rendering.views import View

SPRITE_FROM_SURFACE = crops.scaling(2)
_REACH = np.array([0.7, 0.7, 0.3], np.float32)  # in extents from the body's origin: what 0 and 255 stand for


def surface_path(sprite: Path) -> Path:
    return sprite.parent.parent / "surfaces" / sprite.name


def surface_map(depth: np.ndarray, covered: np.ndarray, plane_from_buffer: np.ndarray, view: View) -> np.ndarray:
    """From a depth buffer and its coverage, both (H, W) at the sprite's own size."""
    rows, columns = np.nonzero(covered)
    rays = np.column_stack([np.ones(len(rows)), crops.apply(plane_from_buffer, np.column_stack([columns, rows]))])
    in_camera = rays * depth[rows, columns, None] - [view.distance, 0, 0]
    places = in_camera @ rotations.to_matrix(view.camera_from_body) / view.stretch
    full = np.zeros((*depth.shape, 4), np.uint8)
    full[rows, columns, :3], full[rows, columns, 3] = (127.5 * (1 + places / _REACH)).clip(0, 255).round(), 255
    return cv2.resize(full, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def places_and_coverage(surface: np.ndarray, mirrored: bool) -> np.ndarray:
    """A map (H, W, 4) to (4, H, W) float: x, y and z in extents, and coverage from 0 to 1."""
    coverage = surface[..., 3:].astype(np.float32)
    places = (2.0 * surface[..., :3] / np.maximum(coverage, 1) - 1) * _REACH * [1, -1 if mirrored else 1, 1]
    return np.dstack([places, coverage / 255]).transpose(2, 0, 1)
