"""AirPose's keypoint and orientation branches."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from airpose_models.network_settings import PoseSettings
from airpose_models.networks.fusion import FUSED_WIDTH, Fusion
from airpose_models.networks.hourglass import StackedHourglass
from airpose_models.networks.layers import doubled, separable
from airpose_models.networks.orientation import orientation_head
from airpose_models.networks.pose import Flags, PoseNetwork
from airpose_models.networks.region_trunk import ROI_SIDE, RegionTrunk, aligned

_MAP_SIDE = 4 * ROI_SIDE


class RegionPose(PoseNetwork):
    """The region of interest is the crop: an aircraft's box with its margin."""

    def __init__(self, settings: PoseSettings, download: bool = False) -> None:
        super().__init__(settings)
        width = settings.width
        self.trunk = RegionTrunk(settings, download)
        self.enlarge = separable(width, width)
        self.hourglass = StackedHourglass(settings, None, len(settings.keypoints))
        self.fusion = Fusion(settings, width, (ROI_SIDE, ROI_SIDE), with_layout=False)
        self.stretch = nn.Parameter(0.5 * torch.randn(FUSED_WIDTH))
        self.orientation = orientation_head(FUSED_WIDTH, settings)
        self.flags = Flags(FUSED_WIDTH)

    def forward(self, crops: Tensor, log_stretch: Tensor) -> dict[str, Any]:
        normalised = self.trunk.stages.normalised(crops)
        whole = functional.pad(self.crop_size, (2, 0)).expand(crops.shape[0], 1, 4)
        colour = aligned(self.trunk(normalised), whole)
        stages, _ = self.hourglass(doubled(self.enlarge(doubled(colour))))
        probabilities, peaks = self.read(stages[-1])
        image = functional.interpolate(normalised, (4 * _MAP_SIDE, 4 * _MAP_SIDE), mode="bilinear")
        fused = self.fusion(colour, probabilities, image) + log_stretch[:, None] * self.stretch
        return {"stages": stages, "peaks": peaks} | self.orientation(fused) | self.flags(fused)
