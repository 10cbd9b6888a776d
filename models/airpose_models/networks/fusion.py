"""AirPose's three-source fusion: colour features, heatmaps, and the crop blended with its heatmaps."""

import math
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional

from airpose.geometry.crops import Size
from airpose_models.network_settings import PoseSettings
from airpose_models.networks.layers import conv, separable

FUSED_WIDTH = 256
_PEAK_GAIN = 4.0  # lifts the peak of a sure heatmap to about 1


def channels_by_source(settings: PoseSettings) -> dict[str, slice]:
    """Where each source lies in the stack. The colour feature is twice as deep as the others."""
    width = settings.fusion_width or settings.width
    depths = {name: width if name == "colour" else width // 2 for name in settings.fusion}
    ends = accumulate(depths.values())
    return {name: slice(end - depth, end) for (name, depth), end in zip(depths.items(), ends, strict=True)}


class Fusion(nn.Module):
    def __init__(self, settings: PoseSettings, colour_width: int, grid: Size, with_layout: bool) -> None:
        """`grid` is the size of the colour features. The heatmaps have four times as many cells a side."""
        super().__init__()
        width, points = settings.fusion_width or settings.width, len(settings.keypoints)
        half = width // 2
        sources = {
            "colour": conv(colour_width, width),
            "heatmaps": nn.Sequential(nn.MaxPool2d(4), conv(points, half, 3)),
            "fused-image": nn.Sequential(conv(3, half // 2, 3, stride=2), conv(half // 2, half, 3, stride=2)),
        }
        self.sources = nn.ModuleDict({name: sources[name] for name in settings.fusion})
        stacked = max(channels.stop for channels in channels_by_source(settings).values())
        cells = math.ceil(grid[0] / 2) * math.ceil(grid[1] / 2)
        self.mix = nn.Sequential(separable(stacked, half, stride=2), nn.Flatten(), nn.Linear(half * cells, FUSED_WIDTH))
        self.layout = (
            nn.Sequential(nn.Linear(3 * points, FUSED_WIDTH), nn.ReLU(), nn.Linear(FUSED_WIDTH, FUSED_WIDTH))
            if with_layout and "heatmaps" in self.sources
            else None
        )

    def forward(self, colour: Tensor, heatmaps: Tensor, crops: Tensor, layout: Tensor | None = None) -> Tensor:
        """To (B, 256), from colour features, the heatmaps' probabilities, normalised crops and peaks (B, K, 3).

        The peaks' places belong to the heatmap source: pooling loses the few pixels that tell one angle from the next.
        """
        inputs = {"colour": colour, "heatmaps": heatmaps * _PEAK_GAIN}
        if "fused-image" in self.sources:
            pooled = functional.avg_pool2d(crops, [crops.shape[axis] // heatmaps.shape[axis] for axis in (2, 3)])
            inputs["fused-image"] = (pooled + inputs["heatmaps"].sum(1, keepdim=True)) / 2
        fused = self.mix(torch.cat([source(inputs[name]) for name, source in self.sources.items()], dim=1))
        return fused if self.layout is None or layout is None else fused + self.layout(layout.flatten(1))
