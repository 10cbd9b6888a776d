"""A camera's lens and orientation: from pixels to rays, and from the line of sight to the other frames."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airpose.geometry import rotations
from airpose.geometry.crops import Size
from airpose.options import ImageOptions

_NEWTON_STEPS = 8


def focal_length_px(image_size: Size, hfov_deg: float) -> float:
    return image_size[0] / 2 / math.tan(math.radians(hfov_deg) / 2)


class Lens(NamedTuple):
    """A centred pinhole, with OpenCV's first term of radial distortion."""

    size: Size
    focal_px: float
    k1: float = 0.0

    @classmethod
    def of(cls, options: ImageOptions, size: Size) -> "Lens | None":
        return (
            cls(size, focal_length_px(size, options.hfov_deg), options.distortion or 0.0) if options.hfov_deg else None
        )

    @property
    def hfov_deg(self) -> float:
        return math.degrees(2 * math.atan(self.size[0] / 2 / self.focal_px))

    @property
    def _widest(self) -> float:
        """The radius on the unit plane near which a barrel folds back on itself."""
        return 0.9 / math.sqrt(-3 * self.k1) if self.k1 < 0 else math.inf

    def rays(self, pixels: ArrayLike) -> np.ndarray:
        """Pixels (..., 2) to rays (..., 3) in the camera frame, whose x is 1."""
        plane = (np.asarray(pixels) - np.divide(self.size, 2)) / self.focal_px
        if self.k1:
            seen = radius = np.sqrt(np.vecdot(plane, plane, keepdims=True)) + 1e-12
            for _ in range(_NEWTON_STEPS):
                radius = np.minimum(radius, self._widest)
                radius = radius - (radius + self.k1 * radius**3 - seen) / (1 + 3 * self.k1 * radius**2)
            plane = plane * radius / seen
        return np.concatenate([np.ones_like(plane[..., :1]), plane], axis=-1)

    def pixels(self, rays: np.ndarray) -> np.ndarray:
        """The inverse of `rays`. What is behind the camera, or past a barrel's fold, lies far outside the image."""
        plane = rays[..., 1:] / np.maximum(rays[..., :1], 1e-3 * np.linalg.norm(rays, axis=-1, keepdims=True))
        squared = np.vecdot(plane, plane, keepdims=True)
        held = np.minimum(squared, self._widest**2)
        return plane * (1 + self.k1 * held) * self.focal_px + np.divide(self.size, 2)

    def camera_from_sight(self, pixel: ArrayLike) -> np.ndarray:
        """The quaternion that turns the optical axis to the ray through a pixel."""
        return rotations.camera_from_sight(self.rays(pixel))

    def pixels_per_radian(self, pixel: ArrayLike) -> np.ndarray:
        """(2, 2): how the image draws a small thing there. A wide lens stretches it away from the middle."""
        _, y, z = self.rays(pixel).tolist()
        squared = y * y + z * z
        across = self.focal_px * (1 + self.k1 * squared) * math.sqrt(1 + squared)
        outward = self.focal_px * max(1 + 3 * self.k1 * squared, 0.15) * (1 + squared)
        excess = (outward - across) / (squared + 1e-12)
        return np.array([[across + excess * y * y, excess * y * z], [excess * y * z, across + excess * z * z]])

    def unstretching(self, pixel: ArrayLike) -> np.ndarray:
        """(2, 2): gives a thing there its true proportions, and keeps its area."""
        (a, b), (_, d) = self.pixels_per_radian(pixel).tolist()
        return np.array([[d, -b], [-b, a]]) / math.sqrt(a * d - b * b)

    def angle_of(self, length_px: float, pixel: ArrayLike) -> float:
        """In radians, of a length there whose stretch has been undone."""
        (a, b), (_, d) = self.pixels_per_radian(pixel).tolist()
        return length_px / math.sqrt(a * d - b * b)


def world_from_camera(options: ImageOptions) -> np.ndarray | None:
    if options.camera_heading_deg is None:
        return None
    return _pointing(options.camera_heading_deg, options.camera_pitch_deg or 0, options.camera_roll_deg or 0)


@lru_cache(256)
def _pointing(*angles_deg: float) -> np.ndarray:
    return rotations.from_euler(np.radians(angles_deg))


def bearing_and_elevation(directions: np.ndarray) -> np.ndarray:
    """North, east and down (..., 3) to radians (..., 2), clockwise from north and above the horizon."""
    north, east, down = np.moveaxis(directions, -1, 0)
    return np.stack([np.arctan2(east, north), np.arctan2(-down, np.hypot(north, east))], axis=-1)


def direction_of(bearing: float, elevation: float) -> np.ndarray:
    """(3,): the unit vector, from radians."""
    level = math.cos(elevation)
    return np.array([level * math.cos(bearing), level * math.sin(bearing), -math.sin(elevation)])
