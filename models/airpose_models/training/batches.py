"""Batches that depend only on the seed, step and process, so that a resumed run sees what an unbroken one would."""

from collections.abc import Callable
from functools import cache
from itertools import count

import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from airpose_models.data.sources import Sample
from airpose_models.preset import Schedule
from airpose_models.training import team

Draw = Callable[[np.random.Generator], Sample]


class _Batches(Dataset[dict[str, Tensor]]):
    def __init__(self, draw: Draw, schedule: Schedule, seed: int) -> None:
        self._draw, self._schedule, self._seed = draw, schedule, seed
        self._pooled = cache(lambda index: draw(np.random.default_rng([seed, index])))
        self._rank = team.rank()

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        rng = np.random.default_rng([self._seed, step, self._rank])
        if self._schedule.pool is None:
            return default_collate([self._draw(rng) for _ in range(self._schedule.batch)])
        return default_collate(list(map(self._pooled, rng.integers(self._schedule.pool, size=self._schedule.batch))))


def batches(draw: Draw, schedule: Schedule, seed: int, first_step: int, workers: int) -> DataLoader[dict[str, Tensor]]:
    """Endless."""
    return DataLoader(_Batches(draw, schedule, seed), batch_size=None, sampler=count(first_step), num_workers=workers)
