"""The shipped pose network: both papers' ideas, on a mobile trunk."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from airpose_models.network_settings import PoseSettings
from airpose_models.networks.category import CategoryAttention
from airpose_models.networks.fusion import FUSED_WIDTH, Fusion
from airpose_models.networks.guide import Guide
from airpose_models.networks.hourglass import StackedHourglass
from airpose_models.networks.layers import SelfAttention, conv, doubled, full_precision
from airpose_models.networks.orientation import orientation_head
from airpose_models.networks.pose import POINTS, PoseNetwork
from airpose_models.networks.surface import SurfaceHead
from airpose_models.networks.trunk import Trunk


class Context(nn.Module):
    """Attention over the whole crop at stride 16, since left and right can only be told from the whole shape."""

    def __init__(self, middle_width: int, coarse_width: int, settings: PoseSettings) -> None:
        super().__init__()
        width, (columns, rows) = settings.context_width, settings.input_size
        self.middle, self.coarse = conv(middle_width, width, relu=False), conv(coarse_width, width, relu=False)
        self.places = nn.Parameter(0.5 * torch.randn(rows * columns // 16**2, width))
        self.stretch = nn.Parameter(0.5 * torch.randn(width))
        self.layers = nn.Sequential(
            *(SelfAttention(width) for _ in range(settings.context_layers)), nn.LayerNorm(width)
        )

    def merge(self, middle: Tensor, coarse: Tensor) -> Tensor:
        return self.middle(middle) + doubled(self.coarse(coarse))

    def forward(self, features: Tensor, log_stretch: Tensor) -> Tensor:
        tokens = features.flatten(2).transpose(1, 2) + self.places + log_stretch[:, None, None] * self.stretch
        return self.layers(tokens).transpose(1, 2).unflatten(2, features.shape[2:])


class CompactPose(PoseNetwork):
    optional_parts = ("surface", "pooled", "guide", "fusion.sources", "fusion.layout")
    recordable = True

    def __init__(self, settings: PoseSettings, download: bool = False) -> None:
        super().__init__(settings)
        self.trunk = Trunk(settings.trunk, download)
        width, (detail, fine, middle, coarse) = settings.width, self.trunk.widths
        self.context = Context(middle, coarse, settings)
        self.map_fine, self.map_context = conv(fine, width, relu=False), conv(settings.context_width, width, relu=False)
        self.appearance = conv(coarse, settings.context_width)
        self.category = CategoryAttention(2 * settings.context_width, width, settings)
        self.hourglass = StackedHourglass(settings, detail, maps=len(settings.keypoints) + 4)
        grid = (settings.input_size[0] // 16, settings.input_size[1] // 16)
        self.fusion = Fusion(settings, settings.context_width, grid, with_layout=True)
        self.orientation = orientation_head(FUSED_WIDTH, settings)
        self.visible = nn.Sequential(nn.LayerNorm(FUSED_WIDTH), nn.ReLU(), nn.Linear(FUSED_WIDTH, POINTS))
        self.present = nn.Linear(2 * settings.context_width, POINTS + 1)  # each part, then the aircraft itself
        self.surface = SurfaceHead(width) if settings.surface_head else None
        # The fusion is tied to places in the crop. Which side is seen is the same wherever the evidence lies.
        self.pooled = nn.Linear(2 * settings.context_width, FUSED_WIDTH) if settings.pooled_orientation else None
        if self.pooled is not None:
            nn.init.zeros_(self.pooled.weight)
        remember, widths = settings.schedule.pool is not None, (settings.context_width, width)
        self.guide = Guide(settings.guide, widths, download, remember) if settings.guide else None

    def forward(self, crops: Tensor, log_stretch: Tensor, size: Tensor | None = None) -> dict[str, Any]:
        whole = self.trunk.normalised(crops)
        normalised = whole if self.guide is None else functional.avg_pool2d(whole, 2)
        detail, fine, middle, coarse = self.trunk(normalised)
        merged, fine = self.context.merge(middle, coarse), self.map_fine(fine)
        if self.guide is not None:
            merged, fine = self.guide(whole, [merged, fine])
        context = self.context(merged, log_stretch)
        summary = torch.cat([context.mean((2, 3)), self.appearance(coarse).mean((2, 3))], dim=1)
        size_logits, mapped = self.category(summary, (fine + doubled(self.map_context(context))).relu(), size)
        stages, features = self.hourglass(mapped, detail)
        probabilities, peaks = self.read(stages[-1])
        fused = self.fusion(context, probabilities, normalised, _layout(peaks, self.crop_size, log_stretch))
        if self.pooled is not None:
            fused = fused + self.pooled(summary)
        present = self.present(summary)
        with full_precision(fused):
            orientation = self.orientation(fused.float())
        return orientation | {
            "surface": self.surface(features) if self.surface is not None and self.training else None,
            "stages": stages,
            "peaks": peaks,
            "size": size_logits,
            "visible": self.visible(fused),
            "present": present[:, :POINTS],
            "aircraft": present[:, POINTS],
        }


def _layout(peaks: Tensor, crop_size: Tensor, log_stretch: Tensor) -> Tensor:
    """(B, K, 3): the peaks in true proportions, free of the crop's place and scale, and faded where unsure."""
    scores, unstretch = (
        peaks[..., 2:],
        torch.stack([(math.log(2) * log_stretch).exp(), torch.ones_like(log_stretch)], -1),
    )
    places = peaks[..., :2] * crop_size * unstretch[:, None]
    shares = scores / scores.sum(1, keepdim=True)
    centred = places - (places * shares).sum(1, keepdim=True)
    radius = ((centred.square() * shares).sum((1, 2), keepdim=True) + 1).sqrt()
    return torch.cat([2 * centred / radius * (2 * scores).clamp(max=1), scores], dim=-1)
