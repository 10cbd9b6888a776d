"""Finds a camera's orientation and lens from landmarks: pixels whose places are known."""

import math

import numpy as np

from airpose.errors import InvalidRequestError
from airpose.geometry.camera import Lens, focal_length_px
from airpose.geometry.crops import Size
from airpose.options import Place
from airpose.world.fitting import (
    UNKNOWNS,
    CameraFit,
    Solution,
    aimed,
    decided,
    distortion_prior,
    least_squares,
    projected,
)
from airpose.world.flights import offsets_of
from airpose.world.landmark_file import Landmarks

_MIN_LANDMARKS = 4
_CLICK_PX = 1.0
_MAX_ERROR_DEG, _MAX_ERROR_PX = 0.3, 4.0  # a landmark that is further off by both is a mistake
_ADVICE = "Spread the landmarks across the picture, from side to side and at several heights"


def from_landmarks(landmarks: Landmarks, size: Size, place: Place) -> CameraFit:
    if (count := len(landmarks.lines)) < _MIN_LANDMARKS:
        raise InvalidRequestError(f"the data cannot decide: that takes {_MIN_LANDMARKS} landmarks or more, not {count}")
    if len(outside := np.flatnonzero(((landmarks.pixels < 0) | (landmarks.pixels > size)).any(1))):
        raise InvalidRequestError(
            f"the landmark on line {landmarks.lines[outside[0]]} lies outside {size[0]}x{size[1]} pixels"
        )
    latitudes, longitudes, altitudes = landmarks.places.T
    offsets, pixels = offsets_of(latitudes, longitudes, altitudes, place), landmarks.pixels
    if len(close := np.flatnonzero(np.linalg.norm(offsets, axis=1) < 1)):
        raise InvalidRequestError(f"the landmark on line {landmarks.lines[close[0]]} is at the camera's own place")
    solution = _fitted(offsets, pixels, size)
    errors = np.linalg.norm(projected(solution.values, offsets, size) - pixels, axis=1)
    if errors.max() > max(_MAX_ERROR_PX, math.radians(_MAX_ERROR_DEG) * math.exp(solution.values[3])):
        # The wrong one drags the others, so it is found by how well they fit without it.
        suspects = np.argsort(-errors)[:16].tolist()
        worst = min(suspects, key=lambda row: _fitted(np.delete(offsets, row, 0), np.delete(pixels, row, 0), size).cost)
        raise InvalidRequestError(
            f"the landmarks disagree by up to {errors.max():.0f} pixels. "
            f"Check the one on line {landmarks.lines[worst]} first, and then the camera's place"
        )
    scatter = max(math.sqrt(solution.cost / (2 * count - UNKNOWNS)), 1)
    return decided(solution._replace(sigmas=solution.sigmas * scatter), size, math.sqrt((errors**2).mean()), _ADVICE)


def _fitted(offsets: np.ndarray, pixels: np.ndarray, size: Size) -> Solution:
    def residuals(values: np.ndarray) -> np.ndarray:
        return np.append((projected(values, offsets, size) - pixels) / _CLICK_PX, distortion_prior(values, size))

    starts = (aimed(offsets, pixels, Lens(size, focal_length_px(size, hfov))) for hfov in np.geomspace(0.5, 140, 40))
    return least_squares(residuals, min(starts, key=lambda start: np.square(residuals(start)).sum()))
