"""The renders that a run or a study makes for itself: drawn once, and kept."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.progress import Progress

from airpose_models.data.label_files import LABELS_NAME
from airpose_models.data.labels import Picture
from airpose_models.rendering.datasets import write_dataset
from airpose_models.rendering.meshes import MeshFolder
from airpose_models.rendering.randomisation import Switches
from airpose_models.rendering.sprites import GENERATED_SHARE, SpriteRecipe, render_sprites

_MAX_SPRITES = 20_000
_SPRITES_PER_STEP = 4


def recipe_for(meshes: Path | None, skipped: Sequence[str], switches: Switches) -> SpriteRecipe:
    if meshes is None:
        return SpriteRecipe(switches=switches)
    folder = MeshFolder(meshes)
    return SpriteRecipe(folder, folder.choose([], skipped), GENERATED_SHARE, switches=switches)


def sprites_needed(steps: float) -> int:
    return min(_MAX_SPRITES, int(_SPRITES_PER_STEP * steps) + 16)


def supplied(folder: Path, recipe: SpriteRecipe, count: int, seed: int, display: Progress) -> Path:
    write_once(folder, (sprite.picture for sprite in render_sprites(recipe, count, seed)), count, "sprites", display)
    return folder


def write_once(folder: Path, pictures: Iterator[Picture], count: int, description: str, display: Progress) -> None:
    """The labels are written last, so a folder that has them is whole, and nothing is drawn for it."""
    if not (folder / LABELS_NAME).exists():
        write_dataset(folder, display.track(pictures, count, description=description), count)
