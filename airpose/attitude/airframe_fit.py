"""Fits a symmetric, deformable airframe to keypoints: its rotation, shape, size, place and perspective.

Every array has a first axis of N aircraft, which are fitted together and do not affect each other.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from airpose.geometry import boxes, rotations

_POINT_SIGMA = 0.012  # of the box's long side, for a point with a score of 1
_OUTLIER_SIGMAS = (7.5, 2.5, 2.5)  # in each step; the first starts far off, where every point would look like one
_MAX_MISFIT = 0.04  # of the box's long side
_ATTITUDE_SIGMA, _START_SIGMA = np.radians([3.5, 15])
_NEARNESS, _NEARNESS_SIGMA = 0.15, 0.15  # the aircraft's extent over its distance
# The parameters, in order: turn (3), shift (2), log scale, nearness, then the shape's components.
_TURN, _SHIFT, _SCALE, _NEAR, _SHAPE = slice(0, 3), slice(3, 5), 5, 6, slice(7, None)
_GENERATORS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 3, 3)  # [axis, j] is axis x e_j
_ACROSS = np.eye(3)[1:, None]


@dataclass(frozen=True)
class ShapeModel:
    """Landmarks in the body frame, for an extent of 1: the mean, plus components of unit variance."""

    mean: np.ndarray  # (N, 14, 3)
    components: np.ndarray  # (N, C, 14, 3)

    def __getitem__(self, rows: Any) -> "ShapeModel":
        return ShapeModel(self.mean[rows], self.components[rows])


class Fit(NamedTuple):
    attitude: np.ndarray  # (N, 4) quaternions, relative to the line of sight
    points: np.ndarray  # (N, 14, 2) pixels: the fitted airframe's landmarks
    disputed: np.ndarray  # (N, 14) bool: the given points that lie far from those
    extent_px: np.ndarray  # (N,): the greater of its length and span, were it seen square on


def fit_airframe(
    model: ShapeModel,
    points: np.ndarray,
    trust: np.ndarray,
    box: np.ndarray,
    attitude: np.ndarray,
    attitude_is_evidence: bool = True,
) -> Fit:
    """Least squares with a Cauchy loss, about `attitude` (N, 4). That is also a prior, a weak one if it is no evidence.

    The attitude is near enough for the landmarks to move in straight lines, so they are projected only once.
    `points` (N, 14, 2) and `box` (N, 4) are in pixels. `trust` (N, 14) runs from 0, which ignores a point, to 1.
    """
    if not len(points):
        return Fit(attitude, points, trust > 0, np.zeros(0))
    centre, side = boxes.centre(box)[:, None], np.maximum(boxes.long_side(box), 1.0)[:, None, None]
    target, precision = (points - centre) / side, (trust / _POINT_SIGMA) ** 2
    # Turning the model first lets the steps work on a small rotation vector about the sight frame's axes.
    body_to_sight = rotations.to_matrix(attitude).mT
    mean = model.mean @ body_to_sight
    projected, jacobian = _placed(mean, model.components @ body_to_sight[:, None], target, trust)
    prior = _prior(attitude_is_evidence, jacobian.shape[1])
    misfit = residual = target - projected
    for sigmas in _OUTLIER_SIGMAS:
        weights = precision / (1 + precision * np.vecdot(residual, residual) / sigmas**2)
        weighted = jacobian * weights.repeat(2, axis=1)[:, None]
        values = np.linalg.solve(weighted @ jacobian.mT + prior, weighted @ misfit.reshape(len(points), -1, 1))
        residual = misfit - (values.mT @ jacobian).reshape(points.shape)
    turn = np.concatenate([np.full((len(points), 1), 2.0), values[:, _TURN, 0]], axis=1)
    # By the box, which holds steady when the points of a far aircraft do not.
    outline = mean[..., 1:].max(1) - mean[..., 1:].min(1)
    extent = np.vecdot(boxes.extent(box), outline) / np.vecdot(outline, outline)
    disputed = np.vecdot(residual, residual) > _MAX_MISFIT**2
    return Fit(rotations.canonical(rotations.compose(turn, attitude)), points - residual * side, disputed, extent)


@cache
def _prior(attitude_is_evidence: bool, parameters: int) -> np.ndarray:
    """The inverse of the parameters' covariance."""
    sigmas = np.ones(parameters)
    sigmas[_TURN], sigmas[_NEAR] = _ATTITUDE_SIGMA if attitude_is_evidence else _START_SIGMA, _NEARNESS_SIGMA
    return np.diag(sigmas**-2)


def _placed(
    mean: np.ndarray, components: np.ndarray, target: np.ndarray, trust: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean shape's landmarks (N, 14, 2) with the target's centre and spread, and their derivatives (N, P, 28)."""
    depth = 1 + _NEARNESS * mean[..., :1]
    shares = trust[:, None] ** 2 + 1e-9
    shares /= shares.sum(-1, keepdims=True)
    both = np.array([flat := mean[..., 1:] / depth, target])
    centres = shares @ both
    offsets = both - centres
    spreads = shares @ np.vecdot(offsets, offsets, keepdims=True) + 1e-4
    scale = np.sqrt(spreads[1] / spreads[0])
    about_middle, gain = flat * scale, scale / depth

    motions = np.zeros((len(mean), _SHAPE.start + components.shape[1], *mean.shape[1:]))  # in space, by each parameter
    motions[:, _TURN], motions[:, _SHIFT], motions[:, _SHAPE] = mean[:, None] @ _GENERATORS, _ACROSS, components
    receding = about_middle / depth
    jacobian = motions[..., 1:] * gain[:, None] - motions[..., :1] * (_NEARNESS * receding)[:, None]
    jacobian[:, _SCALE], jacobian[:, _NEAR] = about_middle, -receding * mean[..., :1]
    return offsets[0] * scale + centres[1], jacobian.reshape(*jacobian.shape[:2], -1)
