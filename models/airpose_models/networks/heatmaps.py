"""Targets, losses and sub-pixel decoding of heatmaps. Places are shares, 0 to 1, of the map's width and height."""

import torch
from torch import Tensor

_SIGMA_CELLS = 0.75
_MSE_SIGMA_SHARE = 1 / 32  # of the width: squared errors say too little about a narrower bump
_WINDOW_CELLS = 2  # to each side of the argmax


def _cells(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, device=like.device, dtype=torch.float32)


def _target(places: Tensor, count: int, sigma: float = _SIGMA_CELLS) -> Tensor:
    """(...,) places to Gaussian distributions (..., count). A place beyond the map goes to its edge."""
    offsets = _cells(count, places) + 0.5 - places.clamp(0, 1)[..., None] * count
    return (-0.5 * (offsets / sigma) ** 2).softmax(-1)


def spatial_softmax(logits: Tensor) -> Tensor:
    return logits.float().flatten(2).softmax(-1).view_as(logits)


def distributions(maps: Tensor, kind: str) -> Tensor:
    """Maps (B, K, H, W) that were trained with the loss `kind`, as distributions over their cells."""
    if kind != "mse":
        return spatial_softmax(maps)
    cubed = maps.float().clamp(min=1e-3) ** 3  # a Gaussian stays one, and the ripple around it fades
    return cubed / cubed.sum((2, 3), keepdim=True)


def point_loss(logits: Tensor, places: Tensor, kind: str) -> Tensor:
    """(B, K) from maps (B, K, H, W) and true places (B, K, 2). With `mse`, the maps themselves are the bumps."""
    height, width = logits.shape[2:]
    sigma = max(1.0, _MSE_SIGMA_SHARE * width) if kind == "mse" else _SIGMA_CELLS
    target = _target(places[..., 1], height, sigma)[..., None] * _target(places[..., 0], width, sigma)[..., None, :]
    if kind == "mse":
        return (logits - target / target.amax((2, 3), keepdim=True)).square().mean((2, 3))
    if kind == "l2":
        return (spatial_softmax(logits) - target).square().sum((2, 3)) / target.square().sum((2, 3))
    return -(target.flatten(2) * logits.float().flatten(2).log_softmax(-1)).sum(-1)


def _window(cells: Tensor, middle: Tensor) -> Tensor:
    return (_WINDOW_CELLS + 1 - (cells - middle).abs()).clamp(0, 1)


def decode_points(probabilities: Tensor, recentrings: int = 0) -> Tensor:
    """(B, K, H, W) to (B, K, 3): the weighted mean place around the argmax, and the probability found there.

    Each recentring moves the window onto that mean, so that a broad peak's place hangs less on its highest cell.
    """
    height, width = probabilities.shape[2:]
    rows, columns = _cells(height, probabilities), _cells(width, probabilities)
    # One axis at a time, since the runtimes' argmax is far slower than their maximum.
    row, column = (probabilities.amax(other).argmax(-1, keepdim=True).float() for other in (3, 2))
    for _ in range(1 + recentrings):
        near_rows, near_columns = _window(rows, row), _window(columns, column)
        by_row = torch.stack([near_rows, near_rows * rows], dim=2)
        by_column = torch.stack([near_columns, near_columns * columns], dim=3)
        moments = (by_row @ probabilities @ by_column).flatten(2)  # mass, x, y, xy
        mass = moments[..., :1]
        column, row = moments[..., 1:2] / mass, moments[..., 2:3] / mass
    return torch.cat([(column + 0.5) / width, (row + 0.5) / height, mass], dim=-1)


def _edge_profiles(probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """Maps (B, 4, H, W) of where the aircraft touches x1, y1, x2, y2, to distributions along x and along y."""
    return probabilities.sum(2)[:, 0::2], probabilities.sum(3)[:, 1::2]


def edge_loss(logits: Tensor, boxes: Tensor) -> Tensor:
    """(B,) from edge maps and true boxes (B, 4)."""
    terms = [
        -(_target(boxes[:, axis::2], profile.shape[-1]) * (profile + 1e-8).log()).sum(-1)
        for axis, profile in enumerate(_edge_profiles(spatial_softmax(logits)))
    ]
    return torch.cat(terms, dim=1).mean(1)


def decode_edges(probabilities: Tensor) -> Tensor:
    """The edge maps' distributions to boxes (B, 4)."""
    edges = []
    for profile in _edge_profiles(probabilities):
        cells = _cells(profile.shape[-1], profile)
        near = profile * _window(cells, profile.argmax(-1, keepdim=True))
        edges.append(((near * cells).sum(-1) / near.sum(-1) + 0.5) / profile.shape[-1])
    return torch.stack(edges, -1).flatten(1)
