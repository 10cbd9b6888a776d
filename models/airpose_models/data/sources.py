"""The images that a training run draws on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from airpose.errors import TrainingInputError
from airpose.geometry.crops import Size
from airpose.imaging.images import image_files
from airpose_models.data.cut_outs import cut_out, may_be_cut_out
from airpose_models.data.formats import read_photos
from airpose_models.data.formats.placing import check_images
from airpose_models.data.label_files import read_labels
from airpose_models.data.labels import LabelledImage
from airpose_models.rendering.backdrops import Backdrops
from airpose_models.rendering.compositing import recoloured
from airpose_models.rendering.decoys import draw_decoy
from airpose_models.rendering.randomisation import ALL_ON, Switches
from airpose_models.rendering.sprites import Sprite

Sample = dict[str, np.ndarray]
_TRAINING_SPLITS = (None, "train")
_CUT_OUT_TRIES = 16


class Pools:
    """Draws from several sets by the square root of their sizes, so that a small set is neither lost nor worn out."""

    def __init__(self, sets: Iterable[Iterable[LabelledImage]]) -> None:
        self._sets = [images for images in map(list, sets) if images]
        self._shares = np.sqrt([len(images) for images in self._sets])

    def __bool__(self) -> bool:
        return bool(self._sets)

    def draw(self, rng: np.random.Generator) -> LabelledImage:
        images = self._sets[rng.choice(len(self._sets), p=self._shares / self._shares.sum())]
        return images[rng.integers(len(images))]


@dataclass(frozen=True)
class Sources:
    sprites: list[LabelledImage]
    backdrops: Backdrops
    photo_sets: list[list[LabelledImage]]  # to train on
    validation: list[LabelledImage]
    held_out: frozenset[Path]  # the photos of every split but `train`
    model_poses: list[list[LabelledImage]] = field(default_factory=list)  # a teacher's, for photos of `photo_sets`
    lookalikes: list[LabelledImage] = field(default_factory=list)  # wrong proposals in photos without aircraft
    clutter: list[LabelledImage] = field(default_factory=list)  # wrong proposals beside an aircraft
    decoys: list[Path] = field(default_factory=list)  # things that are no aircraft, on a transparent ground
    switches: Switches = ALL_ON

    @classmethod
    def read(
        cls,
        backgrounds: Sequence[Path] = (),
        photos: Sequence[Path] = (),
        decoys: Sequence[Path] = (),
        switches: Switches = ALL_ON,
    ) -> "Sources":
        """Without sprites: those may take minutes to render, and bad labels should be known before."""
        photo_sets = [read_photos(path) for path in photos]
        labelled = [image for images in photo_sets for image in images]
        if photos and not any(image.split in (*_TRAINING_SPLITS, "val") for image in labelled):
            found = sorted({str(image.split) for image in labelled})
            cause = f"are all of the split {' or '.join(found)}, which is not used" if found else "list no images"
            raise TrainingInputError(f"the labels of {', '.join(map(str, photos))} {cause}")
        check_images(labelled)
        held_out = frozenset(image.path.resolve() for image in labelled if image.split not in _TRAINING_SPLITS)
        return cls(
            [],
            Backdrops([file for folder in backgrounds for file in image_files(folder)], switches),
            [
                _with_shared_sizes([one for one in images if one.path.resolve() not in held_out])
                for images in photo_sets
            ],
            [image for image in labelled if image.split == "val"],
            held_out,
            decoys=[file for folder in decoys for file in image_files(folder)],
            switches=switches,
        )

    def with_sprites(self, folders: Sequence[Path]) -> "Sources":
        sprites = [image for path in folders for image in read_labels(path)]
        if not sprites:
            raise TrainingInputError("the sprite folders hold no sprites")
        if missing := next((image.path for image in sprites if not image.path.is_file()), None):
            raise TrainingInputError(f"{missing} is labelled but does not exist")
        return replace(self, sprites=sprites)

    def summary(self) -> str:
        """What the photos hold, so that a misread set shows before the training does."""
        images = [image for images in self.photo_sets for image in images]
        labels = [label for image in images for label in image.aircraft]
        return (
            f"{len(images)} photos to train on, {sum(not image.aircraft for image in images)} without aircraft; "
            f"{len(labels)} aircraft, {sum(label.placed.any() for label in labels)} with keypoints; "
            f"{len(self.validation)} photos to validate on"
        )

    def without_photos(self) -> "Sources":
        """For training on renders alone. The backdrops stay."""
        return replace(self, photo_sets=[], model_poses=[], clutter=[])

    def backdrop(self, rng: np.random.Generator, size: Size, shares: tuple[float, float] = (0.25, 1)) -> np.ndarray:
        """At times on its side or in other colours, since the networks would learn a few hundred photos by heart."""
        turns = int(rng.integers(1, 4)) if rng.random() < 0.2 else 0
        scene = self.backdrops.draw(rng, size[::-1] if turns % 2 else size, shares)
        return recoloured(np.ascontiguousarray(np.rot90(scene, turns)), rng)

    def decoy(self, rng: np.random.Generator) -> np.ndarray:
        return draw_decoy(self.decoys, self.backdrops, rng)

    def real_sprite(self, rng: np.random.Generator) -> Sprite | None:
        """An aircraft that was cut out of a photo. Few photos allow that, so this tries several, and may find none."""
        if not self._lone_aircraft:
            return None
        tries = rng.integers(len(self._lone_aircraft), size=_CUT_OUT_TRIES).tolist()
        return next(filter(None, (cut_out(self._lone_aircraft[index]) for index in tries)), None)

    @cached_property
    def _lone_aircraft(self) -> list[LabelledImage]:
        return [image for images in self.photo_sets for image in images if may_be_cut_out(image)]

    def sprite(self, rng: np.random.Generator, with_surface: bool = False) -> Sprite:
        return Sprite.load(self.sprites[rng.integers(len(self.sprites))], with_surface)


def _with_shared_sizes(images: list[LabelledImage]) -> list[LabelledImage]:
    """An aircraft without a size class takes the commonest one of its variant."""
    votes: dict[str | None, Counter[str]] = defaultdict(Counter)
    for label in (label for image in images for label in image.aircraft):
        if label.variant and label.size:
            votes[label.variant][label.size] += 1
    usual = {variant: sizes.most_common(1)[0][0] for variant, sizes in votes.items()}
    return [
        replace(
            image,
            aircraft=tuple(replace(label, size=label.size or usual.get(label.variant)) for label in image.aircraft),
        )
        for image in images
    ]
