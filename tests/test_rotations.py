import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.transform import Rotation

from airpose.geometry import rotations
from strategies import generators, quaternions


def scipy_rotation(quaternion):
    return Rotation.from_quat(quaternion, scalar_first=True)


@given(quaternions, quaternions)
def test_algebra_agrees_with_scipy(first, second):
    a, b = scipy_rotation(first), scipy_rotation(second)
    assert rotations.to_matrix(first) == pytest.approx(a.as_matrix())
    assert rotations.to_matrix(rotations.compose(first, rotations.inverse(second))) == pytest.approx(
        (a * b.inv()).as_matrix()
    )
    assert rotations.angle_between(first, -second) == pytest.approx((a * b.inv()).magnitude(), abs=1e-6)
    assert rotations.to_euler(first) == pytest.approx(a.as_euler("ZYX"))


@pytest.mark.parametrize("pitch_deg", [-90, -89.9999, 0, 89.9999, 90])
@given(generators)
def test_euler_angles_equal_the_quaternion_even_with_the_nose_straight_up(pitch_deg, rng):
    quaternion = rotations.from_euler([rng.uniform(-4, 4), np.radians(pitch_deg), rng.uniform(-4, 4)])
    assert rotations.angle_between(rotations.from_euler(rotations.to_euler(quaternion)), quaternion) < 1e-6


@pytest.mark.parametrize(
    ("angles_deg", "body", "camera"),
    [
        ((90, 0, 0), (1, 0, 0), (0, 1, 0)),  # yaw 90 flies to the image's right
        ((0, 90, 0), (1, 0, 0), (0, 0, -1)),  # positive pitch is nose up
        ((0, 0, 90), (0, 1, 0), (0, 0, 1)),  # positive roll is right wing down
    ],
)
def test_the_signs_of_the_contract(angles_deg, body, camera):
    assert rotations.to_matrix(rotations.from_euler(np.radians(angles_deg))) @ body == pytest.approx(camera)


@given(generators)
def test_the_line_of_sight_is_reached_by_the_shortest_turn(rng):
    ray = np.array([rng.uniform(0.1, 2), *rng.normal(size=2)])
    shortest = Rotation.align_vectors([ray], [[1, 0, 0]])[0]
    assert rotations.to_matrix(rotations.camera_from_sight(ray)) == pytest.approx(shortest.as_matrix())
