"""Runs any number of inputs through a network, in batches of a bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from airpose.backends.interface import Outputs


def chunks[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def joined(parts: Sequence[Outputs]) -> Outputs:
    """Several batches' outputs as one batch's. No batches give an empty dictionary."""
    if len(parts) < 2:
        return parts[0] if parts else {}
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _stacked(rows: Sequence[Any]) -> np.ndarray:
    return rows[0][None] if len(rows) == 1 else np.array(rows)


def run_in_batches(network: Callable[..., Outputs], inputs: Iterable[tuple[Any, ...]], size: int) -> Outputs:
    """Inputs, each without a batch axis, are only made as their turn comes."""
    return joined([network(*map(_stacked, zip(*chunk, strict=True))) for chunk in chunks(inputs, size)])
