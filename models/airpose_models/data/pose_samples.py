"""Training samples for the pose network: crops of pasted sprites, of photos, and of scenes without aircraft."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

import cv2
import numpy as np

from airpose.geometry import boxes, crops, rotations
from airpose_models.data.labels import AircraftLabel, LabelledImage, PointState
from airpose_models.data.photo_cache import cached_photo
from airpose_models.data.pose_targets import as_floats, targets
from airpose_models.data.sources import Pools, Sample, Sources
from airpose_models.evaluation.scoring import apck_radius
from airpose_models.network_settings import PoseSettings
from airpose_models.networks.surface import STRIDE as SURFACE_STRIDE
from airpose_models.rendering import atmosphere, compositing, decoys, surfaces
from airpose_models.rendering.birds import draw_bird
from airpose_models.rendering.hindrances import hindered
from airpose_models.rendering.randomisation import Randomisation, log_uniform
from airpose_models.rendering.sprites import Sprite

# The far and the overhead real aircraft are all among the photos with only a box, and lookalikes would outweigh them.
_BOXED_WEIGHT = 1.2
_ENDLESS_FRAME = np.array([-1e4, -1e4, 1e4, 1e4])
_FAR_SCALES = (0.09, 0.7)  # of the crop: an aircraft of 14 to 100 px
_BIRD_SCALES = (0.09, 0.35)  # any nearer, a drawn one no longer looks real
_CLOSE_UP = (0.03, 0.25)  # of a photo: a far aircraft hides little of its sky
_LOOSE_SHARES = (0.38, 0.75)  # of a loose box, that the detector's box may span
_SPECK_DETAIL, _SPECK_WEIGHT = 0.22, 3  # nearly every real speck in the data is a bird or a drone
_FAR_PX, _LEAST_DECOY_DETAIL = 48, 0.3
_BOX_ERROR_PX = (0.5, 3.5)  # of the detector's edges, in the camera's own pixels
_OUTWARD = np.array([-1, -1, 1, 1])
_UPRIGHT = 0.75  # of the body's down axis, along the image's


def _has_only_attitude(image: LabelledImage) -> bool:
    return not image.has_points and any(label.any_attitude is not None for label in image.aircraft)


def _has_only_view(image: LabelledImage) -> bool:
    return _has_only_boxes(image) and any(label.view for label in image.aircraft)


def _has_only_boxes(image: LabelledImage) -> bool:
    return bool(image.aircraft) and not (image.has_points or _has_only_attitude(image))


def _only_far(image: LabelledImage) -> LabelledImage:
    far = (label for label in image.aircraft if boxes.long_side(label.tightened().box) < _FAR_PX)
    return replace(image, aircraft=tuple(far))


class PoseSamples:
    def __init__(self, sources: Sources, settings: PoseSettings) -> None:
        self._sources, self._settings, self._size = sources, settings, settings.crop_size
        self._switches = sources.switches
        self._cells = [side // SURFACE_STRIDE for side in settings.input_size]
        # A photo's coarse attitude is only of use where no teacher has given it a pose.
        taught = {image.path.resolve() for images in sources.model_poses for image in images}
        photo_sets = [[image.without_difficult() for image in images] for images in sources.photo_sets]
        posed = [[image for image in images if image.has_points] for images in photo_sets + sources.model_poses]
        coarse = [
            [image for image in images if kind(image) and image.path.resolve() not in taught]
            for kind in (_has_only_attitude, _has_only_view)
            for images in photo_sets
        ]
        self._posed_photos = Pools(
            posed if settings.architecture == "caldn" else [*posed, *coarse]
        )  # CALDN has no attitude
        self._boxed_photos = Pools(filter(_has_only_boxes, images) for images in photo_sets)
        # Drawn apart, or a real camera's speck would itself be a sign of a bird or a drone.
        self._far_photos = Pools(filter(_has_only_boxes, map(_only_far, images)) for images in photo_sets)
        # By folder, or the many everyday photos would drown the few of birds.
        by_folder = groupby(sources.lookalikes, lambda image: image.path.parent)
        self._lookalikes = Pools([*(list(images) for _, images in by_folder), sources.clutter])

    def draw(self, rng: np.random.Generator) -> Sample:
        if rng.random() < self._settings.empty_share:
            if self._lookalikes and rng.random() < 0.55:
                image = self._lookalikes.draw(rng)
                likeliest = image.aircraft[:1] if rng.random() < 0.5 else image.aircraft  # they are listed by score
                return self._photo(replace(image, aircraft=likeliest), rng, is_aircraft=False)
            is_bird = rng.random() < 0.35 and Randomisation.CAMERA_DISTANCE in self._switches
            return self._bird(rng) if is_bird else self._empty(rng)
        # Photos with only a box teach little but what a real aircraft looks like.
        boxed = rng.random() < self._settings.boxed_share and self._settings.empty_share > 0
        photos = self._boxed_photos if boxed else self._posed_photos
        if boxed and self._far_photos and rng.random() < 0.35:
            photos = self._far_photos
        if photos and rng.random() < self._settings.photo_share:
            sample = self._photo(photos.draw(rng), rng, cut=rng.random() < (0.25 if boxed else 0.1))
            return sample | as_floats({"rarity": _BOXED_WEIGHT / self._settings.boxed_share if boxed else 1})
        return self._pasted(rng)

    def validation(self, images: Iterable[LabelledImage]) -> list[Sample]:
        """The labelled aircraft, cut out by their true boxes."""
        samples = []
        for image in images:
            for label in (own.tightened() for own in image.without_difficult().aircraft):
                if label.placed.any() or label.any_attitude is not None:
                    transform = crops.crop_from_image(label.box, self._size)
                    crop = crops.warp(cached_photo(image.path), transform, self._size)
                    reach = (apck_radius(label) or 0) * np.diag(transform)[:2]
                    samples.append(self._sample(crop, transform, label) | as_floats({"apck_reach": reach}))
        return samples

    def _sample(self, crop: np.ndarray, transform: np.ndarray, aircraft: AircraftLabel | None) -> Sample:
        columns, rows = self._cells
        return targets(crop, transform, aircraft) | {"surface": np.zeros((4, rows, columns), np.float32)}

    def _surface(self, sprite: Sprite, crop_from_sprite: np.ndarray, frame: np.ndarray) -> Sample:
        """The surface head's targets. `frame` is the part of the crop that shows the scene."""
        columns, rows = self._cells
        cells_from_crop = crops.scaling(columns / self._size[0])
        mapped = sprite.surface is not None
        source = sprite.pixels if sprite.surface is None else sprite.surface
        transform = cells_from_crop @ crop_from_sprite @ (surfaces.SPRITE_FROM_SURFACE if mapped else np.eye(3))
        cells = crops.warp(source, transform, (columns, rows), (0, 0, 0, 0))
        cells = _padded(cells, crops.apply_to_box(cells_from_crop, frame), 0)
        surface = surfaces.places_and_coverage(cells, mirrored=np.linalg.det(transform) < 0)
        return as_floats({"surface": surface, "has_surface": mapped, "has_coverage": True})

    def _photo(
        self, image: LabelledImage, rng: np.random.Generator, is_aircraft: bool = True, cut: bool = False
    ) -> Sample:
        """With `cut`, an imagined edge of the photo takes up to half of the aircraft."""
        original = image.aircraft[rng.integers(len(image.aircraft))].tightened(log_uniform(rng, *_LOOSE_SHARES))
        angle = _random_angle(rng, level_share=0.5, any_share=0.06 if is_aircraft else 0.4)
        similarity = crops.mirror_and_turn(rng.random() < 0.5, angle)
        label = original.moved(similarity, original.rough_outline())
        label = replace(label, loose=label.loose or angle != 0)  # a turned box is only a guess
        frame = _ENDLESS_FRAME.copy()
        if cut:
            edge, extent = rng.choice(4, p=[0.4, 0.1, 0.4, 0.1]), boxes.extent(label.box)
            frame[edge] = label.box[edge] - _OUTWARD[edge] * extent[edge % 2] * rng.uniform(0.1, 0.5)
            box = label.box.clip(np.tile(frame[:2], 2), np.tile(frame[2:], 2))
            label = replace(_hidden_beyond(label, frame), box=box, loose=True)
        detail = self._detail(rng)
        transform = self._framing(label.box, detail, rng, exact=is_aircraft)
        crop = crops.warp(cached_photo(image.path), transform @ similarity, self._size)
        crop = _padded(crop, crops.apply_to_box(transform, frame))
        beyond_photo = cv2.inRange(crop, crops.PADDING, crops.PADDING)
        crop = self._degraded(compositing.recoloured(crop, rng), transform, detail, rng)
        crop[beyond_photo > 0] = crops.PADDING[0]
        return self._sample(crop, transform, label if is_aircraft else None)

    def _pasted(self, rng: np.random.Generator) -> Sample:
        sprite = self._sources.sprite(rng, with_surface=True)
        assert sprite.label.attitude is not None
        from_above, _, down = rotations.to_matrix(sprite.label.attitude)[:, 2]
        upright = down > _UPRIGHT  # turning those wears out a true prior
        angle = _random_angle(rng, level_share=0.4, any_share=0.1 if upright else 0.5)
        similarity = crops.mirror_and_turn(rng.random() < 0.5, angle)
        outline = crops.apply(similarity, sprite.outline)
        frame = _random_frame(outline, rng) if Randomisation.CAMERA_PLACE in self._switches else _ENDLESS_FRAME
        label = _hidden_beyond(sprite.label.moved(similarity, sprite.outline[_inside(outline, frame)]), frame)
        detail = self._detail(rng)
        transform = self._framing(label.box, detail, rng)

        crop = self._backdrop(rng, detail, from_above)
        if rng.random() < 0.15:  # a neighbour, further away
            shares: np.ndarray = rng.choice([-1, 1], 2) * rng.uniform(0.15, 0.6, 2)
            shift = shares * (label.box[2:] - label.box[:2])
            other = self._sources.sprite(rng)
            centre = boxes.centre(label.box)
            placing = crops.scaling(rng.uniform(0.25, 0.8), other.label.box[2:] / 2, centre + shift)
            compositing.paste(crop, other.pixels, transform @ placing, rng, self._switches)
        if from_above > 0.5 and rng.random() < 0.25:
            compositing.drop_shadow(crop, sprite.pixels, transform @ similarity, rng)
        elif from_above > -0.3 and rng.random() < 0.2:
            compositing.cast_shadow(crop, crops.apply_to_box(transform, label.box), rng)
        compositing.paste(crop, sprite.pixels, transform @ similarity, rng, self._switches)
        atmosphere.switch_on_lights(crop, sprite.label, transform @ similarity, rng, 1 / detail)
        if rng.random() < 0.12:
            label = self._occlude(crop, transform, label, rng)
        crop = self._degraded(crop, transform, detail, rng)
        frame = crops.apply_to_box(transform, frame)
        sample = self._sample(_padded(crop, frame), transform, label) | self._surface(
            sprite, transform @ similarity, frame
        )
        return sample | as_floats({"rarity": _SPECK_WEIGHT if detail < _SPECK_DETAIL else 1})

    def _detail(self, rng: np.random.Generator) -> float:
        """The camera's pixels to each of the crop's. Aircraft and other things are shrunk alike, or that would tell."""
        is_far = rng.random() < self._settings.far_share and Randomisation.CAMERA_DISTANCE in self._switches
        return log_uniform(rng, *_FAR_SCALES) if is_far else 1.0

    def _framing(self, box: np.ndarray, detail: float, rng: np.random.Generator, exact: bool = True) -> np.ndarray:
        """The crop from the image. A far aircraft's box is as rough as a lookalike's, which the detector drew."""
        box = _jittered(box, rng)
        if exact and rng.random() < 0.7:
            pixel = max(1 / (detail * min(crops.crop_scales(box, self._size))), 1)
            errors = rng.normal(0.3, 1, 4) * log_uniform(rng, *_BOX_ERROR_PX) * (pixel if detail < 1 else 0.5)
            box = box + _OUTWARD * errors.clip(-0.15 * np.tile(boxes.extent(box), 2), 0.3 * boxes.long_side(box))
        return crops.crop_from_image(box, self._size)

    def _backdrop(self, rng: np.random.Generator, detail: float, from_above: float = 0) -> np.ndarray:
        """Mostly a plain one for a view from below. One from above may show the ground, or the sky behind a bank."""
        tries = 3 if from_above < -0.3 and rng.random() < 0.6 else 1
        shares = _CLOSE_UP if rng.random() < (0.7 if detail < 1 else 0.15) else (0.25, 1)
        drawn = [self._sources.backdrop(rng, self._size, shares) for _ in range(tries)]
        return min(drawn, key=lambda backdrop: cv2.norm(backdrop[2::2], backdrop[:-2:2], cv2.NORM_L1))

    def _occlude(
        self, crop: np.ndarray, transform: np.ndarray, label: AircraftLabel, rng: np.random.Generator
    ) -> AircraftLabel:
        """Put a mast or a vehicle in front of the aircraft, in place."""
        shares = np.array([log_uniform(rng, 0.015, 0.2), log_uniform(rng, 0.15, 0.6)])
        size: np.ndarray = np.maximum(shares * self._size, 1).astype(int)
        left, top = rng.integers(np.subtract(self._size, size))
        crop[top : top + size[1], left : left + size[0]] = self._sources.backdrops.draw(rng, tuple(size))
        covered = _inside(crops.apply(transform, label.points), np.array([left, top, left + size[0], top + size[1]]))
        return replace(label, states=np.where(label.placed & covered, PointState.HIDDEN, label.states))

    def _bird(self, rng: np.random.Generator) -> Sample:
        """A far one, framed and photographed as a sprite is, so that only its shape tells."""
        (pixels, box), detail = draw_bird(rng), log_uniform(rng, *_BIRD_SCALES)
        transform, crop = self._framing(box, detail, rng), self._backdrop(rng, detail, from_above=-1)
        compositing.paste(crop, pixels, transform, rng, self._switches)
        return self._sample(self._degraded(crop, transform, detail, rng), transform, None)

    def _empty(self, rng: np.random.Generator) -> Sample:
        detail = self._detail(rng)
        scene = self._backdrop(rng, detail) if rng.random() < 0.6 else self._sources.backdrop(rng, self._size, (0.8, 1))
        # As a speck in the sky, a pencil or a fish could only teach it to doubt far aircraft.
        if rng.random() < 0.6 and detail > _LEAST_DECOY_DETAIL:
            scale = np.divide(self._size, decoys.SIDE) * rng.uniform(0.7, 1.1, 2)
            turn = crops.mirror_and_turn(rng.random() < 0.5, rng.normal(0, 0.8))
            placing = crops.scaling(scale, target=np.divide(self._size, 2)) @ turn @ decoys.CENTRING
            compositing.paste(scene, self._sources.decoy(rng), placing, rng, self._switches)
        transform = crops.scaling((1, 2 ** np.clip(rng.uniform(-1, 1.6), -1, 1)))
        margin = crops.CROP_MARGIN / (1 + 2 * crops.CROP_MARGIN)
        frame = _random_frame(np.outer([margin, 1 - margin], self._size), rng)
        return self._sample(_padded(self._degraded(scene, transform, detail, rng), frame), transform, None)

    def _degraded(self, crop: np.ndarray, transform: np.ndarray, detail: float, rng: np.random.Generator) -> np.ndarray:
        """The camera's flaws lie in its own square pixels, which the crop enlarges and stretches."""
        crop = hindered(crop, rng)
        if detail == 1:
            return compositing.photograph(atmosphere.veiled(crop, rng), rng, self._switches)
        scales = np.diag(transform)[:2]
        return compositing.photograph_from_afar(crop, detail * scales.min() / scales, rng, self._switches)


