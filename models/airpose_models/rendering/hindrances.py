"""What spoils an airport camera's picture, and seldom a photographer's: a fence, rain, motion, and a poor exposure.

Each function takes an image (H, W, 3) uint8 and gives a new one. Nothing moves, so the labels stay true.
"""

import math

import cv2
import numpy as np

from airpose.geometry import crops
from airpose_models.rendering.compositing import compressed, grainy, sharpened
from airpose_models.rendering.randomisation import log_uniform, one_of

_SHARE = 0.25
_SUBPIXEL_BITS = 3


def behind_fence(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Chain link, welded mesh or bars."""
    pitch, reach = log_uniform(rng, 7, 60), math.hypot(*image.shape[:2]) / 2
    places = np.arange(-reach, reach, pitch) + rng.uniform(0, pitch)
    wires = np.stack(np.broadcast_arrays(places[:, None], [-reach, reach]), axis=-1)
    slant = rng.uniform(0.55, 0.95)
    angles = one_of({(slant, -slant): 0.6, (0.0, math.pi / 2): 0.25, (0.0,): 0.15}, rng)
    centring = crops.scaling(1, target=np.divide(crops.size_of(image), 2))
    tilt = rng.normal(0, 0.06)
    lines = [crops.apply(centring @ crops.mirror_and_turn(False, angle + tilt), wires) for angle in angles]
    colour = rng.uniform(15, 230) * rng.uniform(0.85, 1.1, 3)
    return _with_lines(image, np.vstack(lines), colour, pitch * rng.uniform(0.02, 0.11), rng.uniform(0.45, 1))


def in_rain(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Streaks of rain, or flakes of snow."""
    size, length = crops.size_of(image), log_uniform(rng, 2, 30)
    starts = rng.uniform(-length, size, (int(math.prod(size) / length * log_uniform(rng, 0.01, 0.06)), 2))
    falls = length * rng.uniform(0.5, 1.2, (len(starts), 1)) * [rng.normal(0, 0.3), 1]
    lines, white = np.stack([starts, starts + falls], axis=1), np.full(3, rng.uniform(190, 255))
    return _with_lines(image, lines, white, rng.uniform(1, 1.9), rng.uniform(0.25, 0.7))


def _with_lines(image: np.ndarray, lines: np.ndarray, colour: np.ndarray, width: float, opacity: float) -> np.ndarray:
    """`lines` (N, 2, 2) are the ends of each."""
    ends = list((lines * 2**_SUBPIXEL_BITS).astype(np.int32))
    drawn = cv2.polylines(image.copy(), ends, False, colour.tolist(), max(round(width), 1), cv2.LINE_AA, _SUBPIXEL_BITS)
    return cv2.addWeighted(drawn, opacity, image, 1 - opacity, 0)


def smeared(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By a slow shutter, while the aircraft passes or the camera pans."""
    length = 2 * int(rng.integers(1, 6)) + 1
    return cv2.blur(image, (length, 1) if rng.random() < 0.8 else (1, min(length, 7)))


def overexposed(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return cv2.convertScaleAbs(image, alpha=rng.uniform(1.3, 2.2))


def underexposed(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    levels = rng.uniform(60, 160) * np.linspace(0, 1, 256) ** rng.uniform(1, 1.8) + rng.uniform(0, 15)
    return grainy(cv2.LUT(image, levels.astype(np.uint8)), rng.uniform(2, 8), rng)


def oversharpened(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return sharpened(image, rng.uniform(1, 3), kernel_px=7, sigma_px=rng.uniform(0.9, 2))


def starved_of_bits(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return compressed(image, rng, qualities=(7, 30))


HINDRANCES = {
    behind_fence: 0.3,
    smeared: 0.2,
    in_rain: 0.13,
    overexposed: 0.11,
    underexposed: 0.1,
    oversharpened: 0.09,
    starved_of_bits: 0.07,
}


def hindered(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The image; or one time in four, with one of the hindrances."""
    return one_of(HINDRANCES, rng)(image, rng) if rng.random() < _SHARE else image
