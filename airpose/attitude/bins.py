"""The orientation bins, and the weighted-least-squares quaternion of the AirPose paper."""

from functools import cache

import numpy as np

from airpose.geometry import rotations

BINS_PER_AXIS = 32
REPORTED_BINS = 384  # enough for two peaks
# The cost grows as the fourth power of the angle, so bins further than this from the peak would drag the answer.
PEAK_RADIUS = np.radians(32)
RIVAL_DISTANCE = np.radians(40)
MIN_RIVAL_WEIGHT = 0.1
_NEWTON_STEPS = 20


def bin_centres() -> np.ndarray:
    """(3, 32): the yaw, pitch and roll at the middle of each bin, in radians."""
    fractions = (np.arange(BINS_PER_AXIS) + 0.5) / BINS_PER_AXIS - 0.5
    return np.outer([2 * np.pi, np.pi, 2 * np.pi], fractions)


@cache
def bin_quaternions() -> np.ndarray:
    """(32**3, 4), with yaw as the slowest index and roll as the fastest."""
    return rotations.from_euler(np.stack(np.meshgrid(*bin_centres(), indexing="ij"), axis=-1).reshape(-1, 3))


def closeness(quaternions: np.ndarray, to: np.ndarray) -> np.ndarray:
    """(N, K): the cosine of half the angle from each of (N, K, 4) to its row's (N, 4)."""
    return abs(quaternions @ to[..., None])[..., 0]


def heaviest(quaternions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, 4), from (N, K, 4) and (N, K)."""
    return quaternions[np.arange(len(weights)), weights.argmax(-1)]


def least_squares_quaternion(quaternions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of (N, K, 4) quaternions, of either sign and around one peak, the unit q that minimises
    sum(w_i * (1 - |q . q_i|)**2). Newton's method on the unit sphere, from the weighted mean.
    """
    cosines: np.ndarray = quaternions @ heaviest(quaternions, weights)[..., None]
    aligned = quaternions * np.copysign(1.0, cosines)
    weights = (weights / weights.sum(-1, keepdims=True))[..., None]
    estimate = aligned.mT @ weights
    for _ in range(_NEWTON_STEPS):
        estimate /= np.sqrt(estimate.mT @ estimate)
        cosines = aligned @ estimate
        tangents = aligned - cosines @ estimate.mT
        pulls = weights * (1 - cosines)
        hessian = (tangents * weights).mT @ tangents + (np.abs(pulls.mT @ cosines) + 1e-15) * np.eye(4)
        step = np.linalg.solve(hessian, tangents.mT @ pulls)
        estimate += step
        if np.abs(step).max(initial=0) < 1e-4:  # it converges quadratically, so the next step would be far less
            break
    return rotations.canonical(estimate[..., 0])


def decode_bins(quaternions: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two peaks (N, 2, 4) among the heaviest bins (N, K, 4), likeliest first, and the weight (N, 2) around each.

    Where no second peak has a tenth of the weight, it repeats the first, with weight 0.
    """
    to_first = closeness(quaternions, heaviest(quaternions, weights))
    first = weights * (to_first > np.cos(PEAK_RADIUS / 2))
    rest = weights * (to_first < np.cos(RIVAL_DISTANCE / 2))  # the skirt of a broad peak is no rival to it
    second = rest * (closeness(quaternions, heaviest(quaternions, rest)) > np.cos(PEAK_RADIUS / 2))
    rivalled = second.sum(-1) >= MIN_RIVAL_WEIGHT
    found = least_squares_quaternion(
        np.concatenate([quaternions, quaternions[rivalled]]), np.concatenate([first, second[rivalled]])
    )
    peaks = found[: len(weights), None].repeat(2, axis=1)
    peaks[rivalled, 1] = found[len(weights) :]
    probabilities = np.column_stack([first.sum(-1), second.sum(-1) * rivalled])
    swapped = probabilities[:, 1] > probabilities[:, 0]
    peaks[swapped], probabilities[swapped] = peaks[swapped, ::-1], probabilities[swapped, ::-1]
    return peaks, probabilities
