"""Batches that depend only on the seed, step and process, so that a resumed run sees what an unbroken one would."""

from itertools import count

import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from airpose_models.data.detector_samples import DetectorSamples
from airpose_models.data.pose_samples import PoseSamples
from airpose_models.training import team

Samples = DetectorSamples | PoseSamples


class _Batches(Dataset[dict[str, Tensor]]):
    def __init__(self, samples: Samples, size: int, seed: int) -> None:
        self._samples, self._size, self._seed = samples, size, seed
        self._rank = team.rank()

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        rng = np.random.default_rng([self._seed, step, self._rank])
        return default_collate([self._samples.draw(rng) for _ in range(self._size)])


def batches(samples: Samples, size: int, seed: int, first_step: int, workers: int) -> DataLoader[dict[str, Tensor]]:
    """Endless."""
    return DataLoader(_Batches(samples, size, seed), batch_size=None, sampler=count(first_step), num_workers=workers)
