"""How far the true attitude may lie from the reported one: log-linear models of the errors' 90th percentile."""

import math

import numpy as np
from pydantic import BaseModel

from airpose.attitude.bins import WITHIN_PEAK
from airpose.geometry import rotations

_UNLISTED_BIN_DEG = 126.5  # the mean angle to a random rotation
_SHARE_OF_ONE_AXIS = 0.66  # of a round Gaussian's 90th percentile
_UNITS = np.eye(4)


def doubts(
    attitude: np.ndarray, bins: np.ndarray, bin_weights: np.ndarray, point_scores: np.ndarray, box_side_px: np.ndarray
) -> np.ndarray:
    """(N, 8) signs of trouble, each on a log scale. The arguments are those of `Poses`.

    The first is a constant, and the last three are the peak's widths about the body's axes.
    """
    offsets = bins @ rotations.compose(rotations.inverse(attitude)[:, None], _UNITS)
    closeness = np.minimum(abs(offsets[..., 0]), 1)
    angles, in_peak = np.arccos(closeness) * (360 / math.pi), bin_weights * (closeness > WITHIN_PEAK) + 1e-9
    signs = np.full((8, len(attitude)), math.e)
    signs[5:] = np.sqrt(np.vecmat(in_peak, offsets[..., 1:] ** 2).T / in_peak.sum(-1) + 1e-6) * (360 / math.pi)
    signs[1] = np.vecdot(bin_weights, angles) + np.maximum(0, 1 - bin_weights.sum(-1)) * _UNLISTED_BIN_DEG
    signs[2] = np.maximum(0.01, 1.01 - np.vecdot(bin_weights, angles < 35))
    signs[3] = point_scores.sum(-1) / point_scores.shape[-1] + 0.01
    signs[4] = 1 + 40 / np.maximum(box_side_px, 4)
    return np.log(signs).T


class Calibration(BaseModel):
    """The default takes the bins at their word: a Gaussian's 90th percentile is about 1.6 times its mean angle."""

    coefficients: tuple[float, float, float, float, float] = (math.log(1.6), 1, 0, 0, 0)
    axis_coefficients: tuple[float, float, float, float] = (0, 1, 0, 0)  # of `axis_signs`
    floor_deg: float = 0.0  # added in quadrature, for errors that the calibration images cannot show

    def uncertainty_deg(self, signs: np.ndarray, aircraft_score: np.ndarray) -> np.ndarray:
        calibrated = np.hypot(np.exp(np.minimum(signs[:, :5] @ self.coefficients, 6.0)), self.floor_deg)
        # Calibration sees only real aircraft. What is probably something else has no attitude to be sure of.
        return np.minimum(180.0, np.maximum(calibrated, 180 * (1 - 2 * aircraft_score)))

    def axis_uncertainty_deg(self, signs: np.ndarray) -> np.ndarray:
        """(N, 3) about the body's axes, if the reported reading is the right one."""
        constant, width, *others = self.axis_coefficients
        logs = width * signs[:, 5:] + (constant + signs[:, 3:5] @ others)[:, None]
        return np.hypot(np.exp(np.minimum(logs, 4.5)), _SHARE_OF_ONE_AXIS * self.floor_deg)


def axis_signs(signs: np.ndarray) -> np.ndarray:
    """`doubts` to (N, 3, 4): for each axis a constant, the peak's width, and the signs of the points and the size."""
    return np.stack([signs[:, [0, 5 + axis, 3, 4]] for axis in range(3)], axis=1)


# Bins that are weighed by keypoints take their errors for independent, and so are far too sure.
FROM_KEYPOINTS_ALONE = Calibration(coefficients=(math.log(4.5), 1, 0, 0, 0), axis_coefficients=(1, 1, 0, 0))
