"""Trains and scores each variant with each seed. Variants with the same settings share their runs."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import Progress

from airpose.errors import TrainingInputError
from airpose.system.files import replacing
from airpose.system.parallel import usable_cores
from airpose_models.data.label_files import read_labels
from airpose_models.data.pose_samples import PoseSamples
from airpose_models.data.sources import Sources
from airpose_models.preset import Preset
from airpose_models.rendering.backdrops import Backdrops
from airpose_models.rendering.frames import FrameRecipe, render_crops
from airpose_models.rendering.meshes import MeshFolder
from airpose_models.rendering.sprites import SpriteRecipe
from airpose_models.rendering.supply import recipe_for, sprites_needed, supplied, write_once
from airpose_models.studies.catalogue import Study, Variant
from airpose_models.training.run import workers_for
from airpose_models.training.trainer import Trainer, TrainingOptions, prepare_process
from airpose_models.training.validation import mean_figures
from airpose_models.weights import Role

_TEST_SEED = 1_000_003  # no run's
Figures = dict[str, dict[str, float]]  # by test set, then by name


@dataclass(frozen=True)
class Setup:
    out: Path
    preset: Preset
    steps: int
    seeds: int
    test_renders: int
    device: str = "cpu"
    meshes: Path | None = None
    skipped_families: Sequence[str] = ()
    backgrounds: Sequence[Path] = ()
    photos: Sequence[Path] = ()

    def folder(self, kind: str, *settings: object) -> Path:
        """Named for all that shapes what it holds, so that nothing stale is ever taken for done."""
        return self.out / kind / hashlib.sha256(json.dumps(settings, default=_plain).encode()).hexdigest()[:10]


def _plain(setting: Path | Preset) -> object:
    return (
        str(setting.resolve())
        if isinstance(setting, Path)
        else setting.model_dump(exclude_defaults=True, exclude={"stated", "extends"})
    )


@dataclass(frozen=True)
class Trial:
    setup: Setup
    variant: Variant
    seed: int

    @property
    def preset(self) -> Preset:
        return self.setup.preset.changed(self.variant.changes)

    @property
    def skipped_families(self) -> Sequence[str]:
        return () if self.variant.all_families else self.setup.skipped_families

    @property
    def sprites(self) -> Path:
        setup = self.setup
        return setup.folder("sprites", setup.meshes, self.skipped_families, self.preset.without, setup.steps)

    @property
    def run(self) -> Path:
        setup = self.setup
        names = self.sprites.name, _test_folder(setup).name
        return setup.folder("runs", self.preset, *names, setup.photos) / f"seed-{self.seed}"

    def figures(self) -> Figures | None:
        """None until the trial has ended."""
        path = self.run / "figures.json"
        return json.loads(path.read_bytes()) if path.exists() else None


def run_trials(setup: Setup, studies: Sequence[Study], jobs: int, display: Progress) -> Iterator[Trial]:
    """Yields each trial as it ends: every variant with the first seed, then with the next."""
    for study in studies:
        if study.needs and not (setup.photos if study.needs == "photos" else setup.skipped_families):
            raise TrainingInputError(f"the study of {study.title.lower()} needs {study.needs}")
    sources = Sources.read(setup.backgrounds, setup.photos)  # first, so that bad labels are found before rendering
    every = (Trial(setup, one, seed) for seed in range(setup.seeds) for study in studies for one in study.variants)
    waiting = list({trial.run: trial for trial in every if trial.figures() is None}.values())
    for trial in waiting:
        recipe = recipe_for(setup.meshes, trial.skipped_families, trial.preset.switches)
        supplied(trial.sprites, recipe, sprites_needed(setup.steps), 0, display)
    _render_test_set(setup, sources.backdrops, display)
    threads = max(usable_cores() // jobs, 1)
    with ProcessPoolExecutor(jobs, get_context("spawn"), torch.set_num_threads, (threads,)) as pool:
        yield from display.track(pool.map(_run_trial, waiting), len(waiting), description="runs")


def _test_folder(setup: Setup) -> Path:
    return setup.folder("test-renders", setup.meshes, setup.skipped_families, setup.backgrounds, setup.test_renders)


def _render_test_set(setup: Setup, backdrops: Backdrops, display: Progress) -> None:
    """Crops of the skipped families; without any, of new generated airframes."""
    sprites = SpriteRecipe()
    if setup.meshes and setup.skipped_families:
        sprites = SpriteRecipe(MeshFolder(setup.meshes), setup.skipped_families, generated_share=0)
    pictures = render_crops(FrameRecipe(sprites, backdrops), setup.test_renders, _TEST_SEED)
    write_once(_test_folder(setup), pictures, setup.test_renders, "test renders", display)


def _run_trial(trial: Trial) -> Trial:
    prepare_process()
    setup, preset = trial.setup, trial.preset
    sources = Sources.read(setup.backgrounds, setup.photos, switches=preset.switches).with_sprites([trial.sprites])
    options = TrainingOptions(
        trial.run, trial.seed, setup.steps, device=setup.device, workers=workers_for(setup.device)
    )
    trainer = Trainer(preset, Role.POSE, sources, options)
    trainer.run(Progress(console=Console(quiet=True)))
    network, samples = trainer.learner.networks[Role.POSE], PoseSamples(sources, preset.pose)
    tests = {"photos": sources.validation, "renders": read_labels(_test_folder(setup))}
    batch = preset.pose.schedule.batch
    figures = {name: mean_figures(network, samples.validation(images), batch) for name, images in tests.items()}
    with replacing(trial.run / "figures.json") as partial:
        partial.write_text(json.dumps(figures) + "\n")
    return trial
