"""What both ways of calibrating share: the camera's five unknowns, their fit, and whether the data decide them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from airpose.errors import InvalidRequestError
from airpose.geometry import rotations
from airpose.geometry.camera import Lens
from airpose.geometry.crops import Size

UNKNOWNS = 5  # heading, pitch and roll in radians, the focal length's log, and the distortion at the picture's side
_MAX_STEPS = 40
_DISTORTION_SIGMA = 0.12  # the share by which a lens of 90 degrees pulls in the picture's sides
_MAX_SIGMA_DEG = {"heading": 1.0, "pitch": 1.0, "roll": 2.0}
_MAX_FOCAL_SIGMA = 0.06


class CameraFit(BaseModel):
    hfov_deg: float
    distortion: float
    camera_heading_deg: float
    camera_pitch_deg: float
    camera_roll_deg: float
    error_px: float  # the root of the mean squared distance between what was seen and what the fit expects
    uncertainty_deg: dict[str, float]  # of `heading`, `pitch`, `roll` and `hfov`, 9 times in 10


class Solution(NamedTuple):
    values: np.ndarray  # the camera's unknowns, and then any others
    cost: float  # the sum of the squared residuals
    sigmas: np.ndarray


def lens_of(values: np.ndarray, size: Size) -> Lens:
    focal_px = math.exp(min(max(values[3], 3), 14))
    return Lens(size, focal_px, values[4] * (2 * focal_px / size[0]) ** 2)


def projected(values: np.ndarray, offsets: np.ndarray, size: Size) -> np.ndarray:
    """North, east and down from the camera (N, 3) to pixels (N, 2)."""
    return lens_of(values, size).pixels(offsets @ rotations.to_matrix(rotations.from_euler(values[:3])))


def distortion_prior(values: np.ndarray, size: Size) -> float:
    """As a residual. A long lens distorts little."""
    return values[4] / (_DISTORTION_SIGMA * min(size[0] / 2 / lens_of(values, size).focal_px + 0.1, 1))


def aimed(offsets: np.ndarray, pixels: np.ndarray, lens: Lens) -> np.ndarray:
    """The unknowns of the camera with this lens whose rays best meet the directions, by Kabsch's method."""
    rays, directions = (own / np.linalg.norm(own, axis=-1, keepdims=True) for own in (lens.rays(pixels), offsets))
    left, _, right = np.linalg.svd(directions.T @ rays)
    axes = left * [1, 1, np.linalg.det(left @ right)] @ right
    angles = math.atan2(axes[1, 0], axes[0, 0]), -math.asin(axes[2, 0].clip(-1, 1)), math.atan2(*axes[2, 1:])
    return np.array([*angles, math.log(lens.focal_px), 0])


def least_squares(residuals: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> Solution:
    """Levenberg and Marquardt's method. The residuals are in units of their own errors."""
    values, damping, own = start, 1e-4, residuals(start)
    for _ in range(_MAX_STEPS):
        slopes = np.array([(residuals(values + step) - own) * 1e6 for step in 1e-6 * np.eye(len(values))])
        normal = slopes @ slopes.T + 1e-9 * np.eye(len(values))
        while damping < 1e6:
            tried = values - np.linalg.solve(normal + damping * np.diag(normal.diagonal()), slopes @ own)
            if (gain := own @ own - (new := residuals(tried)) @ new) > 0:
                values, own, damping = tried, new, damping / 30
                break
            damping *= 10
        if not gain > 1e-3:
            break
    return Solution(values, float(own @ own), np.sqrt(np.abs(np.linalg.inv(normal).diagonal())))


def decided(solution: Solution, size: Size, error_px: float, advice: str) -> CameraFit:
    """Raises, with the advice, if the data leave an unknown open."""
    lens, sigmas = (
        lens_of(solution.values, size),
        dict(zip(_MAX_SIGMA_DEG, np.degrees(solution.sigmas[:3]), strict=True)),
    )
    vague = [name for name, sigma in sigmas.items() if not sigma <= _MAX_SIGMA_DEG[name]]
    if vague := vague + ([] if solution.sigmas[3] <= _MAX_FOCAL_SIGMA else ["lens"]):
        raise InvalidRequestError(f"the data cannot decide the camera's {' and '.join(vague)}. {advice}")
    sigmas["hfov"] = math.degrees(math.sin(math.radians(lens.hfov_deg)) * solution.sigmas[3])
    heading, pitch, roll = np.degrees(rotations.to_euler(rotations.from_euler(solution.values[:3]))).tolist()
    return CameraFit(
        hfov_deg=round(lens.hfov_deg, 3),
        distortion=round(min(max(lens.k1, -10), 10), 4),
        camera_heading_deg=round(heading % 360, 3),
        camera_pitch_deg=round(pitch, 3),
        camera_roll_deg=round(roll, 3),
        error_px=round(error_px, 2),
        uncertainty_deg={name: round(1.645 * sigma, 2) for name, sigma in sigmas.items()},
    )
