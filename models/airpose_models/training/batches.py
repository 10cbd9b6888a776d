"""Batches that depend only on the seed, step and process, so that a resumed run sees what an unbroken one would."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from airpose_models.data.detector_samples import DetectorSamples
from airpose_models.data.pose_samples import PoseSamples
from airpose_models.data.sources import Sample
from airpose_models.network_settings import Schedule
from airpose_models.training import team

type Sampler = DetectorSamples | PoseSamples
type Batch = dict[str, Tensor]

_KEPT_BATCHES = 128


class _Batches(Dataset[Batch]):
    """It is pickled for each worker process, so it may hold no closure."""

    def __init__(self, samplers: Sequence[Sampler], schedule: Schedule, seed: int) -> None:
        self._samplers, self._schedule, self._seed, self._rank = samplers, schedule, seed, team.rank()
        self._pool: dict[int, Sample] = {}

    def __getitem__(self, step: int) -> Batch:
        rng, pool, size = (
            np.random.default_rng([self._seed, step, self._rank]),
            self._schedule.pool,
            self._schedule.batch,
        )
        if pool is None:
            return default_collate([self._draw(rng) for _ in range(size)])
        return default_collate([self._pooled(index) for index in rng.integers(pool, size=size).tolist()])

    def _draw(self, rng: np.random.Generator) -> Sample:
        """One sample may hold a frame for the detector and a crop for the pose network, under other names."""
        return {name: values for sampler in self._samplers for name, values in sampler.draw(rng).items()}

    def _pooled(self, index: int) -> Sample:
        if index not in self._pool:
            self._pool[index] = self._draw(np.random.default_rng([self._seed, index]))
        return self._pool[index]


def batches(
    samplers: Sequence[Sampler], schedule: Schedule, seed: int, first_step: int, workers: int
) -> DataLoader[Batch]:
    """Endless."""
    steps, pin = _Batches(samplers, schedule, seed), workers > 0 and torch.cuda.is_available()
    return DataLoader(steps, batch_size=None, sampler=count(first_step), num_workers=workers, pin_memory=pin)


def reused(fresh: Iterable[Batch], times: int, device: str) -> Iterator[Batch]:
    """`times` batches for each fresh one, drawn at random from the latest samples, which are kept on the device."""
    kept: Batch = {}
    for number, batch in enumerate(fresh):
        size = len(next(iter(batch.values())))
        start = number % _KEPT_BATCHES * size
        for name, values in batch.items():
            if name not in kept:
                kept[name] = values.new_empty((_KEPT_BATCHES * size, *values.shape[1:]), device=device)
            kept[name][start : start + size].copy_(values, non_blocking=True)
        for rows in torch.randint(min(number + 1, _KEPT_BATCHES) * size, (times, size), device=device):
            yield {name: values[rows] for name, values in kept.items()}
