"""What the air and the hour add to a training sample: fog, dusk, and the glare of landing lights."""

import cv2
import numpy as np

from airpose.geometry import boxes, crops, rotations
from airpose.keypoints import KEYPOINTS
from airpose_models.data.labels import AircraftLabel
from airpose_models.rendering.randomisation import log_uniform

_TOWARD_CAMERA = -0.6  # of the body's forward axis, along the line of sight
_LIT_SHARE = 0.5
_GLARE_PX = (0.5, 1.6)  # a lens spreads a lamp this far, however small the aircraft is
_NOSE_AND_TIPS = [KEYPOINTS.index(name) for name in ("nose", "left_wing_tip", "right_wing_tip")]


def veiled(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The image (H, W, 3) uint8; or one time in eight, as fog or dusk would show it."""
    if rng.random() > 1 / 8:
        return image
    air = (rng.uniform(150, 235) if rng.random() < 0.7 else rng.uniform(0, 40)) * rng.uniform(0.94, 1.06, 3)
    clearness = rng.uniform(0.25, 0.7)
    return cv2.transform(image, np.column_stack([np.eye(3) * clearness, air * (1 - clearness)]))


def switch_on_lights(
    scene: np.ndarray, label: AircraftLabel, transform: np.ndarray, rng: np.random.Generator, pixel: float = 1
) -> None:
    """Give some aircraft that face the camera landing lights, in place. Real ones would otherwise pass for drones.

    `transform` takes the label's places to the scene, where one pixel of the camera is `pixel` wide.
    """
    if label.attitude is None or not label.placed[_NOSE_AND_TIPS].all():
        return
    axes = rotations.to_matrix(label.attitude)
    if axes[0, 0] > _TOWARD_CAMERA or rng.random() > _LIT_SHARE:
        return
    nose, *tips = crops.apply(transform, label.points[_NOSE_AND_TIPS])
    side, middle = boxes.long_side(crops.apply_to_box(transform, label.box)), (2 * nose + sum(tips)) / 4
    under_nose = nose + transform[:2, :2] @ axes[1:, 2] * 0.03 * boxes.long_side(label.box)
    on_wings = list(middle + (np.array(tips) - middle) * log_uniform(rng, 0.1, 0.5))
    lamps = [[under_nose], on_wings, [under_nose, *on_wings]][rng.integers(3)]
    radius = max(float(side) * log_uniform(rng, 0.005, 0.025), pixel * rng.uniform(*_GLARE_PX))
    colour = log_uniform(rng, 120, 450) * np.array([1, rng.uniform(0.9, 1), rng.uniform(0.7, 1)])
    for lamp in lamps:
        _glow(scene, lamp, radius, colour)


def _glow(scene: np.ndarray, place: np.ndarray, radius: float, colour: np.ndarray) -> None:
    reach = np.concatenate([place - 3 * radius, place + 3 * radius + 1])
    left, top, right, bottom = boxes.clipped(reach, crops.size_of(scene)).astype(int).tolist()
    across, down = np.arange(left, right) + 0.5 - place[0], np.arange(top, bottom) + 0.5 - place[1]
    light = np.outer(np.exp(-0.5 * (down / radius) ** 2), np.exp(-0.5 * (across / radius) ** 2))
    scene[top:bottom, left:right] = np.minimum(scene[top:bottom, left:right] + light[..., None] * colour, 255)
