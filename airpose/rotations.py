"""Rotations as Hamilton quaternions (..., 4) in w, x, y, z order. Angles are in radians."""

import numpy as np
from numpy.typing import ArrayLike


def canonical(quaternion: ArrayLike) -> np.ndarray:
    """The same rotation at unit length, with w >= 0."""
    q = np.asarray(quaternion, dtype=float)
    return q / np.copysign(np.linalg.norm(q, axis=-1, keepdims=True), q[..., :1])


def _components(vectors: ArrayLike) -> list[np.ndarray]:
    array = np.asarray(vectors, dtype=float)
    return [array[..., index] for index in range(array.shape[-1])]


def compose(outer: ArrayLike, inner: ArrayLike) -> np.ndarray:
    """`a_from_c`, given `a_from_b` and `b_from_c`."""
    w, x, y, z = _components(outer)
    left_product = np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]])
    return np.einsum("ij...,...j->...i", left_product, np.asarray(inner))


def inverse(quaternion: ArrayLike) -> np.ndarray:
    return np.multiply(quaternion, [1.0, -1.0, -1.0, -1.0])


def mirrored(quaternion: ArrayLike) -> np.ndarray:
    """The attitude that a symmetric aircraft shows once the image is flipped left to right."""
    return np.multiply(quaternion, [1.0, -1.0, 1.0, -1.0])


def angle_between(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The full angle, 0 to pi, of the rotation from one unit quaternion to the other."""
    return 2 * np.arccos(np.minimum(np.abs(np.multiply(first, second).sum(-1)), 1.0))


def from_euler(yaw_pitch_roll: ArrayLike) -> np.ndarray:
    """From intrinsic Z-Y-X angles (..., 3)."""
    half = np.asarray(yaw_pitch_roll, dtype=float) / 2
    (cy, cp, cr), (sy, sp, sr) = _components(np.cos(half)), _components(np.sin(half))
    w, x = cy * cp * cr + sy * sp * sr, cy * cp * sr - sy * sp * cr
    y, z = cy * sp * cr + sy * cp * sr, sy * cp * cr - cy * sp * sr
    return np.stack([w, x, y, z], axis=-1)


def to_euler(quaternion: ArrayLike) -> np.ndarray:
    """Intrinsic Z-Y-X angles (..., 3): yaw and roll in [-pi, pi), pitch in [-pi/2, pi/2].

    Works from the half sum and half difference of yaw and roll, which stay right with the nose straight up or down.
    """
    w, x, y, z = _components(quaternion)
    half_sum, half_difference = np.arctan2(z + x, w - y), np.arctan2(z - x, w + y)
    pitch = 2 * np.arctan2(np.hypot(w + y, z - x), np.hypot(w - y, z + x)) - np.pi / 2
    angles = np.stack([half_sum + half_difference, pitch, half_sum - half_difference], axis=-1)
    return (angles + np.pi) % (2 * np.pi) - np.pi


def to_matrix(quaternion: ArrayLike) -> np.ndarray:
    """Rotation matrices (..., 3, 3) of unit quaternions."""
    w, x, y, z = _components(quaternion)
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.einsum("ij...->...ij", np.array(rows))


def camera_from_sight(ray: ArrayLike) -> np.ndarray:
    """The shortest rotation that takes the optical axis (x) to a ray (..., 3) in the camera frame."""
    x, y, z = _components(ray)
    return canonical(np.stack([np.sqrt(x * x + y * y + z * z) + x, np.zeros_like(x), -z, y], axis=-1))
