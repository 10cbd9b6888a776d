"""The trunk that AirPose's three branches share, and the RoIAlign through which they read it."""

import torch
from torch import Tensor, nn
from torchvision.ops import roi_align

from airpose_models.network_settings import NetworkSettings
from airpose_models.networks.layers import doubled
from airpose_models.networks.trunk import Trunk

STRIDE = 16
ROI_SIDE = 7


class RegionTrunk(nn.Module):
    """Normalised images to one map of `width` channels at stride 16, from the trunk's last two stages."""

    def __init__(self, settings: NetworkSettings, download: bool) -> None:
        super().__init__()
        self.stages = Trunk(settings.trunk, download)
        self.middle, self.coarse = (nn.Conv2d(width, settings.width, 1) for width in self.stages.widths[2:])
        # Batch statistics would differ between frames and crops, which both pass through here.
        self.norm = nn.GroupNorm(8, settings.width)

    def forward(self, normalised: Tensor) -> Tensor:
        *_, middle, coarse = self.stages(normalised)
        return self.norm(self.middle(middle).float() + doubled(self.coarse(coarse)))


def aligned(features: Tensor, boxes: Tensor) -> Tensor:
    """Features (B, C, h, w) and boxes (B, N, 4) in input pixels to (B * N, C, 7, 7)."""
    owners = torch.arange(boxes.shape[0], device=boxes.device, dtype=boxes.dtype)[:, None, None]
    regions = torch.cat([owners.expand(-1, boxes.shape[1], 1), boxes], dim=-1).flatten(0, 1)
    return roi_align(features, regions, ROI_SIDE, 1 / STRIDE, sampling_ratio=2, aligned=True)
