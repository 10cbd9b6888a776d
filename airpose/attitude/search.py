"""Weighs the orientation bins by keypoints alone, for a model that has no orientation head."""

from functools import cache

import numpy as np

from airpose.attitude.bins import REPORTED_BINS, bin_quaternions
from airpose.geometry import boxes, rotations

_SIGMA = 0.04  # of the box's long side: a point's error, a mean shape's, and half a bin's turn together
_PASSES = 3


@cache
def _bin_terms() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each bin's projection onto the image (32**3, 2, 3), its Gram matrix (32**3, 9), and the log of its volume."""
    projections = rotations.to_matrix(bin_quaternions())[:, 1:]
    volumes = np.cos(rotations.to_euler(bin_quaternions())[:, 1])
    return projections, (projections.mT @ projections).reshape(-1, 9), np.log(volumes)


def search_attitudes(
    shapes: np.ndarray, points: np.ndarray, trust: np.ndarray, box: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The heaviest bins (N, K, 4) and their weights (N, K), from landmarks (N, 14, 3) and their pixels (N, 14, 2)."""
    bins, weights = np.zeros((len(points), REPORTED_BINS, 4)), np.zeros((len(points), REPORTED_BINS))
    for row, places in enumerate(points / np.maximum(boxes.long_side(box), 1)[:, None, None]):
        scores = _log_weights(shapes[row], places, trust[row] + 1e-6)
        every = np.exp(scores - scores.max())
        heaviest = np.argpartition(-every, REPORTED_BINS)[:REPORTED_BINS]
        bins[row], weights[row] = bin_quaternions()[heaviest], every[heaviest] / every.sum()
    return bins, weights


def _log_weights(shape: np.ndarray, places: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """(32**3,). Seen from afar, the best scale and shift for a rotation have a closed form, so every bin is tried.

    Each pass then weighs down the points that the best bin leaves far off.
    """
    projections, grams, log_volumes = _bin_terms()
    weights = trust
    for _ in range(_PASSES):
        model, seen = (values - np.average(values, axis=0, weights=weights) for values in (shape, places))
        agreement = np.maximum(projections.reshape(-1, 6) @ (seen.T * weights @ model).ravel(), 0)
        scales = agreement / (grams @ (model.T * weights @ model).ravel() + 1e-12)
        best = (scales * agreement).argmax()
        misfits = ((seen - scales[best] * model @ projections[best].T) ** 2).sum(-1)
        weights = trust / (1 + misfits / (2 * _SIGMA) ** 2)
    return scales * agreement / (2 * _SIGMA**2) + log_volumes
