"""The optimisers and their rates. The default is Muon for the hidden weight matrices, and AdamW for the rest."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from airpose_models.network_settings import Schedule

_UPDATE_RMS = 0.4
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """Momentum, with each matrix's update made orthogonal and scaled to the size of an AdamW step.

    PyTorch's own takes no convolutions and works in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {"momentum": 0.9})

    @torch.no_grad()
    def steer(self) -> None:
        """Turn each gradient into its update's direction, before `step`. It takes no rate, so it can be recorded."""
        by_shape = defaultdict(list)
        for group in self.param_groups:
            for weight in _with_gradients(group):
                if "velocity" not in self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                update = weight.grad.lerp(velocity, group["momentum"]).flatten(1)
                by_shape[update.shape].append((weight, update))
        for shape, pairs in by_shape.items():
            directions = _orthogonalised(torch.stack([update for _, update in pairs])) * _UPDATE_RMS * max(shape) ** 0.5
            for (weight, _), direction in zip(pairs, directions, strict=True):
                weight.grad.copy_(direction.reshape(weight.shape))

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            if weights := _with_gradients(group):
                torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_add_(weights, [weight.grad for weight in weights], alpha=-group["lr"])


def _with_gradients(group: dict[str, Any]) -> list[Any]:
    return [weight for weight in group["params"] if weight.grad is not None]


def _orthogonalised(matrices: Tensor) -> Tensor:
    """(N, rows, columns) with every singular value pushed to about 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear
        )
    return matrices


def make_optimisers(network: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    """Each group keeps its full rate as `peak_lr`."""
    groups: dict[tuple[bool, float, float], list[Tensor]] = defaultdict(list)
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            is_matrix = name.endswith("weight") and weight.ndim > 1 and min(weight.shape[:2]) >= 16
            rate = schedule.trunk_rate if "trunk." in name or "guide.body." in name else schedule.head_rate
            groups[is_matrix, rate, schedule.weight_decay if weight.ndim > 1 else 0.0].append(weight)

    def of_kind(matrices: bool) -> list[dict[str, Any]]:
        return [
            {"params": weights, "lr": rate, "peak_lr": rate, "weight_decay": decay}
            for (is_matrix, rate, decay), weights in groups.items()
            if is_matrix == matrices
        ]

    if schedule.optimiser == "sgd":
        return [torch.optim.SGD(of_kind(True) + of_kind(False), momentum=0.9, foreach=True)]
    if schedule.optimiser == "adam":
        return [torch.optim.Adam(of_kind(True) + of_kind(False), foreach=True)]
    return [Muon(of_kind(True)), torch.optim.AdamW(of_kind(False), betas=(0.9, 0.98), foreach=True)]


def rate_share(progress: float, schedule: Schedule) -> float:
    """The share of the peak rate, at a share of the budget: a warm-up, a plateau with any drops, a line to zero."""
    rising = 0.02 + progress / schedule.warmup_share if schedule.warmup_share else 1.0
    falling = (1 - progress) / schedule.decay_share if schedule.decay_share else 1.0
    return max(0.0, min(1.0, rising, falling)) * 0.1 ** sum(progress >= drop for drop in schedule.rate_drops)
