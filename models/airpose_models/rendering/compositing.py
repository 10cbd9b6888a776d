"""Pastes sprites into a scene, and gives the scene a camera's flaws. Images are (H, W, 3) uint8 RGB."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from airpose.geometry import boxes, crops
from airpose_models.rendering.randomisation import Randomisation, Switches, log_uniform

_LUMA = np.array([0.299, 0.587, 0.114])
_LEAST_GRAIN = 192  # pixels a side: far crops come in every size, and share one sheet of it


class Footprint(NamedTuple):
    """Where a pasted sprite lies in its scene."""

    region: tuple[slice, slice]  # rows and columns
    alpha: np.ndarray  # (h, w) uint8, within the region


def paste(
    scene: np.ndarray, rgba: np.ndarray, scene_from_sprite: np.ndarray, rng: np.random.Generator, switches: Switches
) -> Footprint:
    """Draw premultiplied pixels over the scene, in place, under random exposure and the scene's own haze."""
    height, width = rgba.shape[:2]
    reach = boxes.bounding(crops.apply(scene_from_sprite, [(0, 0), (width, 0), (0, height), (width, height)]))
    left, top, right, bottom = (
        boxes.clipped(reach + np.array([-2, -2, 3, 3]), (scene.shape[1], scene.shape[0])).astype(int).tolist()
    )
    if right <= left or bottom <= top:
        return Footprint(np.s_[:0, :0], np.zeros((0, 0), np.uint8))
    behind = scene[top:bottom, left:right]
    layer = crops.warp(
        rgba, crops.scaling(1, (left, top)) @ scene_from_sprite, (right - left, bottom - top), (0, 0, 0, 0)
    )
    if rng.random() < 0.4 and Randomisation.EDGE_BLUR in switches:
        layer = cv2.GaussianBlur(layer, (3, 3), rng.uniform(0.35, 0.8))
    exposure, haze = rng.uniform(0.8, 1.25), 0.55 * rng.random() ** 3
    if rng.random() < 0.07:  # a silhouette against the light
        exposure = rng.uniform(0.1, 0.5)
    air = np.array(cv2.mean(behind)[:3]) / 255
    colour = cv2.transform(layer, np.column_stack([np.eye(3) * exposure * (1 - haze), air * haze]))
    clear = cv2.cvtColor(255 - layer[..., 3], cv2.COLOR_GRAY2RGB)
    behind[:] = cv2.add(cv2.multiply(behind, clear, scale=1 / 255), colour)
    return Footprint(np.s_[top:bottom, left:right], layer[..., 3])


def cast_shadow(scene: np.ndarray, box: np.ndarray, rng: np.random.Generator) -> None:
    """Darken the ground under a box, in place, as a parked aircraft does."""
    width, height = box[2:] - box[:2]
    centre = (box[0] + width * rng.uniform(0.4, 0.6), box[3] - height * rng.uniform(-0.03, 0.1))
    shaded = scene.copy()
    cv2.ellipse(
        shaded,
        (centre, (width * rng.uniform(0.5, 1), height * rng.uniform(0.04, 0.25)), rng.normal(0, 2)),
        (0, 0, 0),
        -1,
        cv2.LINE_AA,
    )
    depth = rng.uniform(0.3, 0.8)
    cv2.addWeighted(shaded, depth, scene, 1 - depth, 0, dst=scene)


def drop_shadow(scene: np.ndarray, rgba: np.ndarray, scene_from_sprite: np.ndarray, rng: np.random.Generator) -> None:
    """Darken the ground beside a sprite in its own shape, in place, as an aircraft that is seen from above does."""
    size = crops.size_of(scene)
    shift = crops.scaling(1, target=rng.normal(0, 0.04, 2) * size)
    alpha = cv2.blur(crops.warp(rgba, shift @ scene_from_sprite, size, (0, 0, 0, 0))[..., 3], (3, 3))
    scene -= cv2.multiply(scene, cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB), scale=rng.uniform(0.3, 0.8) / 255)


