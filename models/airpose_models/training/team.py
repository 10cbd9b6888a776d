"""The processes that train one run together. Without `torchrun`, it is a team of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

_PATIENCE = timedelta(hours=12)  # the others wait while the leader renders and labels


@contextmanager
def assembled(device: str) -> Iterator[None]:
    if not distributed.is_torchelastic_launched():
        yield
        return
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def rank() -> int:
    """The leader, which alone writes to the run's folder, is 0."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def leaders(value: float) -> float:
    """The leader's value, once the leader has come this far."""
    shared = torch.tensor(value, dtype=torch.float64)
    if distributed.is_initialized():
        distributed.broadcast(shared, 0)
    return shared.item()


@contextmanager
def leader_first() -> Iterator[None]:
    """For work that is stored: the leader does it, and the others then find it done."""
    if rank() > 0:
        leaders(0)
    yield
    if rank() == 0:
        leaders(0)


def sharing_gradients(network: nn.Module) -> nn.Module:
    return DistributedDataParallel(network) if distributed.is_initialized() else network
