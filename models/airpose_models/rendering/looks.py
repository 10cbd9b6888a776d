"""Light and paint for one render, as the values of the shader's uniforms."""

import colorsys
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from airpose.keypoints import KEYPOINTS
from airpose_models.rendering.meshes import Mesh
from airpose_models.rendering.randomisation import Randomisation, Switches, log_uniform, stream
from airpose_models.rendering.views import View

MAX_POINT_LIGHTS = 8
PATTERN_SIDE = 64


@dataclass(frozen=True)
class Look:
    uniforms: dict[str, Any]
    pattern: np.ndarray  # (64, 64, 4) uint8: a random texture, and in alpha where it covers the paint
    livery: int  # which of a part's textures to use, modulo their number


def random_look(seed: int, switches: Switches, mesh: Mesh, view: View) -> Look:
    rng = stream(seed, Randomisation.TEXTURE)
    textured = Randomisation.TEXTURE in switches
    pattern = _pattern(rng) if textured and rng.random() < 0.35 else np.zeros((PATTERN_SIDE, PATTERN_SIDE, 4), np.uint8)
    uniforms = _sun(seed, switches, view) | _point_lights(seed, switches, view) | _paint(seed, switches, mesh)
    uniforms["pattern_scale"] = log_uniform(rng, 0.5, 2.5)
    return Look(uniforms, pattern, int(rng.integers(1000)) if textured else 0)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _sun(seed: int, switches: Switches, view: View) -> dict[str, Any]:
    if Randomisation.SUN not in switches:
        sun, colour, sky, ground, gloss = view.up - [0.7, 0, 0], np.full(3, 0.7), np.full(3, 0.45), np.full(3, 0.2), 0.2
    else:
        rng = stream(seed, Randomisation.SUN)
        sun = _unit(rng.normal(size=3)) - [0.5, 0, 0]  # photographers keep the sun behind them
        sun -= 2 * min(0, float(sun @ view.up)) * view.up
        warmth = rng.uniform(0, 1) ** 3
        colour = rng.uniform(0, 1.6) * np.array([1, 1 - 0.25 * warmth, 1 - 0.55 * warmth])
        sky = log_uniform(rng, 0.22, 1.1) * (1 - rng.uniform(0, 0.3) * np.array([1, 0.6, 0]))
        ground = sky.mean() * rng.uniform(0.08, 0.6) * rng.uniform(0.8, 1.1, 3)
        gloss = rng.uniform(0, 0.9)
    return {"up": view.up, "sun": _unit(sun), "sun_colour": colour, "sky": sky, "ground": ground, "gloss": gloss}


def _point_lights(seed: int, switches: Switches, view: View) -> dict[str, Any]:
    rng = stream(seed, Randomisation.POINT_LIGHTS)
    count = int(rng.integers(1, MAX_POINT_LIGHTS + 1)) if Randomisation.POINT_LIGHTS in switches else 0
    places = _unit(rng.normal(size=(MAX_POINT_LIGHTS, 3))) * rng.uniform(0.6, 2, (MAX_POINT_LIGHTS, 1))
    colours = rng.uniform(0.6, 1, (MAX_POINT_LIGHTS, 3)) * log_uniform(rng, 0.05, 1.2) / max(count, 1)
    return {"light_count": count, "light_places": places + np.array([view.distance, 0, 0]), "light_colours": colours}


def _colour(rng: np.random.Generator) -> np.ndarray:
    """Any paint, with more of the greys, drabs and deep colours that aircraft wear."""
    saturation = rng.uniform(0, 0.3) if rng.random() < 0.4 else rng.uniform(0.4, 1)
    return np.array(
        colorsys.hsv_to_rgb(rng.choice([rng.random(), 0.0, 0.15, 0.6, 0.62]), saturation, rng.uniform(0.2, 1))
    )


def _paint(seed: int, switches: Switches, mesh: Mesh) -> dict[str, Any]:
    rng = stream(seed, Randomisation.PAINT)
    nose, fin_root = mesh.landmarks[[KEYPOINTS.index("nose"), KEYPOINTS.index("fin_root")]] / mesh.extent
    white = np.full(3, rng.uniform(0.8, 1))
    base = white if rng.random() < (0.3 if mesh.size == "small" else 0.65) else _colour(rng)
    belly, tail, stripe = (_colour(rng) if rng.random() < 0.55 else base for _ in range(3))
    return {
        "repaint": float(Randomisation.PAINT in switches and (mesh.plain or rng.random() < 0.45)),
        "base_colour": base,
        "belly_colour": belly,
        "tail_colour": tail,
        "stripe_colour": stripe,
        "belly_z": nose[2] + rng.uniform(-0.015, 0.03),
        "tail_x": fin_root[0] + rng.uniform(-0.03, 0.1),
        "stripe_band": (nose[2] - rng.uniform(-0.01, 0.035), rng.uniform(0.002, 0.014)),
        "windows": float(mesh.plain and mesh.size != "small"),
    }


def _pattern(rng: np.random.Generator) -> np.ndarray:
    """Blotches that pass for camouflage, lettering or dirt, depending on their number and cover."""

    def noise(cells: int) -> np.ndarray:
        coarse = rng.random((cells, cells)).astype(np.float32)
        return cv2.resize(coarse, (PATTERN_SIDE, PATTERN_SIDE), interpolation=cv2.INTER_CUBIC)

    colours = np.where(noise(8)[..., None] > 0.5, _colour(rng), _colour(rng))
    cover = (noise(int(rng.integers(6, 40))) > rng.uniform(0.35, 0.9)) * rng.uniform(0.3, 1)
    return (np.dstack([colours, cover]) * 255).astype(np.uint8)
