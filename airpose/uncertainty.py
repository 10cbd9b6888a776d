"""How far the true attitude may lie from the reported one: a log-linear model of the error's 90th percentile."""

import math

import numpy as np
from pydantic import BaseModel

from airpose import rotations
from airpose.orientation import bin_quaternions

_UNLISTED_BIN_DEG = 126.5  # the mean angle to a random rotation


def doubts(
    attitude: np.ndarray, bin_indices: np.ndarray, bin_weights: np.ndarray, point_scores: np.ndarray, box_side_px: float
) -> np.ndarray:
    """(5,) signs of trouble, each on a log scale. The first is a constant."""
    angles = np.degrees(rotations.angle_between(bin_quaternions()[bin_indices], attitude))
    mean_angle = bin_weights @ angles + max(0.0, 1 - bin_weights.sum()) * _UNLISTED_BIN_DEG
    far_weight = max(0.0, 1 - bin_weights[angles < 35].sum())
    return np.log([math.e, mean_angle, far_weight + 0.01, point_scores.mean() + 0.01, 1 + 40 / max(box_side_px, 4)])


class Calibration(BaseModel):
    """The default takes the bins at their word: a Gaussian's 90th percentile is about 1.6 times its mean angle."""

    coefficients: tuple[float, float, float, float, float] = (math.log(1.6), 1, 0, 0, 0)
    floor_deg: float = 0.0  # added in quadrature, for errors that the calibration images cannot show

    def uncertainty_deg(self, signs: np.ndarray, aircraft_score: float) -> float:
        calibrated = math.hypot(math.exp(min(signs @ self.coefficients, 6.0)), self.floor_deg)
        # Calibration sees only real aircraft. What is probably something else has no attitude to be sure of.
        return min(180.0, max(calibrated, 180 * (1 - 2 * aircraft_score)))
