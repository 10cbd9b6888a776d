"""The lofted shapes from which airframes are assembled. All are in the body frame: x forward, y right, z down."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from airpose_models.rendering.meshes import Part

LIGHT = (0.92, 0.92, 0.92)
DARK = (0.07, 0.08, 0.1)
METAL = (0.5, 0.5, 0.52)

# A wing section, round from the trailing edge: share of the chord behind the leading edge, share of the thickness.
_SECTION = np.array([(1, 0), (0.6, 0.38), (0.25, 0.5), (0.05, 0.28), (0, 0), (0.05, -0.28), (0.25, -0.5), (1, -0.01)])


def _loft(rings: np.ndarray, colour: tuple[float, ...]) -> Part:
    """Skin over closed rings (stations, points, 3)."""
    stations, points = rings.shape[:2]
    here = np.arange(stations * points).reshape(stations, points)
    beside = np.roll(here, 1, axis=1)
    triangles = [(here[:-1], beside[:-1], here[1:]), (beside[:-1], beside[1:], here[1:])]
    return Part(rings.reshape(-1, 3), np.concatenate([np.stack(t, -1).reshape(-1, 3) for t in triangles]), colour)


def body(centres: ArrayLike, radii: ArrayLike, colour: tuple[float, ...] = LIGHT) -> Part:
    """A body along x, through centres (S, 3) with half widths and half heights (S, 2)."""
    angles = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    circle = np.stack([np.zeros_like(angles), np.cos(angles), np.sin(angles)], axis=1)
    return _loft(np.asarray(centres)[:, None] + np.pad(radii, ((0, 0), (1, 0)))[:, None] * circle, colour)


def pod(
    front: ArrayLike, length: float, radius: ArrayLike, colour: tuple[float, ...] = LIGHT, mouth: float = 0
) -> Part:
    """A streamlined body behind `front`. With `mouth`, a share of the radius, its ends are open like a nacelle's."""
    stations = np.array([0, 0.04, 0.15, 0.35, 0.6, 0.85, 1])
    profile = np.maximum([0, 0.45, 0.82, 1, 0.92, 0.5, 0], mouth * np.array([1, 1.1, 1.15, 1, 1, 0.9, 0.65]))
    return body(
        np.add(front, np.outer(stations, [-length, 0, 0])), np.outer(profile, np.broadcast_to(radius, 2)), colour
    )


def surface(leading_edge: ArrayLike, chords: ArrayLike, thickness: float, colour: tuple[float, ...] = LIGHT) -> Part:
    """A wing, fin or strut through leading-edge points (S, 3), root first. `thickness` is a share of the chord."""
    edge, lengths = np.asarray(leading_edge, dtype=float), np.asarray(chords, dtype=float)
    across = np.cross(np.gradient(edge, axis=0), [1, 0, 0])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    sections = _SECTION[:, :1] * [-1, 0, 0] + _SECTION[:, 1:] * thickness * across[:, None]
    rings = edge[:, None] + lengths[:, None, None] * sections
    closed_tip = edge[-1] + lengths[-1] * _SECTION[:, :1] * [-1, 0, 0]
    return _loft(np.concatenate([rings, rings[-1:], closed_tip[None]]), colour)


def both_sides(parts: list[Part]) -> list[Part]:
    return parts + [replace(part, vertices=part.vertices * [1, -1, 1]) for part in parts]


def merged(parts: list[Part]) -> tuple[Part, ...]:
    """One part for each colour, since each part costs a draw call."""
    result = []
    for colour in dict.fromkeys(part.colour for part in parts):
        group = [part for part in parts if part.colour == colour]
        offsets = np.cumsum([0] + [len(part.vertices) for part in group])
        faces = np.concatenate([part.faces + offset for part, offset in zip(group, offsets, strict=False)])
        result.append(Part(np.concatenate([part.vertices for part in group]), faces, colour))
    return tuple(result)
