"""A pretrained image trunk from timm."""

from typing import Any, Self

import timm
import torch
from torch import Tensor, nn

from airpose_models.network_settings import TrunkSettings


class Trunk(nn.Module):
    """Normalised images to features at strides 4, 8, 16 and 32."""

    mean: Tensor
    inverse_std: Tensor

    def __init__(self, settings: TrunkSettings, download: bool) -> None:
        super().__init__()
        pretrained = download and settings.pretrained
        body: Any = timm.create_model(settings.name, pretrained, features_only=True, out_indices=(1, 2, 3, 4))
        if settings.name.startswith("mobilenet"):
            body.blocks[-1] = nn.Identity()  # only widens the features for the ImageNet classifier
        self.body = body
        statistics = body.pretrained_cfg
        self.register_buffer("mean", 255 * torch.tensor(statistics["mean"]).view(3, 1, 1), persistent=False)
        self.register_buffer("inverse_std", 1 / (255 * torch.tensor(statistics["std"]).view(3, 1, 1)), persistent=False)
        self.frozen, self.frozen_norms = settings.frozen, settings.frozen_norms
        for name in self.frozen:
            self.body.get_submodule(name).requires_grad_(False)
        with torch.no_grad():
            self.widths = [features.shape[1] for features in self.body.eval()(torch.zeros(1, 3, 64, 64))]

    def train(self, mode: bool = True) -> Self:
        super().train(mode and not self.frozen_norms)  # nothing else in a trunk depends on the mode
        for name in self.frozen:
            self.body.get_submodule(name).eval()
        return self

    def normalised(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) float, as `forward` takes it."""
        return (images.permute(0, 3, 1, 2).float() - self.mean) * self.inverse_std

    def forward(self, normalised: Tensor) -> list[Tensor]:
        return self.body(normalised)
