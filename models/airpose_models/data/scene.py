"""A picture that is being put together for the detector. It knows how much of each aircraft still shows."""

from dataclasses import replace

import cv2
import numpy as np

from airpose.geometry import boxes, crops
from airpose_models.data.labels import AircraftLabel, LabelledImage
from airpose_models.rendering import atmosphere, compositing
from airpose_models.rendering.randomisation import Switches
from airpose_models.rendering.sprites import Sprite

_MIN_SHOWN = 0.35  # a smaller part is neither an aircraft nor a mistake
_MIN_SIDE_PX = 6
_UNSEARCHED_CERTAINTY = 0.3  # where only the main aircraft was labelled, others may stand behind it


class Scene:
    def __init__(self, pixels: np.ndarray, rng: np.random.Generator, switches: Switches) -> None:
        self.pixels, self._rng, self._switches = pixels, rng, switches  # (H, W, 3) uint8 RGB
        self.size: crops.Size = pixels.shape[1], pixels.shape[0]
        # (H, W): how sure it is that what has no label is no aircraft, from 0 to 1.
        self.certainty = np.ones(pixels.shape[:2], np.float32)
        self._owners = np.zeros(pixels.shape[:2], np.uint16)  # the number of the aircraft that a pixel shows, from 1
        self._aircraft: list[tuple[AircraftLabel, float]] = []  # each with its pixel count when nothing hides it

    @property
    def aircraft_boxes(self) -> np.ndarray:
        """(N, 4): of every aircraft so far, whole."""
        return np.array([label.box for label, _ in self._aircraft]).reshape(-1, 4)

    def show_photo(
        self, photo: np.ndarray, image: LabelledImage, transform: np.ndarray, tile: np.ndarray, fade_px: float = 0
    ) -> None:
        """Draw a photo, scaled and perhaps mirrored by `transform`, within the box `tile`.

        Over `fade_px` at its edges it fades into what is there, so that no seam tells where one aircraft ends.
        """
        reach = boxes.bounding(crops.apply(transform, np.outer([0, 1], photo.shape[1::-1])))
        shown = boxes.clipped(reach.clip(np.tile(tile[:2], 2), np.tile(tile[2:], 2)), self.size)
        left, top, right, bottom = shown.round().astype(int).tolist()
        if right <= left or bottom <= top:
            return
        region, to_region = np.s_[top:bottom, left:right], crops.scaling(1, (left, top))
        pixels = crops.warp(photo, to_region @ transform, (right - left, bottom - top))
        covered: np.ndarray | slice = np.s_[:]
        if fade_px:
            opacity = np.outer(_fading(top, bottom, self.size[1], fade_px), _fading(left, right, self.size[0], fade_px))
            pixels, covered = cv2.blendLinear(pixels, self.pixels[region], opacity, 1 - opacity), opacity > 0.5
        self.pixels[region] = pixels
        self.certainty[region][covered], self._owners[region][covered] = _UNSEARCHED_CERTAINTY if image.single else 1, 0
        for own in image.aircraft:
            label = own.moved(transform, own.tightened().box.reshape(2, 2))
            x1, y1, x2, y2 = crops.apply_to_box(to_region, label.box).round().astype(int).tolist()
            if min(x2, y2) > 0 and x1 < right - left and y1 < bottom - top:
                number = self._add(label, max((x2 - x1) * (y2 - y1), 1))
                # A photo has no silhouettes, so the box stands in for one. Overlapping boxes share their pixels.
                owned = self._owners[region][max(y1, 0) : y2, max(x1, 0) : x2]
                taken = np.count_nonzero(owned)
                owned[owned == 0] = number
                self._aircraft[-1] = label, self._aircraft[-1][1] * (1 - taken / max(owned.size, 1))

    def paste_aircraft(self, sprite: Sprite, transform: np.ndarray) -> None:
        """In front of all that is there."""
        region, alpha = compositing.paste(self.pixels, sprite.pixels, transform, self._rng, self._switches)
        atmosphere.switch_on_lights(self.pixels, sprite.label, transform, self._rng)
        box = boxes.bounding(crops.apply(transform, sprite.outline))
        area_in_frame = boxes.area(boxes.clipped(box, self.size))
        if area_in_frame > 0 and alpha.size:
            covered = alpha > min(100, alpha.max() // 2)
            in_frame = area_in_frame / boxes.area(box)
            self._owners[region][covered] = self._add(AircraftLabel(box), covered.sum() / in_frame)

    def paste_thing(self, rgba: np.ndarray, transform: np.ndarray) -> None:
        """Something that is no aircraft, in front of all that is there."""
        region, alpha = compositing.paste(self.pixels, rgba, transform, self._rng, self._switches)
        self._owners[region][alpha > 127] = 0

    def trim(self, size: crops.Size) -> None:
        """Keep only the top left, as the service shows a frame of another shape."""
        self.size = width, height = size
        for layer, blank in ((self.pixels, crops.PADDING[0]), (self._owners, 0)):
            layer[height:] = layer[:, width:] = blank

    def labels(self) -> list[AircraftLabel]:
        """Each box covers what shows. An aircraft that is mostly hidden, or is a mere speck, is `difficult`."""
        counts, labels = np.bincount(self._owners.ravel(), minlength=len(self._aircraft) + 1), []
        for number, (label, whole_count) in enumerate(self._aircraft, 1):
            shown, box = counts[number] / whole_count if whole_count else 1.0, boxes.clipped(label.box, self.size)
            if shown == 0 or boxes.area(box) == 0:
                continue
            if shown < 0.95:
                left, top, width, height = cv2.boundingRect((self._owners == number).view(np.uint8))
                box = np.array([left, top, left + width, top + height], float)
            too_little = shown < _MIN_SHOWN or boxes.long_side(box) < _MIN_SIDE_PX
            labels.append(replace(label, box=box, difficult=bool(label.difficult or too_little)))
        return labels

    def _add(self, label: AircraftLabel, pixel_count: float) -> int:
        """Returns its number."""
        self._aircraft.append((label, pixel_count))
        return len(self._aircraft)


def _fading(start: int, stop: int, length: int, fade_px: float) -> np.ndarray:
    """(stop - start,) opacities that fall toward each end, unless that is the frame's own, at 0 or `length`."""
    places = np.arange(start, stop, dtype=np.float32) + 0.5
    first, last = start if start else -np.inf, stop if stop < length else np.inf
    inside = np.minimum(places - first, last - places)
    return np.minimum(inside / np.float32(fade_px), 1)
