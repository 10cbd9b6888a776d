"""Small blocks that the networks share."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights


def conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, relu: bool = True
) -> nn.Sequential:
    layers = [
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    ]
    return nn.Sequential(*layers, nn.ReLU(inplace=True)) if relu else nn.Sequential(*layers)


def separable(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(conv(inputs, inputs, kernel, stride, groups=inputs, relu=False), conv(inputs, outputs))


def doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


class Residual(nn.Module):
    def __init__(self, width: int, kernel: int = 3) -> None:
        super().__init__()
        self.branch = separable(width, width, kernel)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.branch(features)


class SelfAttention(nn.Module):
    """A pre-norm transformer layer on tokens (B, N, width), with 32 channels a head."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.to_heads = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.from_heads = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        norm, linear = self.to_heads
        normed: Tensor = norm(tokens)
        # Splitting the weights costs nothing once exported, and splitting their product does.
        weights, biases = (linear.get_parameter(name).unflatten(0, (3, -1)) for name in ("weight", "bias"))
        query, key, value = (
            functional.linear(normed, weights[third], biases[third]).unflatten(2, (-1, 32)).transpose(1, 2)
            for third in range(3)
        )
        attended = functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.from_heads(attended.transpose(1, 2).flatten(2))
        return tokens + self.feed_forward(tokens)


def fold_norms(network: nn.Module) -> list[nn.Conv2d]:
    """For inference: moves each batch norm into the convolution before it, in place, and gives those convolutions."""
    folded = []
    for parent in list(network.modules()):
        for (_, layer), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                statistics: Any = (norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias)
                layer.weight, layer.bias = fuse_conv_bn_weights(layer.weight, layer.bias, *statistics)
                setattr(parent, name, getattr(norm, "act", nn.Identity()))  # timm's norms hold their activation
                folded.append(layer)
    return folded


def full_precision(like: Tensor) -> torch.autocast:
    """A context for what 16 bits are too few for."""
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Zero when nothing has weight, as in a batch that lacks some kind of label."""
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)


class Bumps(nn.Module):
    """The output layer for heatmaps that are trained by squared error.

    Its input is centred and its output damped. Otherwise its own gradient dwarfs those of all the other layers.
    """

    def __init__(self, width: int, maps: int) -> None:
        super().__init__()
        self.norm, self.maps = nn.BatchNorm2d(width, affine=False), nn.Conv2d(width, maps, 1)

    def forward(self, features: Tensor) -> Tensor:
        return 0.05 * self.maps(self.norm(features)).float()


def map_layer(width: int, maps: int, heatmap_loss: str) -> nn.Module:
    return Bumps(width, maps) if heatmap_loss == "mse" else nn.Conv2d(width, maps, 1)
