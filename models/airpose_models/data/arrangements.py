"""The ways in which aircraft are pasted into a scene: alone, scattered, in formation, parked, or far away."""

import math

import cv2
import numpy as np

from airpose.geometry import boxes, crops, rotations
from airpose_models.data.scene import Scene
from airpose_models.data.sources import Sources
from airpose_models.rendering import compositing, decoys
from airpose_models.rendering.randomisation import log_uniform
from airpose_models.rendering.sprites import Sprite

MIN_SIDE = 7.5  # pixels of the input: the long side of the smallest aircraft that is pasted
_MIN_SIDE_ON_CLUTTER = 22  # nothing could tell a smaller one from its ground
_PLAIN_DEVIATION = 11.0  # grey levels
_UPRIGHT = 0.85  # of the body's down axis, along the image's


class Arranger:
    """Each public method adds to the scene."""

    def __init__(self, scene: Scene, sources: Sources, rng: np.random.Generator, cut_out_share: float) -> None:
        self._scene, self._sources, self._rng, self._cut_out_share = scene, sources, rng, cut_out_share
        self._extent = np.array(scene.size, float)

    def portrait(self) -> None:
        """One large aircraft, which the frame may cut."""
        sprite, turn = self._aircraft(), self._turn()
        extent = _extent(sprite, turn)
        scale = (self._extent / extent).min() * self._rng.uniform(0.35, 1.25)
        self._paste(sprite, turn, scale * extent.max(), self._spot(scale * extent), shadow=self._rng.random() < 0.2)

    def scatter(self) -> None:
        """A few aircraft of any size, the larger in front."""
        sides = [log_uniform(self._rng, 12, 0.55 * self._extent.max()) for _ in range(self._rng.integers(1, 7))]
        for side in sorted(sides):
            self._paste(self._aircraft(), self._turn(), side, self._spot(np.array([side, side / 2])))

    def far(self) -> None:
        """Specks, which are only put where the ground is plain. Some draw a contrail."""
        rng = self._rng
        for _ in range(rng.integers(2, 9)):
            sprite, turn, side = self._aircraft(), self._turn(), log_uniform(rng, MIN_SIDE, 28)
            place = self._spot(np.array([side, side]))
            if self._paste(sprite, turn, side, place) and rng.random() < 0.08:
                step = self._backward(sprite, turn) * side
                white = np.full(3, rng.uniform(215, 255))
                compositing.trail_smoke(self._scene.pixels, place + 0.6 * step, step * rng.uniform(4, 25), 0, white)

    def formation(self) -> None:
        """Copies of one aircraft in ranks, at times with smoke."""
        rng, sprite, turn = self._rng, self._aircraft(), self._turn(0.3)
        side, count = log_uniform(rng, 12, 0.4 * self._extent.max()), rng.integers(2, 10)
        extent = _extent(sprite, turn)
        angles = rng.uniform(0, math.tau) + np.array([0, rng.uniform(1, 2.2)])
        steps = np.column_stack([np.cos(angles), np.sin(angles)]) * extent / extent.max() * side
        ranks = rng.permutation(np.argwhere(np.ones((3, rng.integers(1, 5)))))[:count] * rng.uniform(0.65, 1.8, 2)
        places = (ranks - ranks.mean(0) + rng.normal(0, 0.06, ranks.shape)) @ steps + self._spot(self._extent / 2)
        if rng.random() < 0.35:
            reach = self._backward(sprite, turn) * side * rng.uniform(2, 9)
            colour = rng.uniform(30, 255, 3) if rng.random() < 0.3 else np.full(3, rng.uniform(190, 255))
            for place in places[:5]:
                compositing.trail_smoke(self._scene.pixels, place, reach, side * 0.1, colour)
        for place in places:
            own_turn = crops.mirror_and_turn(False, rng.normal(0, 0.04)) @ turn
            self._paste(sprite, own_turn, side * rng.uniform(0.9, 1.1), place, anywhere=side > 16)

    def apron(self) -> None:
        """Upright aircraft on a ground plane: the lower in the picture, the nearer and larger."""
        rng, (width, height) = self._rng, self._extent
        horizon, nearest = height * rng.uniform(0.1, 0.65), width * log_uniform(rng, 0.2, 0.9)
        sprite = self._upright_aircraft()
        for nearness in np.sort(rng.uniform(0.15, 1, rng.integers(2, 7))):
            sprite = sprite if rng.random() < 0.35 else self._upright_aircraft()
            side = max(nearest * nearness * rng.uniform(0.7, 1.1), _MIN_SIDE_ON_CLUTTER)
            place = np.array([rng.uniform(0, width), horizon + 0.75 * (height - horizon) * nearness])
            self._paste(sprite, self._turn(0.02), side, place, shadow=rng.random() < 0.75)
        self.things(rng.integers(3), largest=0.45)

    def neighbour(self) -> None:
        """An aircraft beside one that is there, and so on the same real ground or sky."""
        if len(known := self._scene.aircraft_boxes):
            rng, box = self._rng, known[self._rng.integers(len(known))]
            shift = (box[2:] - box[:2]) * [rng.choice([-1, 1]) * rng.uniform(0.4, 1.1), rng.normal(0.1, 0.4)]
            side = max(boxes.long_side(box) * rng.uniform(0.3, 1), MIN_SIDE)
            self._paste(self._upright_aircraft(), self._turn(0.05), side, boxes.centre(box) + shift)

    def things(self, count: int, largest: float = 1.6) -> None:
        """Decoys, so that a pasted edge is no sign of an aircraft."""
        rng = self._rng
        for _ in range(count):
            scale = log_uniform(rng, 0.07, largest) * np.array([1, rng.uniform(0.4, 1.2)])
            turn = crops.mirror_and_turn(rng.random() < 0.5, rng.normal(0, 0.6))
            placing = crops.scaling(scale, target=rng.uniform(0.05, 0.95, 2) * self._extent) @ turn
            self._scene.paste_thing(self._sources.decoy(rng), placing @ decoys.CENTRING)

    def _aircraft(self) -> Sprite:
        real = self._sources.real_sprite(self._rng) if self._rng.random() < self._cut_out_share else None
        return real or self._sources.sprite(self._rng)

    def _upright_aircraft(self) -> Sprite:
        for _ in range(4):
            attitude = (sprite := self._aircraft()).label.attitude
            if attitude is None or rotations.to_matrix(attitude)[2, 2] > _UPRIGHT:
                break
        return sprite

    def _turn(self, deviation: float = 0.15) -> np.ndarray:
        rng = self._rng
        angle = rng.uniform(-math.pi, math.pi) if rng.random() < deviation else rng.normal(0, deviation)
        stretch = crops.scaling((1, log_uniform(rng, 0.8, crops.MAX_CANVAS_STRETCH)))
        return stretch @ crops.mirror_and_turn(rng.random() < 0.5, angle)

    def _backward(self, sprite: Sprite, turn: np.ndarray) -> np.ndarray:
        """(2,): from nose to tail in the scene, of length at most about 1."""
        attitude = sprite.label.attitude
        return turn[:2, :2] @ (
            self._rng.normal(0, 0.6, 2) if attitude is None else -rotations.to_matrix(attitude)[1:, 0]
        )

    def _spot(self, extent: np.ndarray) -> np.ndarray:
        """A centre for something of (width, height), which mostly keeps it within the frame."""
        inset = np.minimum(extent * (0.15 if self._rng.random() < 0.25 else 0.5), self._extent / 2)
        return self._rng.uniform(inset, self._extent - inset)

    def _paste(
        self,
        sprite: Sprite,
        turn: np.ndarray,
        side: float,
        place: np.ndarray,
        shadow: bool = False,
        anywhere: bool = False,
    ) -> bool:
        """False for an aircraft that is left out, as it could not be seen there or its box would be another's."""
        turned = boxes.bounding(crops.apply(turn, sprite.outline))
        placing = crops.scaling(side / boxes.long_side(turned), boxes.centre(turned), place)
        box = crops.apply_to_box(placing, turned)
        if boxes.iou(self._scene.aircraft_boxes, box).max(initial=0) > 0.45:
            return False
        if side < _MIN_SIDE_ON_CLUTTER and not anywhere and not self._is_plain(box):
            return False
        if shadow:
            compositing.cast_shadow(self._scene.pixels, box, self._rng)
        self._scene.paste_aircraft(sprite, placing @ turn)
        return True

    def _is_plain(self, box: np.ndarray) -> bool:
        left, top, right, bottom = boxes.clipped(box + np.array([-3, -3, 3, 3]), self._scene.size).astype(int)
        ground = self._scene.pixels[top:bottom, left:right]
        return bool(ground.size and cv2.meanStdDev(ground)[1].max() < _PLAIN_DEVIATION)


def _extent(sprite: Sprite, turn: np.ndarray) -> np.ndarray:
    return np.ptp(crops.apply(turn, sprite.outline), axis=0) + 1
