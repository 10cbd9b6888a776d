"""Fits a symmetric, deformable airframe to keypoints: its rotation, shape, size, place and perspective.

Every array has a first axis of N aircraft, which are fitted together and do not affect each other.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from airpose.geometry import boxes, rotations

_STEPS = 3
_POINT_SIGMA = 0.012  # of the box's long side, for a point with a score of 1
_OUTLIER_SIGMAS = 2.5
_MAX_MISFIT = 0.04  # of the box's long side
_ATTITUDE_SIGMA, _START_SIGMA = np.radians([3.5, 15])
_NEARNESS, _NEARNESS_SIGMA = 0.2, 0.15  # the aircraft's extent over its distance
# The parameters, in order: turn (3), shift (2), log scale, nearness, then the shape's components.
_TURN, _SHIFT, _SCALE, _NEAR, _SHAPE = slice(0, 3), slice(3, 5), 5, 6, slice(7, None)
_GENERATORS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 3, 3)  # [axis, j] is axis x e_j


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


def fit_airframe(
    model: ShapeModel,
    points: np.ndarray,
    trust: np.ndarray,
    box: np.ndarray,
    attitude: np.ndarray,
    attitude_is_evidence: bool = True,
) -> Fit:
    """Gauss-Newton with a Cauchy loss, from `attitude` (N, 4). That is also a prior, a weak one if it is no evidence.

    `points` (N, 14, 2) and `box` (N, 4) are in pixels. `trust` (N, 14) runs from 0, which ignores a point, to 1.
    """
    if not len(points):
        return Fit(attitude, points, trust > 0)
    centre, side = boxes.centre(box)[:, None], np.maximum(boxes.long_side(box), 1.0)[:, None, None]
    target, precision = (points - centre) / side, (trust / _POINT_SIGMA) ** 2
    attitude_sigma = _ATTITUDE_SIGMA if attitude_is_evidence else _START_SIGMA
    prior = np.array([*[attitude_sigma**-2] * 3, 1, 1, 1, _NEARNESS_SIGMA**-2, *[1] * model.components.shape[1]])
    # Turning the model once lets the steps work on a small rotation vector about the sight frame's axes.
    shapes = _turned(np.concatenate([model.mean[:, None], model.components], axis=1), attitude)
    start = np.zeros((len(points), len(prior)))
    start[:, _NEAR] = _NEARNESS
    start[:, _SHIFT], start[:, _SCALE] = _rough_placing(shapes[:, 0, :, 1:], target, trust**2)

    values = start.copy()
    for step in range(_STEPS):
        projected, jacobian = _project(shapes, values)
        residual = target - projected
        # The first step starts far off, where every point would look like an outlier.
        tolerance = _OUTLIER_SIGMAS * (3 if step == 0 else 1)
        weights = precision / (1 + precision * (residual**2).sum(-1) / tolerance**2)
        weighted = jacobian * weights.repeat(2, axis=1)[:, None]
        pull = weighted @ residual.reshape(len(points), -1, 1) - (prior * (values - start))[..., None]
        values += np.linalg.solve(weighted @ jacobian.mT + np.diag(prior), pull)[..., 0]
        values[:, _NEAR] = values[:, _NEAR].clip(0.0, 0.9)
    fitted = _project(shapes, values)[0]
    disputed = np.linalg.norm(target - fitted, axis=-1) > _MAX_MISFIT
    return Fit(rotations.canonical(rotations.compose(_turn(values), attitude)), fitted * side + centre, disputed)


def _turn(values: np.ndarray) -> np.ndarray:
    return rotations.canonical(np.concatenate([np.full((len(values), 1), 2.0), values[:, _TURN]], axis=1))


def _turned(shapes: np.ndarray, turn: np.ndarray) -> np.ndarray:
    return (shapes.reshape(len(shapes), -1, 3) @ rotations.to_matrix(turn).mT).reshape(shapes.shape)


def _rough_placing(flat_model: np.ndarray, target: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shift and log scale that match the weighted centres and spreads of two sets of points (N, 14, 2)."""
    shares = ((weights + 1e-9) / (weights + 1e-9).sum(-1, keepdims=True))[:, None]
    both = np.stack([flat_model, target])
    centres = shares @ both
    spreads = (shares @ (both - centres) ** 2).sum(-1) + 1e-4
    scale = np.sqrt(spreads[1] / spreads[0])
    return centres[1, :, 0] / scale - centres[0, :, 0], np.log(scale[:, 0])


def _project(shapes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the mean and components (N, 1 + C, 14, 3): the landmarks (N, 14, 2) and their derivatives (N, P, 28)."""
    shapes, nearness = _turned(shapes, _turn(values)), values[:, _NEAR, None, None]
    turned = shapes[:, 0] + np.einsum("nc,ncpd->npd", values[:, _SHAPE], shapes[:, 1:])
    depth = (1 + nearness * turned[..., :1]).clip(0.1)
    log_scale = values[:, _SCALE, None, None]
    gain = np.exp(log_scale.clip(max=5.0)) / depth
    projected = (turned[..., 1:] + values[:, None, _SHIFT]) * gain

    motions = np.zeros((*values.shape, *turned.shape[1:]))  # of each landmark in space, by each parameter
    motions[:, _TURN], motions[:, _SHIFT] = turned[:, None] @ _GENERATORS, np.eye(3)[1:, None]
    motions[:, _SHAPE] = shapes[:, 1:]
    jacobian = motions[..., 1:] * gain[:, None] - motions[..., :1] * (projected * nearness / depth)[:, None]
    jacobian[:, _SCALE], jacobian[:, _NEAR] = projected, -projected * turned[..., :1] / depth
    return projected, jacobian.reshape(*values.shape, -1)
