"""A moving average of a run's weights. It is about as good as a lowered rate would make them, at any step."""

from copy import deepcopy

import torch

from airpose_models.training.learner import Learner


class Average:
    def __init__(self, learner: Learner, steps: int) -> None:
        """Over one step, it is the learner itself."""
        self._source, self._steps = learner, steps
        self.learner = deepcopy(learner) if steps > 1 else learner

    @torch.no_grad()
    def update(self, steps_taken: int) -> None:
        if self.learner is not self._source:
            share = max(1 / self._steps, 9 / (steps_taken + 9))  # so that the first, poor weights are soon forgotten
            for own, new in zip(self.learner.state_dict().values(), self._source.state_dict().values(), strict=True):
                if own.is_floating_point():
                    own.lerp_(new, share)
