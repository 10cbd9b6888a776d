"""The orientation bins, and the weighted-least-squares quaternion of the AirPose paper."""

from functools import cache
from typing import NamedTuple

import numpy as np

from airpose import rotations

BINS_PER_AXIS = 32
# The cost grows as the fourth power of the angle, so bins further than this from the peak would drag the answer.
PEAK_RADIUS = np.radians(32)
RIVAL_DISTANCE = np.radians(40)
_NEWTON_STEPS = 20


def bin_centres() -> np.ndarray:
    """(3, 32): the yaw, pitch and roll at the middle of each bin, in radians."""
    fractions = (np.arange(BINS_PER_AXIS) + 0.5) / BINS_PER_AXIS - 0.5
    return np.outer([2 * np.pi, np.pi, 2 * np.pi], fractions)


@cache
def bin_quaternions() -> np.ndarray:
    """(32**3, 4), with yaw as the slowest index and roll as the fastest."""
    return rotations.from_euler(np.stack(np.meshgrid(*bin_centres(), indexing="ij"), axis=-1).reshape(-1, 3))


def least_squares_quaternion(quaternions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The unit q that minimises sum(w_i * (1 - |q . q_i|)**2), for (K, 4) quaternions of either sign around one peak.

    Newton's method on the unit sphere, from the weighted mean.
    """
    aligned = quaternions * np.copysign(1.0, quaternions @ quaternions[weights.argmax()])[:, None]
    weights = weights / weights.sum()
    estimate = rotations.canonical(weights @ aligned)
    aligned = aligned * np.copysign(1.0, estimate @ (weights @ aligned))
    for _ in range(_NEWTON_STEPS):
        cosines = aligned @ estimate
        tangents = aligned - cosines[:, None] * estimate
        pulls = weights * (1 - cosines)
        hessian = (tangents.T * weights) @ tangents + (abs(pulls @ cosines) + 1e-15) * np.eye(4)
        step = np.linalg.solve(hessian, pulls @ tangents)
        estimate = (estimate + step) / np.sqrt(1 + step @ step)
        if step @ step < 1e-10:
            break
    return rotations.canonical(estimate)


class Peak(NamedTuple):
    quaternion: np.ndarray  # (4,)
    probability: float  # the weight of the bins around it


def decode_bins(indices: np.ndarray, weights: np.ndarray, min_rival: float = 0.1) -> list[Peak]:
    """The peaks among the heaviest bins (K,), likeliest first: one, or two if another has `min_rival` of the weight."""
    quaternions, weights = bin_quaternions()[indices], weights.astype(float)
    peaks: list[Peak] = []
    while len(peaks) < 2 and (not peaks or weights.sum() >= min_rival):
        closeness = np.abs(quaternions @ quaternions[weights.argmax()])
        near = closeness > np.cos(PEAK_RADIUS / 2)
        if not peaks or weights[near].sum() >= min_rival:
            peaks.append(Peak(least_squares_quaternion(quaternions[near], weights[near]), float(weights[near].sum())))
        # The skirt of a broad peak is no rival to it.
        far = closeness < np.cos(RIVAL_DISTANCE / 2)
        quaternions, weights = quaternions[far], weights[far]
    return sorted(peaks, key=lambda peak: -peak.probability)
