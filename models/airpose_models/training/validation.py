"""A network's own figures on labelled samples, without the rest of the estimator."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.utils.data import default_collate

from airpose.backends.batching import chunks
from airpose_models.data.sources import Sample
from airpose_models.weights import Trainable


@torch.no_grad()
def mean_figures(network: Trainable, samples: Sequence[Sample], batch_size: int) -> dict[str, float]:
    device = next(network.eval().parameters()).device
    figures = defaultdict(list)
    for chunk in chunks(samples, batch_size):
        batch = {name: tensor.to(device) for name, tensor in default_collate(chunk).items()}
        for name, values in network.figures(network(*(batch[name] for name in network.inputs)), batch).items():
            figures[name].append(values)
    return means(figures)


def means(series: dict[str, list[Tensor]]) -> dict[str, float]:
    joined = {name: torch.cat(values) for name, values in series.items()}
    return {name: round(values.float().mean().item(), 4) for name, values in joined.items() if len(values)}
