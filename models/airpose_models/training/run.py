"""One `airpose train` command: gathers the data, then trains each network in turn."""

from collections.abc import Sequence
from pathlib import Path

import torch
from rich.progress import Progress

from airpose.errors import TrainingInputError
from airpose_models.data.label_files import LABELS_NAME, write_labels
from airpose_models.data.sources import Sources
from airpose_models.preset import Preset
from airpose_models.rendering.sprites import SpriteRecipe, render_sprites
from airpose_models.training.trainer import Trainer, TrainingOptions
from airpose_models.weights import Role

_MAX_GENERATED_SPRITES = 20_000
_GENERATED_SPRITES_PER_STEP = 4


def choose_device(wanted: str) -> str:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise TrainingInputError("CUDA was asked for, but PyTorch finds no usable GPU")
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"


def train_run(
    preset: Preset,
    roles: Sequence[Role],
    sprites: Sequence[Path],
    backgrounds: Sequence[Path],
    photos: Sequence[Path],
    options: TrainingOptions,
    display: Progress,
) -> None:
    torch.set_flush_denormal(True)  # softmax tails are full of them, and they are slow on a CPU
    sources = Sources.read(sprites or [_generated_sprites(preset, options, display)], backgrounds, photos)
    for role in roles:
        Trainer(preset, role, sources, options).run(display)


def _generated_sprites(preset: Preset, options: TrainingOptions, display: Progress) -> Path:
    folder = options.run / "sprites"
    if not (folder / LABELS_NAME).exists():
        steps = options.steps or (60 * options.minutes if options.minutes else preset.pose.schedule.steps)
        count = min(_MAX_GENERATED_SPRITES, int(_GENERATED_SPRITES_PER_STEP * steps) + 16)
        folder.mkdir(parents=True, exist_ok=True)
        sprites = display.track(render_sprites(SpriteRecipe(), count, options.seed), count, description="airframes")
        write_labels(folder, [sprite.save(folder / f"{index:06d}.png") for index, sprite in enumerate(sprites)])
    return folder