def trail_smoke(scene: np.ndarray, start: np.ndarray, reach: np.ndarray, width: float, colour: np.ndarray) -> None:
    """Draw a soft trail that widens and fades, in place, from the point `start` along the vector `reach`."""
    coarseness = max(width / 1.5, 2.0)  # drawing it small and enlarging it makes it soft
    small = np.zeros(np.ceil(np.divide(scene.shape[:2], coarseness)).astype(int), np.float32)
    for far, near in pairwise(np.linspace(1, 0, 7)):
        ends = ((start + np.outer([far, near], reach)) / coarseness).astype(int).tolist()
        cv2.line(small, ends[0], ends[1], (0.8 - 0.55 * far,), 1 + round(1.5 * far))
    density = cv2.resize(cv2.blur(small, (2, 2)), scene.shape[1::-1])
    smoke = cv2.transform(scene, np.column_stack([np.zeros((3, 3)), colour]))
    scene[:] = cv2.blendLinear(smoke, scene, density, 1 - density)


def recoloured(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The image, or one time in four its channels in another order."""
    return cv2.transform(image, rng.permutation(np.eye(3))) if rng.random() < 0.25 else image


def photograph_from_afar(
    image: np.ndarray, scale: np.ndarray, rng: np.random.Generator, switches: Switches
) -> np.ndarray:
    """The image as if it had been photographed and saved as a JPEG at (sx, sy) of its size, and enlarged again."""
    size = image.shape[1::-1]
    small = np.maximum(np.minimum(scale, 1) * size, 4).astype(int)
    reduced = crops.warp(image, crops.scaling(small / size), (int(small[0]), int(small[1])))
    if rng.random() < 0.4:  # a long lens is seldom sharp
        reduced = cv2.GaussianBlur(reduced, (3, 3), rng.uniform(0.4, 0.8))
    return cv2.resize(compressed(photograph(reduced, rng, switches), rng), size)


def sharpened(image: np.ndarray, amount: float, kernel_px: int, sigma_px: float) -> np.ndarray:
    """An unsharp mask. A negative `amount` blurs."""
    return cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (kernel_px, kernel_px), sigma_px), -amount, 0)


def compressed(image: np.ndarray, rng: np.random.Generator, qualities: tuple[int, int] = (40, 96)) -> np.ndarray:
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(*qualities))])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


@cache
def _grain(height: int, width: int) -> np.ndarray:
    """Gaussian noise about 128 with a deviation of 32. Drawing it anew would cost more than the rest of a sample."""
    return np.random.default_rng(0).normal(128.5, 32, (height + 64, width + 64, 3)).clip(0, 255).astype(np.uint8)


def grainy(image: np.ndarray, deviation: float, rng: np.random.Generator) -> np.ndarray:
    (height, width), (top, left), strength = image.shape[:2], rng.integers(64, size=2), deviation / 32
    if not strength:
        return image
    grain = _grain(max(height, _LEAST_GRAIN), max(width, _LEAST_GRAIN))[top : top + height, left : left + width]
    return cv2.addWeighted(image, 1, grain, strength, -128 * strength)


def photograph(image: np.ndarray, rng: np.random.Generator, switches: Switches) -> np.ndarray:
    """Random colour balance, contrast, sharpness, noise and compression; at times grey, or inverted like thermal."""
    grey = rng.random() < 0.1
    saturation = 0 if grey else rng.uniform(0.55, 1.3)
    balance = np.ones((3, 1)) if grey else rng.uniform(0.92, 1.08, (3, 1))
    contrast = log_uniform(rng, 0.7, 1.25) * (-1 if grey and rng.random() < 0.3 else 1)
    mixing = (saturation * np.eye(3) + (1 - saturation) * _LUMA) * balance * contrast
    image = cv2.transform(image, np.column_stack([mixing, np.full(3, 128 * (1 - contrast) + rng.normal(0, 12))]))
    if rng.random() < 0.3:
        image = sharpened(image, rng.uniform(-1, 1.2), kernel_px=3, sigma_px=0.8)
    noisy, deviation = rng.random() < 0.5 and Randomisation.NOISE in switches, log_uniform(rng, 1, 9)
    image = grainy(image, deviation if noisy else 0, rng)
    return compressed(image, rng) if rng.random() < 0.3 else image
