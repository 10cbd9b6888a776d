"""One `airpose train` command: gathers the data, then trains each network in turn."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from rich.progress import Progress

from airpose.bundle import folder_named
from airpose.errors import TrainingInputError
from airpose_models.data.label_files import LABELS_NAME
from airpose_models.data.sources import Sources
from airpose_models.preset import Preset
from airpose_models.rendering.datasets import write_dataset
from airpose_models.rendering.sprites import SpriteRecipe, render_sprites
from airpose_models.training import team
from airpose_models.training.self_training import with_model_labels
from airpose_models.training.teacher import Teacher
from airpose_models.training.terms import check_ancestry, permitted
from airpose_models.training.trainer import Trainer, TrainingOptions
from airpose_models.weights import Role

_MAX_GENERATED_SPRITES = 20_000
_GENERATED_SPRITES_PER_STEP = 4


def choose_device(wanted: str) -> str:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise TrainingInputError("CUDA was asked for, but PyTorch finds no usable GPU")
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"


@dataclass(frozen=True)
class DataPaths:
    sprites: Sequence[Path] = ()
    backgrounds: Sequence[Path] = ()
    photos: Sequence[Path] = ()
    teacher: Path | None = None  # a bundle, or the word `shipped`
    unlabelled: Sequence[Path] = ()
    decoys: Sequence[Path] = ()
    teacher_turns: int = 1


def train_run(
    preset: Preset, roles: Sequence[Role], data: DataPaths, options: TrainingOptions, display: Progress
) -> None:
    torch.set_flush_denormal(True)  # softmax tails are full of them, and they are slow on a CPU
    logging.getLogger("timm").setLevel(logging.ERROR)  # it remarks on the classifier weights that a trunk leaves out
    check_ancestry(preset, roles, options.start_from, data.teacher)
    with team.assembled(options.device):
        with team.leader_first():
            sources = _gather(preset, data, options, display)
        for role in roles:
            Trainer(preset, role, sources, options).run(display)


def _gather(preset: Preset, data: DataPaths, options: TrainingOptions, display: Progress) -> Sources:
    backgrounds, photos, unlabelled = (
        permitted(preset, own) for own in (data.backgrounds, data.photos, data.unlabelled)
    )
    sprites = data.sprites or [_generated_sprites(preset, options, display)]
    sources = Sources.read(sprites, backgrounds, photos, data.decoys)
    if data.teacher is None:
        return sources
    teacher = partial(Teacher, folder_named(data.teacher), data.teacher_turns)
    return with_model_labels(sources, teacher, unlabelled, options.run, display)


def _generated_sprites(preset: Preset, options: TrainingOptions, display: Progress) -> Path:
    folder = options.run / "sprites"
    if not (folder / LABELS_NAME).exists():
        steps = options.steps or (60 * options.minutes if options.minutes else preset.pose.schedule.steps)
        count = min(_MAX_GENERATED_SPRITES, int(_GENERATED_SPRITES_PER_STEP * steps) + 16)
        pictures = (sprite.picture for sprite in render_sprites(SpriteRecipe(), count, options.seed))
        write_dataset(folder, display.track(pictures, count, description="airframes"), count)
    return folder
