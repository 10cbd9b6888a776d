"""Runs any number of inputs through a network, in batches of a bounded size."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import numpy as np

from airpose.backends.interface import Outputs

Item = TypeVar("Item")


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def run_in_batches(
    network: Callable[..., Outputs], inputs: Iterable[tuple[np.ndarray, ...]], size: int
) -> Iterator[Outputs]:
    """The outputs for each input, without the batch axis. Inputs are only made as their turn comes."""
    for chunk in chunks(inputs, size):
        outputs = network(*map(np.stack, zip(*chunk, strict=True)))
        for row in range(len(chunk)):
            yield {name: values[row] for name, values in outputs.items()}
