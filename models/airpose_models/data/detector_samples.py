"""Training samples for the detector: photos at many scales, and scenes of pasted sprites and decoys."""

from collections.abc import Iterable

import numpy as np

from airpose import boxes, crops
from airpose_models.data.labels import AircraftLabel, LabelledImage
from airpose_models.data.photo_cache import cached_photo
from airpose_models.data.sources import Pools, Sample, Sources
from airpose_models.networks.detector import STRIDE
from airpose_models.preset import DetectorSettings
from airpose_models.rendering import compositing, decoys
from airpose_models.rendering.randomisation import log_uniform

_MIN_SIDE = 9  # pixels of the input: the long side of the smallest aircraft that is taught
_SIGMA_SHARE = 0.11  # of a box's side


class DetectorSamples:
    def __init__(self, sources: Sources, settings: DetectorSettings) -> None:
        self._sources, self._settings, self._size = sources, settings, settings.input_size
        self._photos, self._lookalikes = Pools(sources.photo_sets), Pools([sources.lookalikes])

    def draw(self, rng: np.random.Generator) -> Sample:
        scene = self._sources.backdrop(rng, self._size, min_share=0.5)
        # The part of the input that a frame of some other shape would fill.
        filled = (
            np.array([(1, 1), (1, 1), (rng.uniform(0.5, 1), 1), (1, rng.uniform(0.6, 1))][rng.integers(4)]) * self._size
        )
        if self._photos and rng.random() < self._settings.photo_share:
            scene, labels, filled = self._photo(self._photos.draw(rng), scene, rng)
            sprites = rng.choice([0, 0, 0, 1, 2])
        else:
            labels, sprites = [], rng.choice([0, 0, 1, 1, 1, 2, 3, 4, 5, 7])
            if self._lookalikes and rng.random() < 0.2:
                scene, _, filled = self._photo(self._lookalikes.draw(rng), scene, rng)
                scene, sprites = compositing.recoloured(scene, rng), min(sprites, rng.integers(3))
            for _ in range(rng.integers(3)):
                self._paste_decoy(scene, filled, rng)
        for _ in range(sprites):
            labels += self._paste_sprite(scene, filled, labels, rng, alone=sprites == 1 and not labels)
        scene = compositing.photograph(scene, rng, self._sources.switches)
        width, height = filled.round().astype(int).tolist()
        scene[height:] = scene[:, width:] = crops.PADDING[0]
        return _sample(scene, labels, (width, height))

    def validation(self, images: Iterable[LabelledImage]) -> list[Sample]:
        samples = []
        for image in images:
            photo = cached_photo(image.path)
            transform = crops.canvas_from_image((photo.shape[1], photo.shape[0]), self._size)
            samples.append(_sample(crops.warp(photo, transform, self._size), _placed(image, transform), self._size))
        return samples

    def _photo(
        self, image: LabelledImage, scene: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, list[AircraftLabel], np.ndarray]:
        """The photo about as the service would show it, or smaller and on the scene, or enlarged about an aircraft."""
        photo = cached_photo(image.path)
        extent = np.array(photo.shape[1::-1])
        scale = np.diag(crops.canvas_from_image((extent[0], extent[1]), self._size))[:2] * rng.uniform(0.92, 1.08, 2)
        focus = image.aircraft[rng.integers(len(image.aircraft))].box if image.aircraft else np.array([0, 0, *extent])
        side = ((focus[2:] - focus[:2]) * scale).max()
        inset = side > 100 and rng.random() < 0.45
        if inset:
            scale *= log_uniform(rng, 30 / side, 1)
        elif side < 100:
            scale *= max(log_uniform(rng, 1, 2.5), 2 * _MIN_SIDE / side)
        elif rng.random() < 0.3:
            scale *= rng.uniform(1, 1.25)
        spare = self._size - extent * scale
        aimed = rng.uniform(0.15, 0.85, 2) * self._size - boxes.centre(focus) * scale
        corner = spare * rng.random(2) if inset else aimed.clip(np.minimum(spare, 0), 0)
        filled = np.array(self._size) if inset else np.minimum(corner + extent * scale, self._size)
        transform = crops.scaling(scale, target=corner)
        if rng.random() < 0.5:
            transform = crops.scaling((-1, 1), target=(filled[0], 0)) @ transform
        warped = crops.warp(photo, transform, self._size)
        left, top, right, bottom = (
            boxes.bounding(crops.apply(transform, np.outer([0, 1], extent))).clip(0).round().astype(int)
        )
        scene[top:bottom, left:right] = warped[top:bottom, left:right]
        return scene, _placed(image, transform), filled

    def _paste_sprite(
        self, scene: np.ndarray, filled: np.ndarray, others: list[AircraftLabel], rng: np.random.Generator, alone: bool
    ) -> list[AircraftLabel]:
        """Returns the sprite's label, or nothing if it would have hidden too much of another aircraft."""
        sprite = self._sources.sprite(rng)
        turn = crops.mirror_and_turn(rng.random() < 0.5, rng.normal(0, 0.12))
        turn = crops.scaling((1, log_uniform(rng, 0.85, crops.MAX_CANVAS_STRETCH))) @ turn
        box = boxes.bounding(crops.apply(turn, sprite.outline))
        extent = box[2:] - box[:2]
        largest = (filled / extent).min()
        scale = (
            largest * rng.uniform(0.3, 1.15)
            if alone and rng.random() < 0.75
            else log_uniform(rng, _MIN_SIDE / extent.max(), 0.55 * largest)
        )
        inset = np.minimum(extent * scale * (0.2 if rng.random() < 0.2 else 0.5), filled / 2)
        transform = crops.scaling(scale, boxes.centre(box), rng.uniform(inset, filled - inset)) @ turn
        outline = crops.apply(transform, sprite.outline)
        outline = outline[((outline >= 0) & (outline <= filled)).all(1)]
        if len(outline) < len(sprite.outline) / 3:
            return []
        box = boxes.bounding(outline)
        if any(
            boxes.shared_area(box, other.box) > 0.45 * min(boxes.area(box), boxes.area(other.box)) for other in others
        ):
            return []
        if rng.random() < 0.12:
            compositing.cast_shadow(scene, box, rng)
        compositing.paste(scene, sprite.pixels, transform, rng, self._sources.switches)
        return [AircraftLabel(box)]

    def _paste_decoy(self, scene: np.ndarray, filled: np.ndarray, rng: np.random.Generator) -> None:
        scale = log_uniform(rng, 0.06, 1.8) * np.array([1, rng.uniform(0.4, 1.2)])
        turn = crops.mirror_and_turn(rng.random() < 0.5, rng.normal(0, 0.6))
        placing = crops.scaling(scale, target=rng.uniform(0.1 * filled, 0.9 * filled)) @ turn
        compositing.paste(scene, self._sources.decoy(rng), placing @ decoys.CENTRING, rng, self._sources.switches)


