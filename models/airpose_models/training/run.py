"""One `airpose train` command: gathers the data, then trains each network in turn."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from rich.progress import Progress

from airpose.bundle import folder_named
from airpose.errors import TrainingInputError
from airpose.system.files import check_is_no_input, replacing
from airpose.system.parallel import usable_cores
from airpose_models.data.sources import Sources
from airpose_models.preset import DEFAULT_PRESET, Preset, load_preset
from airpose_models.rendering.supply import recipe_for, sprites_needed, supplied
from airpose_models.training import team
from airpose_models.training.self_training import with_model_labels
from airpose_models.training.teacher import Teacher
from airpose_models.training.terms import check_ancestry, permitted
from airpose_models.training.trainer import Trainer, TrainingOptions, checkpoint_path, prepare_process
from airpose_models.weights import Role, read_preset, weights_path


def choose_device(wanted: str) -> str:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise TrainingInputError("CUDA was asked for, but PyTorch finds no usable GPU")
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"


def workers_for(device: str) -> int:
    """A CPU has no cores to spare for drawing samples. A GPU needs all of its share to be kept busy."""
    return 0 if device == "cpu" else max(usable_cores() // torch.cuda.device_count() - 2, 1)


def choose_preset(name: str | None, roles: Sequence[Role], options: TrainingOptions) -> Preset:
    """Without a name, a run that starts from other weights takes their networks, at gentler rates."""
    preset = load_preset(name or DEFAULT_PRESET)
    if name is not None or options.start_from is None:
        return preset
    for role in roles:
        resuming = checkpoint_path(options.run, role).exists()
        own = read_preset(options.run if resuming else options.start_from, role)
        if options.keep_step:
            return own
        own = own if resuming else own.for_fine_tuning()
        # A name that vouches for the terms of its data cannot be kept with other data.
        kept_name = "airpose-tuned" if own.only_sets else own.name
        preset = preset.model_copy(update={str(role): getattr(own, role), "name": kept_name})
    return preset


@dataclass(frozen=True)
class DataPaths:
    sprites: Sequence[Path] = ()
    backgrounds: Sequence[Path] = ()
    photos: Sequence[Path] = ()
    teacher: Path | None = None  # a bundle, or the word `shipped`
    unlabelled: Sequence[Path] = ()
    decoys: Sequence[Path] = ()
    teacher_turns: int = 1
    meshes: Path | None = None
    skipped_families: Sequence[str] = ()


def train_run(
    preset: Preset, roles: Sequence[Role], data: DataPaths, options: TrainingOptions, display: Progress
) -> None:
    check_ancestry(preset, roles, options.start_from, data.teacher)
    roles = _trainable(preset, roles)
    if not any(checkpoint_path(options.run, role).exists() for role in Role):  # else it only goes on with its own
        check_is_no_input(options.run, [options.start_from, data.teacher])
    prepare_process()
    with team.assembled(options.device):
        with team.leader_first():
            sources = _gather(preset, data, options, display)
        for role in roles:
            Trainer(preset, role, sources, options).run(display)
        if team.rank() == 0:
            _complete(preset, options)


def _trainable(preset: Preset, roles: Sequence[Role]) -> Sequence[Role]:
    if preset.shares_trunk and len(roles) == 1:
        raise TrainingInputError(f"the two networks of {preset.name} share a trunk, and so train together")
    if preset.detector and preset.detector.architecture == "detr" and Role.DETECTOR in roles:
        raise TrainingInputError(f"the detector of {preset.name} comes trained; `airpose export airpose-l` fetches it")
    if preset.detector is None and Role.POSE not in roles:
        raise TrainingInputError(f"{preset.name} has no detector of its own to train")
    return [Role.POSE] if len(roles) > 1 and (preset.shares_trunk or preset.detector is None) else roles


def _complete(preset: Preset, options: TrainingOptions) -> None:
    """A network that was not trained is copied from the starting weights, so that the run can be exported."""
    source = options.start_from or (Path("shipped") if preset.detector is None else None)
    for role in Role:
        if source and weights_path(source, role).exists() and not weights_path(options.run, role).exists():
            check_ancestry(preset, [role], source, None)
            with replacing(weights_path(options.run, role)) as copy:
                shutil.copyfile(weights_path(source, role), copy)


def _gather(preset: Preset, data: DataPaths, options: TrainingOptions, display: Progress) -> Sources:
    backgrounds, photos, unlabelled = (
        permitted(preset, own) for own in (data.backgrounds, data.photos, data.unlabelled)
    )
    sources = Sources.read(backgrounds, photos, data.decoys, preset.switches)
    if photos and team.rank() == 0:
        display.console.print(sources.summary(), highlight=False, soft_wrap=True)
    sprites = [*data.sprites]
    if data.meshes or not sprites:
        sprites.append(_rendered_sprites(preset, data, options, display))
    sources = sources.with_sprites(sprites)
    if data.teacher is None:
        return sources
    teacher = partial(Teacher, folder_named(data.teacher), data.teacher_turns)
    return with_model_labels(sources, teacher, unlabelled, options.run, display)


def _rendered_sprites(preset: Preset, data: DataPaths, options: TrainingOptions, display: Progress) -> Path:
    steps = options.steps or (60 * options.minutes if options.minutes else preset.pose.schedule.steps)
    recipe = recipe_for(data.meshes, data.skipped_families, preset.switches)
    return supplied(options.run / "sprites", recipe, sprites_needed(steps), options.seed, display)
