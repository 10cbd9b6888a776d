"""How far the true attitude may lie from the reported one: a log-linear model of the error's 90th percentile."""

import math

import numpy as np
from pydantic import BaseModel

from airpose.attitude.bins import closeness

_UNLISTED_BIN_DEG = 126.5  # the mean angle to a random rotation


def doubts(
    attitude: np.ndarray, bins: np.ndarray, bin_weights: np.ndarray, point_scores: np.ndarray, box_side_px: np.ndarray
) -> np.ndarray:
    """(N, 5) signs of trouble, each on a log scale; the first is a constant. The arguments are those of `Poses`."""
    angles = np.arccos(np.minimum(closeness(bins, attitude), 1)) * (360 / math.pi)
    signs = np.full((5, len(attitude)), math.e)
    signs[1] = np.vecdot(bin_weights, angles) + np.maximum(0, 1 - bin_weights.sum(-1)) * _UNLISTED_BIN_DEG
    signs[2] = np.maximum(0.01, 1.01 - np.vecdot(bin_weights, angles < 35))
    signs[3] = point_scores.sum(-1) / point_scores.shape[-1] + 0.01
    signs[4] = 1 + 40 / np.maximum(box_side_px, 4)
    return np.log(signs).T


class Calibration(BaseModel):
    """The default takes the bins at their word: a Gaussian's 90th percentile is about 1.6 times its mean angle."""

    coefficients: tuple[float, float, float, float, float] = (math.log(1.6), 1, 0, 0, 0)
    floor_deg: float = 0.0  # added in quadrature, for errors that the calibration images cannot show

    def uncertainty_deg(self, signs: np.ndarray, aircraft_score: np.ndarray) -> np.ndarray:
        calibrated = np.hypot(np.exp(np.minimum(signs @ self.coefficients, 6.0)), self.floor_deg)
        # Calibration sees only real aircraft. What is probably something else has no attitude to be sure of.
        return np.minimum(180.0, np.maximum(calibrated, 180 * (1 - 2 * aircraft_score)))


# Bins that are weighed by keypoints take their errors for independent, and so are far too sure.
FROM_KEYPOINTS_ALONE = Calibration(coefficients=(math.log(4.5), 1, 0, 0, 0))
