"""Trains one network, or two that share a trunk: seeded, resumable, within a budget of steps or of time."""

import json
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from rich.progress import Progress
from torch import Tensor

from airpose.errors import TrainingInputError
from airpose.system.files import replacing
from airpose_models.data.sources import Sources
from airpose_models.network_settings import Schedule
from airpose_models.preset import Preset
from airpose_models.training import team
from airpose_models.training.averaging import Average
from airpose_models.training.batches import Batch, batches, reused
from airpose_models.training.learner import Learner, samples_for
from airpose_models.training.optimiser import Muon, make_optimisers, rate_share
from airpose_models.training.recording import Recorded
from airpose_models.training.starting_weights import start_from
from airpose_models.training.validation import mean_figures, means
from airpose_models.weights import FORMAT_VERSION, Role, Spent, read_preset, read_spent, save_weights

_CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class TrainingOptions:
    run: Path
    seed: int = 0
    steps: int | None = None  # the preset's, unless only `minutes` is given
    minutes: float | None = None
    start_from: Path | None = None
    device: str = "cpu"
    keep_step: bool = False  # go on from the step and the time at which the starting weights were saved
    workers: int = 0  # processes that draw the samples


def prepare_process() -> None:
    """For a process that does nothing but train: this changes all its arithmetic, NumPy's too."""
    torch.set_flush_denormal(True)  # softmax tails are full of them, and they are slow on a CPU
    logging.getLogger("timm").setLevel(logging.ERROR)  # it remarks on the classifier that a trunk leaves out


def checkpoint_path(run: Path, role: Role) -> Path:
    return run / f"{role}.checkpoint.pt"


def _has_fast_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _resumed_preset(given: Preset, role: Role, run: Path) -> Preset:
    """A run keeps the settings that it started with, also when a release changes the built-in preset under them."""
    stored = read_preset(run, role)
    if edits := given.edits_since(stored, role):
        raise TrainingInputError(f"{run} was started with other settings: {'; '.join(edits)}. Use a new folder")
    return stored


def _needs_pretrained(preset: Preset, role: Role, options: TrainingOptions) -> bool:
    if options.start_from is None:
        return True
    return role is Role.POSE and bool(preset.pose.guide) and not read_preset(options.start_from, role).pose.guide