def _random_angle(rng: np.random.Generator, level_share: float, any_share: float) -> float:
    choice = rng.random()
    if choice < level_share:
        return 0.0
    return rng.uniform(-np.pi, np.pi) if choice > 1 - any_share else rng.normal(0, 0.14)


def _inside(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    return np.minimum(points - box[:2], box[2:] - points).min(1) >= 0


def _hidden_beyond(label: AircraftLabel, frame: np.ndarray) -> AircraftLabel:
    beyond = label.placed & ~_inside(label.points, frame)
    return replace(label, states=np.where(beyond, PointState.HIDDEN, label.states))


def _random_frame(outline: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The edges of an imagined photo: often close by, and at times through the aircraft."""
    box = boxes.bounding(outline)
    gaps = np.where(rng.random(4) < rng.choice([0, 0.6]), rng.uniform(0, 0.15, 4), 10.0)
    if rng.random() < 0.13:
        gaps[rng.integers(4)] = -rng.uniform(0, 0.45)
    extent = np.tile(box[2:] - box[:2], 2)
    return box + gaps * extent * _OUTWARD


def _padded(crop: np.ndarray, frame: np.ndarray, value: int = crops.PADDING[0]) -> np.ndarray:
    left, top, right, bottom = np.maximum(frame, 0).round().astype(int)
    crop[:top] = crop[bottom:] = crop[:, :left] = crop[:, right:] = value
    return crop


def _jittered(box: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The box as a detector or a user might give it."""
    extent = np.tile(box[2:] - box[:2], 2)
    extent = np.maximum(extent, extent.max() / 3)
    slack = rng.uniform(0, 0.25, 4) * _OUTWARD if rng.random() < 0.1 else np.zeros(4)
    jitter = rng.normal(0, rng.uniform(0.01, 0.07), 4).clip(-0.14, 0.14)
    return box + extent * (jitter + slack)
