"""Builds the deformable airframes that the keypoint fit uses: principal components of landmarks, by size class."""

from collections.abc import Sequence

import numpy as np

from airpose.keypoints import SIZE_CLASSES
from airpose_models.rendering.airframe_designs import random_design
from airpose_models.rendering.airframes import build_airframe
from airpose_models.rendering.meshes import MeshFolder

_COMPONENTS = 14
_GENERATED = 400
_GENERATED_WEIGHT = 0.06  # of one family of meshes
_OTHER_CLASS_WEIGHT = 0.03  # the classes blur into each other, and the network may pick the wrong one


def build_shapes(meshes: MeshFolder, families: Sequence[str]) -> dict[str, np.ndarray]:
    """`means` (3, 14, 3) and `components` (3, C, 14, 3). Every airframe is symmetric, so every mix of them is too."""
    rng = np.random.default_rng(0)
    generated = (build_airframe(random_design(rng)) for _ in range(_GENERATED))
    examples = [(mesh.landmarks, mesh.size, _GENERATED_WEIGHT) for mesh in generated]
    groups = [meshes.families[family] for family in families]
    examples += [(meshes.landmarks(name), meshes.size(name), 1 / len(names)) for names in groups for name in names]
    landmarks, sizes, weights = (np.array(column) for column in zip(*examples, strict=True))
    low, high = np.nanmin(landmarks, axis=1, keepdims=True), np.nanmax(landmarks, axis=1, keepdims=True)
    rows = ((landmarks - (low + high) / 2) / (high - low).max(-1, keepdims=True)).reshape(len(landmarks), -1)
    models = [_principal(rows, weights * np.where(sizes == size, 1, _OTHER_CLASS_WEIGHT)) for size in SIZE_CLASSES]
    means, components = (np.stack(column) for column in zip(*models, strict=True))
    return {"means": means.reshape(len(means), -1, 3), "components": components.reshape(len(means), _COMPONENTS, -1, 3)}


def _principal(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and scaled principal components. A part that an aircraft lacks (NaN) counts as the mean."""
    shares = weights / weights.sum()
    mean = shares @ np.nan_to_num(rows) / (shares @ ~np.isnan(rows))
    _, deviations, directions = np.linalg.svd(
        np.nan_to_num(rows - mean) * np.sqrt(shares)[:, None], full_matrices=False
    )
    return mean, (deviations[:, None] * directions)[:_COMPONENTS]