def _placed(image: LabelledImage, transform: np.ndarray) -> list[AircraftLabel]:
    return [label.moved(transform, label.tightened().box.reshape(2, 2)) for label in image.aircraft]


def _sample(scene: np.ndarray, labels: list[AircraftLabel], filled: crops.Size) -> Sample:
    """The input, and targets at the detector's stride: a Gaussian for each aircraft, and its box under it."""
    rows, columns = (np.arange(side // STRIDE) + 0.5 for side in scene.shape[:2])
    heat, box_weights = np.zeros((2, len(rows), len(columns)), np.float32)
    heat_weights, targets = np.ones_like(heat), np.zeros((*heat.shape, 4), np.float32)
    for label in labels:
        box = boxes.clipped(label.box, filled)
        shown = boxes.area(box) / max(boxes.area(label.box), 1e-6)
        if shown == 0:
            continue
        (x, y), (sigma_x, sigma_y) = (
            boxes.centre(box) / STRIDE,
            np.maximum((box[2:] - box[:2]) / STRIDE * _SIGMA_SHARE, 0.45),
        )
        bump = np.outer(np.exp(-0.5 * ((rows - y) / sigma_y) ** 2), np.exp(-0.5 * ((columns - x) / sigma_x) ** 2))
        bump /= bump.max()
        owned = (bump > heat) & (bump > 0.02)
        if shown < 0.35:  # a sliver is neither an aircraft nor a mistake
            heat_weights[owned] = 0
            continue
        heat[owned], targets[owned] = bump[owned], box
        # A large aircraft covers many cells, and would otherwise drown the small ones.
        heat_weights[owned] = min(2.0, 3 / bump.sum() ** 0.5)
        box_weights[owned] = (bump**2 * (bump > 0.2))[owned] / (bump**2).sum() * (0.2 if label.loose else 1)
    return {"images": scene, "heat": heat, "heat_weights": heat_weights, "boxes": targets, "box_weights": box_weights}
