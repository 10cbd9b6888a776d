"""Where the camera stands relative to an aircraft, and what it sees from there."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from airpose.geometry import rotations
from airpose_models.rendering.randomisation import Randomisation, Switches, log_uniform, stream


class Attitudes(StrEnum):
    MIXED = "mixed"  # mostly as seen from the ground, and some from the whole sphere
    SPHERE = "sphere"


@dataclass(frozen=True)
class View:
    """The camera looks at the body's origin. Lengths are in units of the aircraft's extent."""

    camera_from_body: np.ndarray  # (4,) quaternion
    distance: float
    up: np.ndarray  # (3,) toward the zenith, in the camera frame
    stretch: np.ndarray  # (3,) factors along the body's axes

    def to_camera(self, body_points: np.ndarray) -> np.ndarray:
        """(N, 3) in the camera frame."""
        return (body_points * self.stretch) @ rotations.to_matrix(self.camera_from_body).T + [self.distance, 0, 0]


def project(camera_points: np.ndarray) -> np.ndarray:
    """(N, 2) on the image plane at unit focal length, with the optical axis at (0, 0)."""
    return camera_points[:, 1:] / camera_points[:, :1]


def _attitudes_deg(rng: np.random.Generator) -> tuple[list[float], list[float]]:
    """Yaw, pitch and roll of the aircraft, and of a camera that faces north, for a view from the ground or a tower."""
    heading = rng.choice([-90, 90]) + rng.normal(0, 25) if rng.random() < 0.4 else rng.uniform(-180, 180)
    if rng.random() < 0.55:  # on or near a runway
        return [heading, rng.normal(2, 4), rng.normal(0, 2)], [0, rng.normal(2, 7), rng.normal(0, 2)]
    return [heading, rng.normal(4, 10), rng.normal(0, 24)], [0, rng.triangular(-35, 12, 75), rng.normal(0, 4)]


def random_view(seed: int, switches: Switches, attitudes: Attitudes) -> View:
    rng = stream(seed, Randomisation.CAMERA_ANGLE)
    if Randomisation.CAMERA_ANGLE not in switches:
        world_from_body, world_from_camera = rotations.from_euler(np.radians([[70, 0, 0], [0, 15, 0]]))
    elif attitudes is Attitudes.SPHERE or rng.random() < 0.3:
        world_from_camera = rotations.from_euler([0, rng.uniform(-1.2, 1.2), 0])
        world_from_body = rotations.canonical(rng.normal(size=4))
    else:
        world_from_body, world_from_camera = rotations.from_euler(np.radians(_attitudes_deg(rng)))
    camera_from_world = rotations.inverse(world_from_camera)

    # At one size in the image, a shorter lens means a nearer camera and stronger perspective.
    distance = 5.0
    if Randomisation.FOCAL_LENGTH in switches:
        distance = log_uniform(stream(seed, Randomisation.FOCAL_LENGTH), 1.3, 18)
    stretch = np.ones(3)
    if Randomisation.STRETCH in switches:
        stretch += stream(seed, Randomisation.STRETCH).uniform(0, 0.1, 3)
    up = -rotations.to_matrix(camera_from_world)[:, 2]
    return View(rotations.canonical(rotations.compose(camera_from_world, world_from_body)), distance, up, stretch)
