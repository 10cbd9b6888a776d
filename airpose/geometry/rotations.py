"""Rotations as Hamilton quaternions (..., 4) in w, x, y, z order. Angles are in radians."""

import numpy as np
from numpy.typing import ArrayLike

# Products and matrices are bilinear in quaternions, so each is one table: far fewer NumPy calls than its formula.
_LEFT_PRODUCT = np.array([[[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]] for w, x, y, z in np.eye(4)])
_PRODUCT = _LEFT_PRODUCT.transpose(0, 2, 1).copy()  # [i, j] is e_i e_j
_SANDWICH = np.einsum("ivp,pjo,j->ijov", _PRODUCT, _PRODUCT, [1, -1, -1, -1])[..., 1:, 1:].copy()  # v to e_i v e_j*


def _pairs(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """(..., 16): each component of one quaternion times each of the other."""
    products = np.asarray(first, dtype=float)[..., None] * np.asarray(second)[..., None, :]
    return products.reshape(*products.shape[:-2], 16)


def canonical(quaternion: ArrayLike) -> np.ndarray:
    """The same rotation at unit length, with w >= 0."""
    q = np.asarray(quaternion, dtype=float)
    length, w = np.sqrt(np.vecdot(q, q, keepdims=True)), q[..., :1]
    return q / np.copysign(length, w)


def _components(vectors: ArrayLike) -> list[np.ndarray]:
    array = np.asarray(vectors, dtype=float)
    return [array[..., index] for index in range(array.shape[-1])]


def compose(outer: ArrayLike, inner: ArrayLike) -> np.ndarray:
    """`a_from_c`, given `a_from_b` and `b_from_c`."""
    return _pairs(outer, inner) @ _PRODUCT.reshape(16, 4)


def inverse(quaternion: ArrayLike) -> np.ndarray:
    return np.asarray(quaternion) * [1.0, -1.0, -1.0, -1.0]


def mirrored(quaternion: ArrayLike) -> np.ndarray:
    """The attitude that a symmetric aircraft shows once the image is flipped left to right."""
    return np.asarray(quaternion) * [1.0, -1.0, 1.0, -1.0]


def angle_between(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The full angle, 0 to pi, of the rotation from one unit quaternion to the other."""
    cosine: np.ndarray = np.abs(np.vecdot(np.asarray(first), np.asarray(second)))
    return 2 * np.arccos(cosine.clip(max=1.0))


def from_vector(vector: ArrayLike) -> np.ndarray:
    """From an axis times an angle (..., 3)."""
    half = np.linalg.norm(vector, axis=-1, keepdims=True) / 2
    return np.concatenate([np.cos(half), np.sinc(half / np.pi) / 2 * vector], axis=-1)


def to_vector(quaternion: ArrayLike) -> np.ndarray:
    """The axis times the angle (..., 3), the short way round."""
    q = canonical(quaternion)
    cosine, axis = np.split(q, [1], axis=-1)
    half = np.arccos(cosine.clip(max=1.0))
    return 2 * axis / np.sinc(half / np.pi)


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
    angles = np.empty((*pitch.shape, 3))
    angles[..., 0], angles[..., 1], angles[..., 2] = half_sum + half_difference, pitch, half_sum - half_difference
    return (angles + np.pi) % (2 * np.pi) - np.pi


def to_matrix(quaternion: ArrayLike) -> np.ndarray:
    """Rotation matrices (..., 3, 3) of unit quaternions."""
    entries = _pairs(quaternion, quaternion) @ _SANDWICH.reshape(16, 9)
    return entries.reshape(*entries.shape[:-1], 3, 3)


def camera_from_sight(ray: ArrayLike) -> np.ndarray:
    """The shortest rotation that takes the optical axis (x) to a ray (..., 3) in the camera frame."""
    x, y, z = _components(ray)
    return canonical(np.stack([np.sqrt(x * x + y * y + z * z) + x, np.zeros_like(x), -z, y], axis=-1))
