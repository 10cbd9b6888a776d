"""CALDN: a category stream steers the mapped features that HRNet turns into heatmaps."""

from typing import Any

import timm
from torch import Tensor, nn

from airpose_models.network_settings import PoseSettings
from airpose_models.networks.category import CategoryAttention
from airpose_models.networks.layers import conv, map_layer
from airpose_models.networks.pose import Flags, PoseNetwork
from airpose_models.networks.trunk import Trunk


class Caldn(PoseNetwork):
    def __init__(self, settings: PoseSettings, download: bool = False) -> None:
        super().__init__(settings)
        width = settings.width
        self.trunk = Trunk(settings.trunk, download)
        self.mapping = nn.Sequential(conv(3, width, 3), conv(width, width, 3), conv(width, width, 3))
        self.category = CategoryAttention(self.trunk.widths[-1], width, settings, narrow=True)
        # It is fed features, for which ImageNet weights are not made.
        hrnet: Any = timm.create_model(
            settings.landmark_trunk, features_only=True, feature_location="", out_indices=(1,), in_chans=width
        )
        hrnet.stage4[-1].fuse_layers = hrnet.stage4[-1].fuse_layers[:1]  # only the finest branch is read
        self.landmarks = hrnet
        self.to_maps = map_layer(hrnet.feature_info.channels()[0], len(settings.keypoints), settings.heatmap_loss)
        self.flags = Flags(self.trunk.widths[-1])

    def forward(self, crops: Tensor, log_stretch: Tensor, size: Tensor | None = None) -> dict[str, Any]:
        normalised = self.trunk.normalised(crops)
        summary = self.trunk(normalised)[-1].mean((2, 3))
        size_logits, steered = self.category(summary, self.mapping(normalised), size)
        maps = self.to_maps(self.landmarks(steered)[0])
        return {"stages": [maps], "peaks": self.read(maps)[1], "size": size_logits} | self.flags(summary)
