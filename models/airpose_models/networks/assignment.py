"""Chooses which cells of a pyramid learn each aircraft: those near its middle that already find it best.

This is task-aligned assignment (Feng and others, TOOD, 2021), with a range of sizes for each level.
"""

import torch
from torch import Tensor

_CELLS_PER_AIRCRAFT = 7
_SIDE_IN_STRIDES = (3.0, 10.0)  # a level takes these sizes; the finest has no lower limit, and the coarsest no upper


def pairwise_iou(first: Tensor, second: Tensor) -> Tensor:
    """Boxes (B, M, 4) and (B, N, 4) to (B, M, N)."""
    shared, union = _shared_and_union(first[:, :, None], second[:, None])
    return shared / union


def box_misfit(found: Tensor, true: Tensor) -> Tensor:
    """One less the generalised IoU of boxes (..., 4). That of torchvision cannot be part of a CUDA graph."""
    shared, union = _shared_and_union(found, true)
    width, height = (found[..., 2:].maximum(true[..., 2:]) - found[..., :2].minimum(true[..., :2])).unbind(-1)
    return 2 - shared / union - union / (width * height + 1e-6)


def _shared_and_union(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    (ax1, ay1, ax2, ay2), (bx1, by1, bx2, by2) = first.unbind(-1), second.unbind(-1)
    shared = (ax2.minimum(bx2) - ax1.maximum(bx1)).relu() * (ay2.minimum(by2) - ay1.maximum(by1)).relu()
    return shared, (ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared + 1e-6


def assign(
    scores: Tensor, boxes: Tensor, centres: Tensor, strides: Tensor, true_boxes: Tensor, exactness: Tensor
) -> tuple[Tensor, Tensor]:
    """Each cell's target score (B, N), which is 0 for background, and the row (B, N) of the aircraft that it learns.

    The cells have `scores` (B, N), `boxes` (B, N, 4), `centres` (N, 2) and `strides` (N,). The aircraft have
    `true_boxes` (B, M, 4) and an `exactness` (B, M), which is 0 for a row that is not used.
    """
    extent = true_boxes[..., 2:] - true_boxes[..., :2]
    middle, side = true_boxes[..., :2] + extent / 2, extent.amax(-1, keepdim=True) / strides
    large_enough = (side >= _SIDE_IN_STRIDES[0]) | (strides == strides.min())
    small_enough = (side <= _SIDE_IN_STRIDES[1]) | (strides == strides.max())
    # As a share of the box's middle part, which reaches at least the cells next to its centre.
    x, y = (
        (centres[:, i] - middle[..., i, None]) / (0.35 * extent[..., i, None]).maximum(0.9 * strides) for i in (0, 1)
    )
    eligible = large_enough & small_enough & (x.abs().maximum(y.abs()) < 1) & (exactness[..., None] > 0)

    overlap = pairwise_iou(true_boxes, boxes)
    # Nearness to the middle keeps the peaks of neighbouring aircraft apart.
    fitness = eligible * scores[:, None].sqrt() * (overlap + 0.05) ** 3 * (-0.7 * (x * x + y * y)).clamp(min=-9).exp()
    chosen = (fitness >= fitness.topk(_CELLS_PER_AIRCRAFT).values[..., -1:]) & eligible
    owner = torch.where(chosen, overlap, -1).argmax(1)
    chosen &= owner[:, None] == torch.arange(true_boxes.shape[1], device=owner.device)[:, None]
    fitness = fitness * chosen
    # The root spares a speck, whose box is never exact, from a low score.
    best = (overlap * chosen).amax(-1, keepdim=True).clamp(min=0.1).sqrt()
    return (fitness / (fitness.amax(-1, keepdim=True) + 1e-12) * best).sum(1), owner
