"""The orientation bins, and the weighted-least-squares quaternion of the AirPose paper."""

from functools import cache

import numpy as np

from airpose.geometry import rotations

BINS_PER_AXIS = 32
REPORTED_BINS = 384  # enough for two peaks
# The cost grows as the fourth power of the angle, so bins further than this from the peak would drag the answer.
WITHIN_PEAK = np.cos(np.radians(32) / 2)
_BEYOND_SKIRT = np.cos(np.radians(40) / 2)
MIN_RIVAL_WEIGHT = 0.1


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
    return abs(np.matvec(quaternions, to))


def heaviest(quaternions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, 4), from (N, K, 4) and (N, K)."""
    return quaternions[np.arange(len(weights)), weights.argmax(-1)]


def least_squares_quaternion(quaternions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of (N, K, 4) quaternions, of either sign and around one peak, the unit q that minimises
    sum(w_i * (1 - |q . q_i|)**2).

    With M the weighted mean of q_i q_i' and m that of q_i, it solves (M - l) q = m for the l that makes q a unit.
    Along the eigenvectors of M that is a division, and q lies so near the last one that three guesses of l are enough.
    """
    weighted = quaternions.mT * (weights / weights.sum(-1, keepdims=True))[:, None]
    spreads, axes = np.linalg.eigh(weighted @ quaternions)
    means = (axes.mT @ (weighted @ np.sign(quaternions @ axes[..., 3:])))[..., 0]
    gaps, pull = spreads - spreads[:, 3:] + 1e-9, means[:, 3:]
    guess = means / (gaps + pull)
    for _ in range(2):
        guess = means / (gaps + pull * (1 + np.vecdot(guess[:, :3], guess[:, :3], keepdims=True) / 2))
    return rotations.canonical(np.matvec(axes, guess))


def decode_bins(quaternions: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two peaks (N, 2, 4) among the heaviest bins (N, K, 4), likeliest first, and the weight (N, 2) around each.

    Where no second peak has a tenth of the weight, it repeats the first, with weight 0.
    """
    to_first = closeness(quaternions, heaviest(quaternions, weights))
    first = weights * (to_first > WITHIN_PEAK)
    rest = weights * (to_first < _BEYOND_SKIRT)  # the skirt of a broad peak is no rival to it
    peaks, probabilities = least_squares_quaternion(quaternions, first)[:, None].repeat(2, 1), np.zeros((len(first), 2))
    probabilities[:, 0] = first.sum(-1)
    if (rest.sum(-1) >= MIN_RIVAL_WEIGHT).any():
        second = rest * (closeness(quaternions, heaviest(quaternions, rest)) > WITHIN_PEAK)
        rivalled = second.sum(-1) >= MIN_RIVAL_WEIGHT
        peaks[rivalled, 1] = least_squares_quaternion(quaternions[rivalled], second[rivalled])
        probabilities[:, 1] = second.sum(-1) * rivalled
        swapped = probabilities[:, 1] > probabilities[:, 0]
        peaks[swapped], probabilities[swapped] = peaks[swapped, ::-1], probabilities[swapped, ::-1]
    return peaks, probabilities


def weight_near(quaternions: np.ndarray, weights: np.ndarray, attitude: np.ndarray) -> np.ndarray:
    """(N,): of the bins (N, K, 4) that belong to a peak at `attitude` (N, 4)."""
    return np.vecdot(weights, closeness(quaternions, attitude) > WITHIN_PEAK)
