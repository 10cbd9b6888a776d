"""A detector with one head: a heatmap of aircraft centres, and a box at each cell."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from airpose_models.network_settings import DetectorSettings
from airpose_models.networks.layers import Residual, conv, doubled, separable, weighted_mean
from airpose_models.networks.trunk import Trunk

STRIDE = 8
MAX_CANDIDATES = 64


def best_peaks(heat: Tensor, boxes: Tensor) -> dict[str, Tensor]:
    """Probabilities (B, h, w) and boxes (B, h, w, 4) to the highest local peaks' `scores` (B, 64) and `boxes`."""
    heat = heat[:, None]
    peaks = torch.where(heat >= functional.max_pool2d(heat, 3, 1, 1), heat, 0.0)
    scores, cells = peaks.flatten(1).topk(MAX_CANDIDATES)
    return {"scores": scores, "boxes": boxes.flatten(1, 2).gather(1, cells[..., None].expand(-1, -1, 4))}


def cell_centres(cells: Tensor, stride: int) -> Tensor:
    """(h, w, 2) input pixels, for maps (B, h, w, ...)."""
    rows, columns = (torch.arange(side, device=cells.device) + 0.5 for side in cells.shape[1:3])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1) * stride


def blended(heat: Tensor, boxes: Tensor) -> Tensor:
    """Each box (B, h, w, 4) as the weighted mean of its 3x3 cells, so that a near tie between two hardly moves it."""
    weights = heat[:, None] ** 4 + 1e-12
    sums = functional.avg_pool2d(torch.cat([boxes.permute(0, 3, 1, 2) * weights, weights], dim=1), 3, 1, 1)
    return (sums[:, :4] / sums[:, 4:]).permute(0, 2, 3, 1)


class Detector(nn.Module):
    """Fully convolutional: the input may be any multiple of 32 pixels a side."""

    inputs = ("images",)
    optional_parts = ()

    def __init__(self, settings: DetectorSettings, download: bool = False) -> None:
        super().__init__()
        self._blended = settings.blended_boxes
        self.trunk = Trunk(settings.trunk, download)
        width, (_, fine, middle, coarse) = settings.width, self.trunk.widths
        # Aircraft that fill the frame need a wide view, which is cheapest at the coarsest stride.
        self.coarse = nn.Sequential(conv(coarse, 2 * width), Residual(2 * width, 7), conv(2 * width, width, relu=False))
        self.middle, self.fine = conv(middle, width, relu=False), conv(fine, width, relu=False)
        self.merge_middle = separable(width, width, 5)
        self.head = nn.Sequential(separable(width, width), separable(width, width))
        self.output = nn.Conv2d(width, 6, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([-4.0, 3.0, 0, 0, 0, 0]))

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Images (B, H, W, 3) uint8 to `logits` (B, h, w) and `boxes` (B, h, w, 4) in input pixels, at stride 8."""
        _, fine, middle, coarse = self.trunk(self.trunk.normalised(images))
        merged = self.merge_middle(self.middle(middle) + doubled(self.coarse(coarse)))
        cells = self.output(self.head(self.fine(fine) + doubled(merged))).permute(0, 2, 3, 1).float()
        # One shared log size, and each edge's departure from it.
        reach = (cells[..., 1:2] + cells[..., 2:]).clamp(max=8).exp()
        centres = cell_centres(cells, STRIDE)
        return {"logits": cells[..., 0], "boxes": torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)}

    def infer(self, images: Tensor) -> dict[str, Tensor]:
        """The best peaks: `scores` (B, 64), highest first, and `boxes` (B, 64, 4)."""
        outputs = self(images)
        heat, boxes = outputs["logits"].sigmoid(), outputs["boxes"]
        return best_peaks(heat, blended(heat, boxes) if self._blended else boxes)

    def losses(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        logits, heat, taught = outputs["logits"], batch["heat"], batch["box_weights"] > 0
        # Quality focal loss: the soft target lets a peak near 1 form anywhere about the middle of a large aircraft.
        focal = (
            functional.binary_cross_entropy_with_logits(logits, heat, reduction="none") * (logits.sigmoid() - heat) ** 2
        )
        misfit = generalized_box_iou_loss(outputs["boxes"][taught], batch["boxes"][taught])
        return {
            "centres": (focal * batch["heat_weights"]).sum() / (2 * len(logits)),
            "boxes": 2 * weighted_mean(misfit, batch["box_weights"][taught]),
        }

    def figures(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Values to average in validation: whether each image's best peak is on an aircraft, and its box there."""
        logits, cells = outputs["logits"].flatten(1).max(1)
        images = torch.arange(len(cells), device=cells.device)
        heat, found, true = (
            maps.flatten(1, 2)[images, cells] for maps in (batch["heat"], outputs["boxes"], batch["boxes"])
        )
        has_aircraft, hit = batch["heat"].flatten(1).amax(1) > 0, (heat > 0.1) & (logits > -1)
        return {
            "best_peak_hits": 100.0 * hit[has_aircraft],
            "best_peak_giou": 100 * (1 - generalized_box_iou_loss(found[hit], true[hit])),
            "false_alarms": 100.0 * (logits[~has_aircraft] > -1),
        }
