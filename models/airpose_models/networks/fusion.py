"""AirPose's three-source fusion: colour features, heatmaps, and the crop blended with its heatmaps."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from airpose.keypoints import KEYPOINTS
from airpose_models.networks.layers import conv, separable
from airpose_models.preset import PoseSettings

FUSED_WIDTH = 256
_PEAK_GAIN = 4.0  # lifts the peak of a sure heatmap to about 1


class Fusion(nn.Module):
    def __init__(self, settings: PoseSettings) -> None:
        super().__init__()
        width, half = settings.width, settings.width // 2
        sources = {
            "colour": (conv(settings.context_width, width), width),
            "heatmaps": (nn.Sequential(nn.MaxPool2d(4), conv(len(KEYPOINTS), half, 3)), half),
            "fused-image": (nn.Sequential(conv(3, half // 2, 3, stride=2), conv(half // 2, half, 3, stride=2)), half),
        }
        self.sources = nn.ModuleDict({name: sources[name][0] for name in settings.fusion})
        stacked = sum(sources[name][1] for name in self.sources)
        cells = settings.input_size[0] * settings.input_size[1] // 32**2
        self.mix = nn.Sequential(separable(stacked, half, stride=2), nn.Flatten(), nn.Linear(half * cells, FUSED_WIDTH))
        self.layout = (
            nn.Sequential(nn.Linear(3 * len(KEYPOINTS), FUSED_WIDTH), nn.ReLU(), nn.Linear(FUSED_WIDTH, FUSED_WIDTH))
            if "heatmaps" in self.sources
            else None
        )

    def forward(self, colour: Tensor, heatmaps: Tensor, crops: Tensor, layout: Tensor) -> Tensor:
        """To (B, 256), from features at stride 16, probabilities at stride 4, normalised crops and peaks (B, 14, 3).

        The peaks' places belong to the heatmap source: pooling loses the few pixels that tell one angle from the next.
        """
        heat = heatmaps * _PEAK_GAIN
        blended = (functional.avg_pool2d(crops, 4) + heat.sum(1, keepdim=True)) / 2
        inputs = {"colour": colour, "heatmaps": heat, "fused-image": blended}
        fused = self.mix(torch.cat([source(inputs[name]) for name, source in self.sources.items()], dim=1))
        return fused if self.layout is None else fused + self.layout(layout.flatten(1))
