"""From the line of sight, in which a crop shows an attitude, to the camera's and the world's frames."""

import math

import numpy as np

from airpose.geometry import rotations
from airpose.geometry.crops import Size
from airpose.options import Options


def focal_length_px(image_size: Size, hfov_deg: float) -> float:
    return image_size[0] / 2 / math.tan(math.radians(hfov_deg) / 2)


def camera_from_sight(box: np.ndarray, image_size: Size, hfov_deg: float) -> np.ndarray:
    """The quaternion that turns the optical axis of a centred pinhole to the ray through the box's centre."""
    offset = (box[:2] + box[2:] - image_size) / 2
    return rotations.camera_from_sight([focal_length_px(image_size, hfov_deg), *offset])


def world_from_camera(options: Options) -> np.ndarray | None:
    if options.camera_heading_deg is None:
        return None
    angles = [options.camera_heading_deg, options.camera_pitch_deg or 0, options.camera_roll_deg or 0]
    return rotations.from_euler(np.radians(angles))


def bearing_and_elevation_deg(box: np.ndarray, image_size: Size, options: Options) -> tuple[float, float] | None:
    """Of the box's centre, as seen from the camera; None without the camera's orientation."""
    if (pointing := world_from_camera(options)) is None or options.hfov_deg is None:
        return None
    world_from_sight = rotations.compose(pointing, camera_from_sight(box, image_size, options.hfov_deg))
    north, east, down = rotations.to_matrix(world_from_sight)[:, 0].tolist()
    return math.degrees(math.atan2(east, north)) % 360, math.degrees(math.atan2(-down, math.hypot(north, east)))
