"""The frames of one aircraft in flight, with a known attitude in each, as a tracking camera sees it."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from enum import StrEnum

import numpy as np

from airpose.geometry import boxes, crops, rotations
from airpose_models.data.labels import Picture
from airpose_models.rendering import compositing
from airpose_models.rendering.frames import FrameRecipe
from airpose_models.rendering.sprites import choose_aircraft, rasteriser_for, render_sprite
from airpose_models.rendering.views import View

FPS = 30
_DISTANCE = 10.0  # in extents
_NOISE = 3.0  # grey levels, new in each frame


class Manoeuvre(StrEnum):
    APPROACH = "approach"
    TURN = "turn"
    ROLL = "roll"


def _flown_deg(manoeuvre: Manoeuvre, time_s: float) -> tuple[float, float, float]:
    """Yaw, pitch and roll in the world, from a heading of 0."""
    if manoeuvre is Manoeuvre.APPROACH:
        return 5 * time_s, 3 + 2 * np.sin(1.3 * time_s), 5 * np.sin(2 * time_s)
    if manoeuvre is Manoeuvre.TURN:
        return 18 * np.logaddexp(0, 2 * (time_s - 1)) / 2, 4, 35 * np.tanh(time_s)
    return 0, 8 * np.sin(time_s), 75 * np.logaddexp(0, 4 * (time_s - 0.7)) / 4


def render_flight(recipe: FrameRecipe, manoeuvre: Manoeuvre, count: int, seed: int) -> Iterator[Picture]:
    """`count` frames, 30 a second. The aircraft grows across the recipe's span, and the camera follows it loosely."""
    rng, sprites = np.random.default_rng([seed, 2]), replace(recipe.sprites, bounds=(recipe.span[1],) * 2)
    mesh, _ = next(choose_aircraft(sprites, 1, rng))
    backdrop = recipe.backdrops.draw(rng, recipe.size, (0.7, 1))
    heading, elevation, look = rng.uniform(-180, 180), rng.uniform(2, 30), int(rng.integers(2**62))
    camera_from_world = rotations.inverse(rotations.from_euler(np.radians([0, elevation, 0])))
    up = -rotations.to_matrix(camera_from_world)[:, 2]
    with closing(rasteriser_for(sprites)) as rasteriser, rasteriser.uploaded(mesh) as uploaded:
        for number, extent_px in enumerate(np.geomspace(*recipe.span, count)):
            time_s = number / FPS
            world_from_body = rotations.from_euler(np.radians(np.add(_flown_deg(manoeuvre, time_s), [heading, 0, 0])))
            view = View(rotations.compose(camera_from_world, world_from_body), _DISTANCE, up, np.ones(3))
            sprite = render_sprite(rasteriser, uploaded, mesh, sprites, view, look)
            true_side = np.ptp(view.to_camera(mesh.vertices / mesh.extent)[:, 1:], axis=0).max()
            place = np.multiply(recipe.size, 0.5 + 0.15 * np.sin([0.9 * time_s, 0.6 * time_s]))
            box = sprite.label.box
            transform = crops.scaling(extent_px * true_side / boxes.long_side(box), boxes.centre(box), place)
            scene, same_each_frame = backdrop.copy(), np.random.default_rng(look)
            compositing.paste(scene, sprite.pixels, transform, same_each_frame, sprites.switches)
            yield Picture(compositing.grainy(scene, _NOISE, rng), (sprite.label.moved(transform, box.reshape(2, 2)),))
