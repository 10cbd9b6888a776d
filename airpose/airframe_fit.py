"""Fits a symmetric, deformable airframe to keypoints: its rotation, shape, size, place and perspective."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from airpose import rotations

_STEPS = 3
_POINT_SIGMA = 0.012  # of the box's long side, for a point with a score of 1
_OUTLIER_SIGMAS = 2.5
_MAX_MISFIT = 0.04  # of the box's long side
_ATTITUDE_SIGMA = np.radians(3.5)
_NEARNESS, _NEARNESS_SIGMA = 0.2, 0.15  # the aircraft's extent over its distance
# The parameters, in order: turn (3), shift (2), log scale, nearness, then the shape's components.
_TURN, _SHIFT, _SCALE, _NEAR, _SHAPE = slice(0, 3), slice(3, 5), 5, 6, slice(7, None)
_GENERATORS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 3, 3)  # [axis, j] is axis x e_j


@dataclass(frozen=True)
class ShapeModel:
    """Landmarks in the body frame, for an extent of 1: the mean, plus components of unit variance."""

    mean: np.ndarray  # (14, 3)
    components: np.ndarray  # (C, 14, 3)


class Fit(NamedTuple):
    attitude: np.ndarray  # (4,) quaternion, relative to the line of sight
    points: np.ndarray  # (14, 2) pixels: the fitted airframe's landmarks
    disputed: np.ndarray  # (14,) bool: the given points that lie far from those


def fit_airframe(
    model: ShapeModel, points: np.ndarray, trust: np.ndarray, box: np.ndarray, attitude: np.ndarray
) -> Fit:
    """Gauss-Newton with a Cauchy loss, from `attitude` and with it as a prior.

    `points` (14, 2) and `box` are in pixels. `trust` (14,) runs from 0, which ignores a point, to 1.
    """
    centre, side = (box[:2] + box[2:]) / 2, max((box[2:] - box[:2]).max(), 1.0)
    target, precision = (points - centre) / side, (trust / _POINT_SIGMA) ** 2
    prior = np.array([*[_ATTITUDE_SIGMA**-2] * 3, 1, 1, 1, _NEARNESS_SIGMA**-2, *[1] * len(model.components)])
    sight_from_body = rotations.to_matrix(attitude)
    # Turning the model once lets the steps work on a small rotation vector about the sight frame's axes.
    mean, components = model.mean @ sight_from_body.T, model.components @ sight_from_body.T
    start = np.zeros(len(prior))
    start[_NEAR] = _NEARNESS
    start[_SHIFT], start[_SCALE] = _rough_placing(mean[:, 1:], target, trust**2)

    values = start.copy()
    for step in range(_STEPS):
        projected, jacobian = _project(mean, components, values)
        residual = target - projected
        # The first step starts far off, where every point would look like an outlier.
        tolerance = _OUTLIER_SIGMAS * (3 if step == 0 else 1)
        weights = precision / (1 + precision * (residual**2).sum(1) / tolerance**2)
        weighted = (jacobian * weights[:, None]).reshape(len(prior), -1)
        normal = weighted @ jacobian.reshape(len(prior), -1).T + np.diag(prior)
        change = np.linalg.solve(normal, weighted @ residual.ravel() - prior * (values - start))
        values += change
        values[_NEAR] = min(max(values[_NEAR], 0.0), 0.9)
    fitted = _project(mean, components, values)[0]
    disputed = np.linalg.norm(target - fitted, axis=1) > _MAX_MISFIT
    return Fit(rotations.canonical(rotations.compose(_turn(values), attitude)), fitted * side + centre, disputed)


def _turn(values: np.ndarray) -> np.ndarray:
    return rotations.canonical([2.0, *values[_TURN]])


def _rough_placing(flat_model: np.ndarray, target: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The shift and log scale that match the weighted centres and spreads of two sets of points (14, 2)."""
    shares = (weights + 1e-9) / (weights + 1e-9).sum()
    model_centre, target_centre = shares @ flat_model, shares @ target
    spreads = [shares @ (offsets**2).sum(1) + 1e-4 for offsets in (flat_model - model_centre, target - target_centre)]
    scale = np.sqrt(spreads[1] / spreads[0])
    return target_centre / scale - model_centre, float(np.log(scale))


def _project(mean: np.ndarray, components: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The landmarks in the image (14, 2), and their derivatives (parameters, 14, 2)."""
    turn = rotations.to_matrix(_turn(values)).T
    components = components @ turn
    turned = mean @ turn + np.einsum("c,cpd->pd", values[_SHAPE], components)
    depth = np.maximum(1 + values[_NEAR] * turned[:, :1], 0.1)
    gain = np.exp(min(values[_SCALE], 5.0)) / depth
    projected = (turned[:, 1:] + values[_SHIFT]) * gain

    motions = np.zeros((len(values), *turned.shape))  # of each landmark in space, by each parameter
    motions[_TURN], motions[_SHIFT], motions[_SHAPE] = turned @ _GENERATORS, np.eye(3)[1:, None], components
    jacobian = motions[..., 1:] * gain - motions[..., :1] * (projected * values[_NEAR] / depth)
    jacobian[_SCALE], jacobian[_NEAR] = projected, -projected * turned[:, :1] / depth
    return projected, jacobian
