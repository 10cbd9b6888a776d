"""Birds in flight. The few real ones in any data set are soon learnt by heart, and their shape is not."""

import math
from functools import cache

import cv2
import numpy as np

from airpose.geometry import boxes, crops, rotations
from airpose_models.rendering.decoys import SIDE
from airpose_models.rendering.randomisation import log_uniform

# Along the body, in half wingspans: the place and radius of beak, head, neck, breast, belly and rump.
_BODY = np.array([(0.36, 0.01), (0.27, 0.055), (0.19, 0.06), (0.05, 0.1), (-0.12, 0.085), (-0.28, 0.04)])
_RING = np.array([(math.cos(angle), math.sin(angle)) for angle in np.linspace(0, math.tau, 10, endpoint=False)])


def draw_bird(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(192, 192, 4) uint8 premultiplied RGBA, and the bird's box (4,) in it. It is mostly seen from below."""
    attitude = rotations.from_euler([rng.uniform(-math.pi, math.pi), rng.normal(0.1, 0.25), rng.normal(0, 0.35)])
    looking_up = rotations.from_euler([0, -rng.uniform(-0.15, 1.3), 0])
    sight_from_body = rotations.to_matrix(rotations.compose(looking_up, attitude))
    wing, bulk = _wing(rng), np.array([rng.uniform(0.8, 1.4), *[rng.uniform(0.8, 1.3)] * 2])
    parts = [*wing, *(panel * [1, -1, 1] for panel in wing), _tail(rng) * bulk, *(own * bulk for own in _body())]
    seen = sorted((part @ sight_from_body.T for part in parts), key=lambda part: -part[:, 0].mean())

    box = boxes.bounding(np.vstack(seen)[:, 1:])
    fitting = crops.scaling(0.95 * SIDE / boxes.long_side(box), boxes.centre(box), (SIDE / 2, SIDE / 2))
    # Crows and anything against the light are dark; gulls are pale.
    plumage = (log_uniform(rng, 8, 90) if rng.random() < 0.75 else rng.uniform(110, 235)) * rng.normal(1, 0.08, 3)
    pixels = np.zeros((SIDE, SIDE, 4), np.uint8)
    for part in seen:
        outline = cv2.convexHull(crops.apply(fitting, part[:, 1:]).round().astype(np.int32))
        colour = (plumage * rng.uniform(0.75, 1.15)).clip(0, 255).tolist()
        cv2.fillConvexPoly(pixels, outline, (*colour, 255))
    return pixels, crops.apply_to_box(fitting, box)


def _wing(rng: np.random.Generator) -> list[np.ndarray]:
    """The right one at some point of its beat, as convex panels (N, 3) in body axes: x forward, y right, z down."""
    beat, vigour = rng.uniform(0, math.tau), rng.uniform(0.35, 1)
    # The hand lags behind the arm, and folds back on the way up.
    arm_lift, hand_lift = 0.2 + vigour * 0.85 * math.sin(beat), vigour * 1.1 * math.sin(beat - 0.8) - 0.1
    sweep = rng.uniform(0.05, 0.4) + 0.6 * vigour * max(math.cos(beat), 0)
    arm = 0.42 * np.array([rng.uniform(0.1, 0.35), math.cos(arm_lift), -math.sin(arm_lift)])
    hand = 0.58 * np.array([-math.tan(sweep), math.cos(hand_lift), -math.sin(hand_lift)]) * math.cos(sweep)
    leading = np.array([0.12, 0.04, -0.04]) + np.array([0 * arm, arm, arm + 0.6 * hand, arm + hand])
    chords = rng.uniform(0.2, 0.42) * np.array([0.9, 1.05, rng.uniform(0.6, 0.95), rng.uniform(0.05, 0.5)])
    ribs = leading[:, None] + chords[:, None, None] * np.array([(0, 0, 0), (-0.3, 0, -0.14), (-1, 0, 0.1)])
    return [ribs[start : start + 2].reshape(-1, 3) for start in range(3)]


def _tail(rng: np.random.Generator) -> np.ndarray:
    end, spread = -rng.uniform(0.38, 0.58), rng.uniform(0.03, 0.16)
    return np.array(
        [(-0.22, 0.04, 0), (end, spread, 0.03), (end - 0.03, 0, 0), (end, -spread, 0.03), (-0.22, -0.04, 0)]
    )


@cache
def _body() -> list[np.ndarray]:
    rings = np.array([np.column_stack([np.full(len(_RING), place), radius * _RING]) for place, radius in _BODY])
    return [rings[:2].reshape(-1, 3), rings[1:].reshape(-1, 3)]
