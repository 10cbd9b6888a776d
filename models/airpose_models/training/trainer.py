"""Trains one network: seeded, resumable, within a budget of steps or of time."""

import json
import os
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from rich.progress import Progress
from torch import Tensor
from torch.utils.data import default_collate

from airpose.errors import TrainingInputError
from airpose.files import replacing
from airpose_models.data.detector_samples import DetectorSamples
from airpose_models.data.pose_samples import PoseSamples
from airpose_models.data.sources import Sources
from airpose_models.preset import Preset, Schedule, is_built_in
from airpose_models.training import team
from airpose_models.training.batches import Samples, batches
from airpose_models.training.optimiser import make_optimisers
from airpose_models.weights import FORMAT_VERSION, Role, build_network, read_weights, save_weights

_CHECKPOINT_SECONDS = 60
_MAX_GRADIENT_NORM = 10.0


@dataclass(frozen=True)
class TrainingOptions:
    run: Path
    seed: int = 0
    steps: int | None = None  # the preset's, unless only `minutes` is given
    minutes: float | None = None
    start_from: Path | None = None
    device: str = "cpu"


def rate_share(progress: float, schedule: Schedule) -> float:
    """The share of the peak rate, at a share of the budget: a warm-up, a plateau, then a straight line to zero."""
    return max(0.0, min(1.0, 0.02 + progress / max(schedule.warmup_share, 1e-9), (1 - progress) / schedule.decay_share))


def _resumed_preset(given: Preset, role: Role, run: Path) -> Preset:
    """A run keeps the settings that it started with, also when a release changes the built-in preset of that name."""
    stored = read_weights(run, role)[1]
    if getattr(stored, role) == getattr(given, role) or (stored.name == given.name and is_built_in(given)):
        return stored
    raise TrainingInputError(f"{run} was started with other {role} settings; use a new folder")


class Trainer:
    def __init__(self, preset: Preset, role: Role, sources: Sources, options: TrainingOptions) -> None:
        self._checkpoint = options.run / f"{role}.checkpoint.pt"
        resuming = self._checkpoint.exists()
        preset = _resumed_preset(preset, role, options.run) if resuming else preset
        self._preset, self._role, self._options = preset, role, options
        self._schedule: Schedule = getattr(preset, role).schedule
        self.samples: Samples = (
            PoseSamples(sources, preset.pose) if role is Role.POSE else DetectorSamples(sources, preset.detector)
        )
        self._validation = self.samples.validation()
        self.step, self._seconds = 0, 0.0

        torch.manual_seed(options.seed)
        needs_pretrained = options.start_from is None or (role is Role.POSE and preset.pose.guide is not None)
        self.network = build_network(preset, role, download=not resuming and needs_pretrained)
        self.network.to(options.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimisers = make_optimisers(self.network, self._schedule)
        if resuming:
            self._resume()
        elif options.start_from is not None:
            self._load(read_weights(options.start_from, role)[0], options.start_from)
        self._learner = team.sharing_gradients(self.network)

    @property
    def progress(self) -> float:
        """The share of the budget that is spent, by steps or by time, whichever is further on."""
        steps, minutes = self._options.steps, self._options.minutes
        by_time = self._seconds / (60 * minutes) if minutes else 0.0
        return by_time if minutes and not steps else max(by_time, self.step / (steps or self._schedule.steps))

    def run(self, display: Progress) -> None:
        """Train until the budget is spent."""
        if self.progress >= 1:
            display.console.print(f"{self._role}: its budget was already spent, at step {self.step}")
            return
        task = display.add_task(self._role, total=1.0)
        workers = 0 if self._options.device == "cpu" else max((os.cpu_count() or 1) // torch.cuda.device_count() - 2, 1)
        losses: dict[str, list[Tensor]] = defaultdict(list)
        saved_at, started = self._seconds, time.monotonic() - self._seconds
        for batch in batches(self.samples, self._schedule, self._options.seed, self.step, workers):
            for name, value in self.train_step(batch).items():
                losses[name].append(value.reshape(1))
            self._seconds = team.leaders(time.monotonic() - started)
            display.update(task, completed=self.progress, description=f"{self._role}, step {self.step}")
            finished = self.progress >= 1
            if team.rank() == 0 and (finished or self._seconds - saved_at > _CHECKPOINT_SECONDS):
                self.save()
                saved_at = self._seconds
            if finished or self.step % self._schedule.validate_every == 0:
                if team.rank() == 0:
                    display.console.print(self._log(_means(losses), self._validate()), highlight=False, soft_wrap=True)
                losses.clear()
            if finished:
                return

    def train_step(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        batch = self._on_device(batch)
        self.network.train()
        losses = self.network.losses(self._learner(*(batch[name] for name in self.network.inputs)), batch)
        torch.stack(list(losses.values())).sum().backward()
        # Stopping here keeps the last checkpoint good.
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM, error_if_nonfinite=True)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * rate_share(self.progress, self._schedule)
            optimiser.step()
            optimiser.zero_grad()
        self.step += 1
        return {name: value.detach() for name, value in losses.items()}

    def save(self) -> None:
        state = {
            "format_version": FORMAT_VERSION,
            "step": self.step,
            "seconds": self._seconds,
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
        }
        self._options.run.mkdir(parents=True, exist_ok=True)
        save_weights(self._options.run, self._role, self.network, self._preset)
        with replacing(self._checkpoint) as partial:
            torch.save(state, partial)

    def _resume(self) -> None:
        state = torch.load(self._checkpoint, map_location=self._options.device, weights_only=True)
        self._load(state["network"], self._checkpoint)
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.step, self._seconds = state["step"], state["seconds"]

    def _load(self, tensors: dict[str, Tensor], source: Path) -> None:
        try:
            own, optional = self.network.state_dict(), self.network.optional_parts
            added = {name: tensor for name, tensor in own.items() if name.split(".")[0] in optional}
            kept = {
                name: tensor for name, tensor in tensors.items() if name in own or name.split(".")[0] not in optional
            }
            self.network.load_state_dict(added | kept)
        except RuntimeError as error:
            raise TrainingInputError(f"the {self._role} weights of {source} do not fit this preset: {error}") from error

    def _on_device(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: tensor.to(self._options.device, non_blocking=True) for name, tensor in batch.items()}

    @torch.no_grad()
    def _validate(self) -> dict[str, float]:
        self.network.eval()
        figures = defaultdict(list)
        for start in range(0, len(self._validation), self._schedule.batch):
            batch = self._on_device(default_collate(self._validation[start : start + self._schedule.batch]))
            outputs = self.network(*(batch[name] for name in self.network.inputs))
            for name, values in self.network.figures(outputs, batch).items():
                figures[name].append(values)
        return _means(figures)

    def _log(self, losses: dict[str, float], figures: dict[str, float]) -> str:
        """Append to the run's log, and return a line for the terminal."""
        entry: dict[str, Any] = {
            "step": self.step,
            "minutes": round(self._seconds / 60, 2),
            "losses": losses,
            "val": figures,
        }
        with (self._options.run / f"{self._role}.log.jsonl").open("a") as log:
            log.write(json.dumps(entry) + "\n")
        shown = {"loss": sum(losses.values())} | {f"val {name}": value for name, value in figures.items()}
        return f"{self._role} step {self.step}: " + ", ".join(f"{name} {value:.4g}" for name, value in shown.items())


def _means(series: dict[str, list[Tensor]]) -> dict[str, float]:
    joined = {name: torch.cat(values) for name, values in series.items()}
    return {name: round(values.float().mean().item(), 4) for name, values in joined.items() if len(values)}