class Trainer:
    def __init__(self, preset: Preset, role: Role, sources: Sources, options: TrainingOptions) -> None:
        self._checkpoint = checkpoint_path(options.run, role)
        resuming = self._checkpoint.exists()
        preset = _resumed_preset(preset, role, options.run) if resuming else preset
        self._preset, self._role, self._options = preset, role, options
        self._schedule: Schedule = getattr(preset, role).schedule
        self.step, self._seconds = 0, 0.0

        torch.manual_seed(options.seed)
        self.learner = Learner(preset, role, download=not resuming and _needs_pretrained(preset, role, options))
        self.learner.to(options.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimisers = make_optimisers(self.learner, self._schedule)
        self._sources = sources
        self._validation = {
            role: samples_for(sources, preset, role).validation(sources.validation) for role in self.learner.networks
        }
        if not resuming and options.start_from is not None:
            for own_role, network in self.learner.networks.items():
                start_from(network, options.start_from, own_role)
            if options.keep_step:
                self.step, self._seconds = read_spent(options.start_from, role)
        self._average = Average(self.learner, self._schedule)
        if resuming:
            self._resume()
        self._shared = team.sharing_gradients(self.learner)
        self._bfloat16 = self._schedule.bfloat16 and _has_fast_bfloat16(options.device)
        on_gpu = options.device == "cuda"
        self._stride: int = self._schedule.gpu_steps if on_gpu else 1
        self._reuse: int = self._schedule.gpu_reuse if on_gpu else 1
        self._records = on_gpu and self.learner.recordable and self._shared is self.learner and not self._schedule.pool
        self._trains_attention: bool | None = None
        self._directions: Callable[[Batch], Batch]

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
        losses: dict[str, list[Tensor]] = defaultdict(list)
        saved_at, started = self._seconds, time.monotonic() - self._seconds
        for batch in self.batches():
            for name, value in self.train_step(batch).items():
                losses[name].append(value.reshape(1))
            self._seconds = team.leaders(time.monotonic() - started)
            display.update(task, completed=self.progress, description=f"{self._role}, step {self.step}")
            finished = self.progress >= 1
            if team.rank() == 0 and (finished or self._seconds - saved_at > _CHECKPOINT_SECONDS):
                self.save()
                saved_at = self._seconds
            if finished or self.step % self._schedule.validate_every < self._stride:
                if team.rank() == 0:
                    display.console.print(self._log(means(losses), self._validate()), highlight=False, soft_wrap=True)
                losses.clear()
            if finished:
                return

    def batches(self) -> Iterator[Batch]:
        """From this step on: renders alone until the schedule lets photos in."""
        options = self._options
        schedule = self._schedule.model_copy(update={"batch": self._schedule.batch * self._stride})
        for sources, until in ((self._sources.without_photos(), schedule.photos_from), (self._sources, math.inf)):
            if self.progress < until:
                samplers = [samples_for(sources, self._preset, role) for role in self.learner.networks]
                fresh: Iterable[Batch] = batches(samplers, schedule, options.seed, self.step, options.workers)
                for batch in reused(fresh, self._reuse, options.device) if self._reuse > 1 else fresh:
                    yield batch
                    if self.progress >= until:
                        break

    def train_step(self, batch: Batch) -> dict[str, Tensor]:
        schedule, progress = self._schedule, self.progress
        if (trains_attention := progress >= schedule.attention_from) != self._trains_attention:
            directions = partial(self._find_directions, trains_attention)
            self._trains_attention = trains_attention
            self._directions = Recorded(directions) if self._records else directions
        # Dropout and the choice of regions must not depend on where a run was resumed.
        torch.manual_seed(hash((self._options.seed, self.step, team.rank())))
        losses = self._directions(
            {name: own.to(self._options.device, non_blocking=True) for name, own in batch.items()}
        )
        if not losses.pop("gradient").isfinite():  # stopping here keeps the last checkpoint good
            raise RuntimeError(f"the gradient is non-finite at step {self.step}")
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * rate_share(progress, schedule) * math.cbrt(self._stride)
            optimiser.step()
        self.step += self._stride
        self._average.update(self.step, self._stride)
        return losses

    def _find_directions(self, trains_attention: bool, batch: Batch) -> Batch:
        """The part of a step that needs no rate. Gives the losses, and the length of the `gradient`."""
        self.learner.train().zero_grad()
        with torch.autocast(self._options.device, torch.bfloat16, enabled=self._bfloat16):
            losses = self._shared(batch)
        torch.stack(list(losses.values())).sum().backward()
        for gate in () if trains_attention else self.learner.attention_gates():
            gate.zero_grad()
        length = torch.nn.utils.clip_grad_norm_(self.learner.parameters(), self._schedule.max_gradient_norm)
        for optimiser in self._optimisers:
            if isinstance(optimiser, Muon):
                optimiser.steer()
        return {name: value.detach() for name, value in losses.items()} | {"gradient": length}

    def save(self) -> None:
        states = {str(role): network.state_dict() for role, network in self.learner.networks.items()}
        state = {
            "format_version": FORMAT_VERSION,
            "step": self.step,
            "seconds": self._seconds,
            "network": states.pop(self._role),
            "partners": states,
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
        }
        self._options.run.mkdir(parents=True, exist_ok=True)
        for role, network in self._average.learner.networks.items():
            save_weights(self._options.run, role, network, self._preset, Spent(self.step, self._seconds))
        with replacing(self._checkpoint) as unfinished:
            torch.save(state | self._average.for_checkpoint(), unfinished)

    def _resume(self) -> None:
        state = torch.load(self._checkpoint, map_location=self._options.device, weights_only=True)
        for role, network in self.learner.networks.items():
            network.load_state_dict(state["network"] if role is self._role else state["partners"][role])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self._average.resume(state)
        self.step, self._seconds = state["step"], state["seconds"]

    def _validate(self) -> dict[str, float]:
        figures: dict[str, float] = {}
        for role, network in self._average.learner.networks.items():
            figures |= mean_figures(network, self._validation[role], self._schedule.batch)
        return figures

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
