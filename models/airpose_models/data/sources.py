"""The images that a training run draws on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from airpose.errors import TrainingInputError
from airpose.images import image_files
from airpose_models.data.label_files import read_labels
from airpose_models.data.labels import LabelledImage
from airpose_models.rendering.backdrops import Backdrops
from airpose_models.rendering.sprites import Sprite

Sample = dict[str, np.ndarray]


class Pools:
    """Draws from several sets by the square root of their sizes, so that a small set is neither lost nor worn out."""

    def __init__(self, sets: Sequence[Sequence[LabelledImage]]) -> None:
        self._sets = [images for images in sets if images]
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
    validation: list[LabelledImage]  # never trained on

    @classmethod
    def read(cls, sprites: Sequence[Path], backgrounds: Sequence[Path], photos: Sequence[Path]) -> "Sources":
        sprite_images = [image for path in sprites for image in read_labels(path)]
        photo_sets = [read_labels(path) for path in photos]
        labelled = [image for images in photo_sets for image in images]
        if missing := next((image.path for image in sprite_images + labelled if not image.path.is_file()), None):
            raise TrainingInputError(f"{missing} is labelled but does not exist")
        return cls(
            sprite_images,
            Backdrops([file for folder in backgrounds for file in image_files(folder)]),
            [[image for image in images if is_for_training(image)] for images in photo_sets],
            [image for image in labelled if image.split == "val"],
        )

    def sprite(self, rng: np.random.Generator) -> Sprite:
        return Sprite.load(self.sprites[rng.integers(len(self.sprites))])

    def photos(self, *kinds: Callable[[LabelledImage], bool]) -> Pools:
        """A pool for each kind of photo in each set."""
        return Pools([list(filter(kind, images)) for images in self.photo_sets for kind in kinds])


def is_for_training(image: LabelledImage) -> bool:
    return image.split in (None, "train")
