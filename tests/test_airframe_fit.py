import numpy as np
import pytest

from airpose.attitude.airframe_fit import fit_airframe
from airpose.bundle import Bundle
from airpose.geometry import boxes, rotations
from airpose.keypoints import MIRROR_ORDER, SIZE_CLASSES
from airpose_models.rendering.airframe_designs import random_design
from airpose_models.rendering.airframes import build_airframe

SHAPES = Bundle.open().shapes


def attitude_error_deg(seed, outliers):
    """Fit an unseen airframe's exact points, from an attitude that is 10 degrees off."""
    rng = np.random.default_rng(seed)
    mesh, truth = build_airframe(random_design(rng)), rotations.canonical(rng.normal(size=4))
    seen = np.nan_to_num(mesh.landmarks) @ rotations.to_matrix(truth).T + [5 * mesh.extent, 0, 0]
    points, trust = 1500 * seen[:, 1:] / seen[:, :1] + 300, 0.9 * ~np.isnan(mesh.landmarks[:, 0])
    box = boxes.bounding(points)
    points[rng.choice(14, outliers, replace=False)] += 80
    axis = rng.normal(size=3)
    start = rotations.compose(rotations.canonical([1, *axis / np.linalg.norm(axis) * np.tan(np.radians(5))]), truth)
    fit = fit_airframe(SHAPES[[SIZE_CLASSES.index(mesh.size)]], points[None], trust[None], box[None], start[None])
    return np.degrees(rotations.angle_between(fit.attitude[0], truth))


@pytest.mark.parametrize("outliers", [0, 2])
def test_the_fit_corrects_a_rough_attitude(outliers):
    assert np.mean([attitude_error_deg(seed, outliers) for seed in range(60)]) < 5


def test_without_trusted_points_the_attitude_stands():
    start = rotations.from_euler([[1, 0.2, 0.1]])
    fit = fit_airframe(SHAPES[:1], np.zeros((1, 14, 2)), np.zeros((1, 14)), np.array([[0, 0, 50, 20.0]]), start)
    assert fit.attitude == pytest.approx(start)
    assert np.isfinite(fit.points).all()


def test_every_shape_is_symmetric():
    for shape in (SHAPES[row] for row in range(len(SIZE_CLASSES))):
        for landmarks in (shape.mean, *shape.components):
            assert landmarks[MIRROR_ORDER] * [1, -1, 1] == pytest.approx(landmarks, abs=1e-6)
