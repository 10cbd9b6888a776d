"""Whole labelled images: sprites in front of a backdrop."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from airpose.backends.batching import chunks
from airpose.geometry import boxes, crops
from airpose_models.data.labels import AircraftLabel, Picture, PointState
from airpose_models.rendering import compositing
from airpose_models.rendering.backdrops import Backdrops
from airpose_models.rendering.randomisation import Randomisation, log_uniform
from airpose_models.rendering.sprites import Sprite, SpriteRecipe, render_sprites

_PLACING_TRIES = 30
_SHUFFLED_SPRITES = 400


@dataclass(frozen=True)
class FrameRecipe:
    sprites: SpriteRecipe
    backdrops: Backdrops
    size: crops.Size = (720, 480)
    aircraft: int = 1
    span: tuple[int, int] = (160, 400)  # of an aircraft's long side, in pixels


def render_frames(recipe: FrameRecipe, count: int, seed: int) -> Iterator[Picture]:
    rng = np.random.default_rng([seed, 1])
    for sprites in chunks(_shuffled(_sprites(recipe, count * recipe.aircraft, seed), rng), recipe.aircraft):
        transforms: list[np.ndarray] = []
        for sprite in sprites:
            taken = [_box(*placed) for placed in zip(sprites, transforms, strict=False)]
            transforms.append(_place(sprite, recipe, taken, rng))
        yield compose(recipe, recipe.size, sprites, transforms, rng)


def render_crops(recipe: FrameRecipe, count: int, seed: int) -> Iterator[Picture]:
    """One aircraft each, with the margin that the pose network sees."""
    rng = np.random.default_rng([seed, 1])
    for sprite in _sprites(recipe, count, seed):
        box, scale = sprite.label.box, _scale(sprite, recipe, rng)
        width, height = np.ceil((box[2:] - box[:2]) * scale * (1 + 2 * crops.CROP_MARGIN)).astype(int).tolist()
        transform = crops.scaling(scale, boxes.centre(box), (width / 2, height / 2))
        yield compose(recipe, (width, height), [sprite], [transform], rng)


def compose(
    recipe: FrameRecipe, size: crops.Size, sprites: list[Sprite], transforms: list[np.ndarray], rng: np.random.Generator
) -> Picture:
    """Later sprites are nearer, and hide the points of earlier ones."""
    switches = recipe.sprites.switches
    scene = recipe.backdrops.draw(rng, size, (0.7, 1))
    labels: list[AircraftLabel] = []
    for sprite, transform in zip(sprites, transforms, strict=True):
        compositing.paste(scene, sprite.pixels, transform, rng, switches)
        labels = [_hidden_behind(label, sprite, transform) for label in labels]
        labels.append(sprite.label.moved(transform, sprite.label.box.reshape(2, 2)))
    return Picture(compositing.photograph(scene, rng, switches), tuple(labels))


def _sprites(recipe: FrameRecipe, count: int, seed: int) -> Iterator[Sprite]:
    return render_sprites(replace(recipe.sprites, bounds=(recipe.span[1],) * 2), count, seed)


def _shuffled(sprites: Iterable[Sprite], rng: np.random.Generator) -> Iterator[Sprite]:
    """Sprites come grouped by aircraft, and one frame should not hold four of a kind."""
    for chunk in chunks(sprites, _SHUFFLED_SPRITES):
        yield from (chunk[index] for index in rng.permutation(len(chunk)))


def _box(sprite: Sprite, transform: np.ndarray) -> np.ndarray:
    return crops.apply_to_box(transform, sprite.label.box)


def _scale(sprite: Sprite, recipe: FrameRecipe, rng: np.random.Generator) -> float:
    side = log_uniform(rng, *recipe.span)
    if Randomisation.CAMERA_DISTANCE not in recipe.sprites.switches:
        side = sum(recipe.span) / 2
    return side / float(boxes.long_side(sprite.label.box))


def _place(sprite: Sprite, recipe: FrameRecipe, taken: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """A transform that keeps the sprite in the frame and, if there is room, mostly clear of the `taken` boxes."""
    box = sprite.label.box
    extent = box[2:] - box[:2]
    scale = min(_scale(sprite, recipe, rng), (recipe.size / extent).min())
    shares = rng.random((_PLACING_TRIES, 2))
    if Randomisation.CAMERA_PLACE not in recipe.sprites.switches:
        shares[0] = 0.5
    for share in shares:
        transform = crops.scaling(scale, box[:2], share * (recipe.size - extent * scale))
        own = _box(sprite, transform)
        if all(boxes.shared_area(own, other) < 0.25 * min(boxes.area(own), boxes.area(other)) for other in taken):
            break
    return transform


def _hidden_behind(label: AircraftLabel, sprite: Sprite, transform: np.ndarray) -> AircraftLabel:
    # A sprite's border is clear, so clipping to it leaves the points beyond the sprite uncovered.
    places = crops.apply(np.linalg.inv(transform), label.points).clip(0, np.subtract(sprite.pixels.shape[1::-1], 1))
    columns, rows = places.astype(int).T
    return replace(
        label, states=np.where(label.placed & (sprite.pixels[rows, columns, 3] > 128), PointState.HIDDEN, label.states)
    )
