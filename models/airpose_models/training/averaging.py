"""The weights that a run saves: a moving average of the trained ones, perhaps held back toward its starting ones.

An average is about as good as a lowered rate would make the weights, at any step. Weights partway between a model and
its fine-tuned copy keep what it knew, and most of what the copy learnt (Wortsman and others, 2022).
"""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from airpose_models.network_settings import Schedule
from airpose_models.training.learner import Learner


class Average:
    def __init__(self, learner: Learner, schedule: Schedule) -> None:
        """With nothing to average or to keep, it is the learner itself."""
        self._source, self._schedule = learner, schedule
        self.learner = deepcopy(learner) if schedule.averaged_steps > 1 or schedule.kept_share else learner
        self._start = deepcopy(learner.state_dict()) if schedule.kept_share else None
        self._names = [name for name, values in learner.state_dict().items() if values.is_floating_point()]
        self._own, self._trained = self._floats(self.learner.state_dict()), self._floats(learner.state_dict())

    def _floats(self, state: dict[str, Tensor]) -> list[Tensor]:
        return [state[name] for name in self._names]

    @torch.no_grad()
    def update(self, steps_taken: int, new_steps: int = 1) -> None:
        if self.learner is self._source:
            return
        share = max(1 / self._schedule.averaged_steps, 9 / (steps_taken + 9))  # the first weights are soon forgotten
        target: Any = self._trained
        if self._start:
            target = torch._foreach_lerp(target, self._floats(self._start), self._schedule.kept_share)
        torch._foreach_lerp_(self._own, target, 1 - (1 - share) ** new_steps)

    def for_checkpoint(self) -> dict[str, Any]:
        return {} if self.learner is self._source else {"average": self.learner.state_dict(), "start": self._start}

    def resume(self, checkpoint: dict[str, Any]) -> None:
        if self.learner is not self._source:
            self.learner.load_state_dict(checkpoint["average"])
            self._start = checkpoint.get("start")
