"""Training samples for the detector: photos whole or tiled, and backdrops, with aircraft and decoys pasted in."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from airpose.geometry import boxes, crops
from airpose_models.data.arrangements import Arranger
from airpose_models.data.detector_targets import targets
from airpose_models.data.labels import LabelledImage
from airpose_models.data.photo_cache import cached_photo
from airpose_models.data.scene import Scene
from airpose_models.data.sources import Pools, Sample, Sources
from airpose_models.network_settings import DetectorSettings
from airpose_models.rendering import atmosphere, compositing
from airpose_models.rendering.hindrances import hindered
from airpose_models.rendering.randomisation import log_uniform, one_of

_ARRANGEMENTS = {
    Arranger.portrait: 0.17,
    Arranger.scatter: 0.25,
    Arranger.formation: 0.16,
    Arranger.apron: 0.27,
    Arranger.far: 0.15,
}
_LAYOUTS = {"tiled": 0.4, "whole": 0.35, "rows on a photo": 0.15, "rows alone": 0.1}
_SMALLEST_IN_PHOTO = 14  # pixels of the input: no aircraft of a photo is shrunk further
_MAX_ENLARGEMENT = 1.5


class DetectorSamples:
    def __init__(self, sources: Sources, settings: DetectorSettings) -> None:
        self._sources, self._settings, self._size = sources, settings, settings.input_size
        self._frame = np.array([0, 0, *self._size], float)
        # Crowded photos are few and teach the most, so each set's make a pool of their own.
        self._photos = Pools(
            [image for image in images if (len(image.aircraft) > 1) == crowded]
            for images in sources.photo_sets
            for crowded in (False, True)
        )
        self._empty_photos = Pools([[LabelledImage(path, ()) for path in sources.backdrops.photos], sources.lookalikes])

    def draw(self, rng: np.random.Generator) -> Sample:
        scene = Scene(self._sources.backdrop(rng, self._size, (0.6, 1)), rng, self._sources.switches)
        arranger = Arranger(scene, self._sources, rng, self._settings.cut_out_share)
        if self._photos and rng.random() < self._settings.photo_share:
            self._photograph(scene, arranger, rng)
        else:
            self._compose(scene, arranger, rng)
        spoilt = atmosphere.veiled(hindered(scene.pixels, rng), rng)
        scene.pixels = compositing.photograph(spoilt, rng, self._sources.switches)
        if rng.random() < 0.25:
            shares = (rng.uniform(0.5, 1), 1) if rng.random() < 0.6 else (1, rng.uniform(0.65, 1))
            scene.trim((round(shares[0] * self._size[0]), round(shares[1] * self._size[1])))
        return targets(scene, self._settings)

    def validation(self, images: Iterable[LabelledImage]) -> list[Sample]:
        """Each photo as the service shows it."""
        samples = []
        for image in images:
            photo, blank = cached_photo(image.path), np.full((*self._size[::-1], 3), crops.PADDING, np.uint8)
            scene = Scene(blank, np.random.default_rng(0), self._sources.switches)
            scene.show_photo(photo, image, crops.canvas_from_image(photo.shape[1::-1], self._size), self._frame)
            samples.append(targets(scene, self._settings))
        return samples

    def _photograph(self, scene: Scene, arranger: Arranger, rng: np.random.Generator) -> None:
        layout = one_of(_LAYOUTS, rng)
        for tile in self._tiles(rng) if layout == "tiled" else [self._frame]:
            is_empty = (layout == "tiled" and rng.random() < 0.25) or layout == "rows alone"
            image = self._empty_photos.draw(rng) if is_empty and self._empty_photos else self._photo(rng)
            self._show(scene, image, tile, rng)
        if layout in ("rows on a photo", "rows alone"):
            self._line_up(scene, rng)
        if rng.random() < 0.25:
            arranger.neighbour()
        if rng.random() < 0.15:
            arranger.far()
        arranger.things(int(rng.random() < 0.15), largest=0.6)

    def _photo(self, rng: np.random.Generator) -> LabelledImage:
        """Mostly the busier of two, since an aircraft against a plain sky is soon learnt."""
        drawn = [self._photos.draw(rng) for _ in range(2 if rng.random() < 0.6 else 1)]
        return max(drawn, key=lambda image: _busyness(image.path))

    def _line_up(self, scene: Scene, rng: np.random.Generator) -> None:
        """Rows of real aircraft from nose to tail, each with some of its own ground, as on an apron."""
        (width, height), image = self._size, self._photo(rng)
        ground, length = height * rng.uniform(0.25, 0.75), width * log_uniform(rng, 0.14, 0.5)
        for row in range(rng.integers(1, 4)):
            left, gap, depth = rng.uniform(-0.3 * length, 0.4 * width), length, 0.0
            while image.aircraft and left < 0.9 * width:
                focus = image.aircraft[rng.integers(len(image.aircraft))].tightened().box
                scale = min(length * rng.uniform(0.75, 1.2) / float(boxes.long_side(focus)), _MAX_ENLARGEMENT)
                wide, tall = boxes.extent(focus) * scale
                place = left + wide / 2, ground + tall * rng.normal(-0.5, 0.08)
                transform = crops.scaling((scale * rng.choice([-1, 1]), scale), boxes.centre(focus), place)
                # Its ground reaches far to the sides where nothing stands yet, or the patch would give the box away.
                margins = np.array([-max(gap, 0.06 * wide), -tall * (0.2 if row else 2), length, 2 * tall])
                tile = crops.apply_to_box(transform, focus) + margins
                scene.show_photo(cached_photo(image.path), image, transform, tile, 2 + 0.04 * wide)
                gap = length * rng.uniform(-0.12, 0.4)
                left, depth = left + max(wide + gap, 0.3 * length), max(depth, tall)
                image = image if rng.random() < 0.4 else self._photo(rng)
            ground, length = ground + depth * rng.uniform(1, 1.8), length * rng.uniform(1, 1.3)

    def _compose(self, scene: Scene, arranger: Arranger, rng: np.random.Generator) -> None:
        if (
            self._empty_photos and rng.random() < 0.45
        ):  # whole, since what passes for an aircraft is often their subject
            for tile in self._tiles(rng) if rng.random() < 0.35 else [self._frame]:
                self._show(scene, self._empty_photos.draw(rng), tile, rng)
            scene.pixels = compositing.recoloured(scene.pixels, rng)
        arranger.things(rng.integers(4))
        for _ in range(rng.choice(3, p=[0.15, 0.65, 0.2])):
            one_of(_ARRANGEMENTS, rng)(arranger)

    def _tiles(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Boxes that fill the frame, in two or three rows."""

        def cuts(length: int, parts: int) -> list[int]:
            return [
                0,
                *((np.arange(1, parts) + rng.uniform(-0.3, 0.3, parts - 1)) * length / parts).astype(int),
                length,
            ]

        count = 2 if rng.random() < 0.75 else 3
        return [
            np.array([left, top, right, bottom], float)
            for top, bottom in pairwise(cuts(self._size[1], count))
            for left, right in pairwise(cuts(self._size[0], count))
        ]

    def _show(self, scene: Scene, image: LabelledImage, tile: np.ndarray, rng: np.random.Generator) -> None:
        """The photo about as large as the tile; or smaller, on what is there; or enlarged about one of its aircraft."""
        photo = cached_photo(image.path)
        extent, room = np.array(photo.shape[1::-1]), tile[2:] - tile[:2]
        focus = image.aircraft[rng.integers(len(image.aircraft))].box if image.aircraft else np.array([0, 0, *extent])
        scale = np.sqrt((room / extent).prod()) * np.exp(rng.normal(0, 0.08, 2))
        side = boxes.long_side(focus) * scale.mean()
        if side < 0.3 * room.max():
            scale *= max(log_uniform(rng, 1, 2.2), 1 if tile is self._frame else _SMALLEST_IN_PHOTO / side)
        elif (choice := rng.random()) < 0.25 and image.aircraft:
            scale *= log_uniform(rng, min(max(_SMALLEST_IN_PHOTO / side, 0.2), 1), 1)
        elif choice < 0.45:
            scale *= log_uniform(rng, 1, 1.7)  # the frame cuts a large aircraft
        spare = room - extent * scale
        aimed = rng.uniform(0.25, 0.75, 2) * room - boxes.centre(focus) * scale
        transform = crops.scaling(scale, target=tile[:2] + aimed.clip(np.minimum(spare, 0), np.maximum(spare, 0)))
        if rng.random() < 0.5:
            transform = crops.scaling((-1, 1), target=(tile[0] + tile[2], 0)) @ transform
        fade_px = rng.uniform(4, 14) if rng.random() < 0.5 else 0
        scene.show_photo(photo, image, transform, tile + fade_px * np.array([-1, -1, 0, 0]), fade_px)


@cache
def _busyness(path: Path) -> float:
    """The share of a photo that is not smooth."""
    small = cv2.resize(cached_photo(path)[..., 1], (96, 64))
    return float((cv2.absdiff(small[1:], small[:-1]) > 8).mean())
