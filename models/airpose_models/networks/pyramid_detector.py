"""The shipped detector: a feature pyramid with a head at strides 8, 16 and 32, each for aircraft of its own sizes."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from airpose_models.network_settings import DetectorSettings
from airpose_models.networks.assignment import assign, box_misfit, pairwise_iou
from airpose_models.networks.detector import blended, cell_centres
from airpose_models.networks.layers import Residual, conv, full_precision
from airpose_models.networks.trunk import Trunk

STRIDES = (8, 16, 32)
MAX_CANDIDATES = 192
_BOX_LOSS_WEIGHT = 2.5


class PyramidDetector(nn.Module):
    """Fully convolutional: the input may be any multiple of 32 pixels a side, from 128 up."""

    inputs = ("images",)
    optional_parts = ()
    recordable = True  # a training step reads no value back, and so can be a CUDA graph

    def __init__(self, settings: DetectorSettings, download: bool = False) -> None:
        super().__init__()
        self.trunk, self._score_power = Trunk(settings.trunk, download), settings.score_power
        _, fine, middle, coarse = self.trunk.widths
        # The finest level has the most cells, so it is the narrowest.
        narrow, medium, wide = settings.width, 2 * settings.width, 3 * settings.width
        self.context = nn.Sequential(conv(coarse, wide), Residual(wide, 7), Residual(wide, 7))
        self.to_middle, self.from_middle = conv(wide, medium, relu=False), conv(middle, medium, relu=False)
        self.middle = conv(medium, medium, 3)
        self.to_fine, self.from_fine = conv(medium, narrow, relu=False), conv(fine, narrow, relu=False)
        self.fine = conv(narrow, narrow, 3)
        self.to_coarse = conv(medium, wide, 3, stride=2)
        self.heads = nn.ModuleList([Residual(narrow), Residual(medium, 5), conv(wide, wide, 3)])
        self.outputs = nn.ModuleList(map(_output_layer, (narrow, medium, wide)))

    def forward(self, images: Tensor) -> dict[str, list[Tensor]]:
        """Images (B, H, W, 3) uint8 to each level's `logits` (B, h, w), and `boxes` (B, h, w, 4) in input pixels."""
        _, fine, middle, coarse = self.trunk(self.trunk.normalised(images))
        coarse = self.context(coarse)
        middle = self.middle(self.from_middle(middle) + _repeated(self.to_middle(coarse)))
        fine = self.fine(self.from_fine(fine) + _repeated(self.to_fine(middle)))
        levels = fine, middle, coarse + self.to_coarse(middle)
        logits, boxes = [], []
        for features, head, output, stride in zip(levels, self.heads, self.outputs, STRIDES, strict=True):
            features = head(features)
            with full_precision(images):
                cells = output(features.float()).permute(0, 2, 3, 1)
            # The centre may lie beside the cell, which is all that an aircraft smaller than a cell can have.
            reach = cells[..., 3:].clamp(max=5).exp() * stride
            centres = cell_centres(cells, stride) + cells[..., 1:3] * (2 * stride)
            logits.append(cells[..., 0])
            boxes.append(torch.cat([centres - reach, centres + reach], -1))
        return {"logits": logits, "boxes": boxes}

    def infer(self, images: Tensor) -> dict[str, Tensor]:
        """The best peaks of all levels: `scores` (B, 192), highest first, and `boxes` (B, 192, 4)."""
        peaks = _best_peaks(self(images))
        return peaks | {"scores": peaks["scores"] ** self._score_power}

    def losses(self, outputs: dict[str, list[Tensor]], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        logits, boxes = _joined(outputs["logits"]), _joined(outputs["boxes"])
        levels = list(zip(outputs["logits"], STRIDES, strict=True))
        centres = _joined([cell_centres(level, stride)[None] for level, stride in levels])[0]
        strides = _joined([torch.full_like(level[:1], stride) for level, stride in levels])[0]
        background = _joined([-functional.max_pool2d(-batch["background"], stride // STRIDES[0]) for stride in STRIDES])
        rows = max(int((batch["true_weights"] > 0).sum(1).max()), 1) if logits.is_cpu else None
        true_boxes, exactness = batch["true_boxes"][:, :rows], batch["true_weights"][:, :rows]
        quality, owner = assign(logits.detach().sigmoid(), boxes.detach(), centres, strides, true_boxes, exactness)

        taught, total = quality > 0, quality.sum().clamp(min=len(logits))
        misfit = box_misfit(boxes, true_boxes.gather(1, owner[..., None].expand_as(boxes)))
        # Plain cross-entropy: a focal loss forgives low scores on the background, which then has a high floor.
        scores = functional.binary_cross_entropy_with_logits(
            logits, quality, torch.maximum(background, taught), reduction="sum"
        )
        box_weights = quality * exactness.gather(1, owner)
        return {"scores": scores / total, "boxes": _BOX_LOSS_WEIGHT * (misfit * box_weights).sum() / total}

    def figures(self, outputs: dict[str, list[Tensor]], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Values to average in validation: the aircraft that a peak covers, and the empty images that have a peak."""
        peaks, exists, figures = _best_peaks(outputs), batch["true_weights"] > 0, {}
        hits = pairwise_iou(batch["true_boxes"], peaks["boxes"]) >= 0.5
        for kind, min_score in (("sure", 0.5), ("proposed", 0.25)):
            likely = peaks["scores"] >= min_score
            figures[f"{kind}_aircraft"] = 100.0 * (hits & likely[:, None]).any(-1)[exists]
            figures[f"{kind}_in_empty"] = 100.0 * likely.any(-1)[~exists.any(-1)]
        return figures


def _output_layer(width: int) -> nn.Conv2d:
    """A logit, the offset of the box's centre, and the logs of half its width and height in strides."""
    layer = nn.Conv2d(width, 5, 1)
    nn.init.normal_(layer.weight, std=0.01)
    layer.bias = nn.Parameter(torch.tensor([-5.0, 0, 0, 0.7, 0.2]))
    return layer


def _repeated(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def _joined(levels: list[Tensor]) -> Tensor:
    """Maps (B, h, w, ...) to (B, cells, ...)."""
    return torch.cat([level.flatten(1, 2) for level in levels], dim=1)


def _best_peaks(outputs: dict[str, list[Tensor]]) -> dict[str, Tensor]:
    heats = [logits.sigmoid() for logits in outputs["logits"]]
    peaks = [torch.where(heat >= functional.max_pool2d(heat[:, None], 3, 1, 1)[:, 0], heat, 0.0) for heat in heats]
    boxes = _joined([blended(heat, own) for heat, own in zip(heats, outputs["boxes"], strict=True)])
    scores, cells = _joined(peaks).topk(MAX_CANDIDATES)
    return {"scores": scores, "boxes": boxes.gather(1, cells[..., None].expand(-1, -1, 4))}
