"""A teacher's second pair of eyes: a large self-supervised transformer, which hardly tells a render from a photo."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from airpose_models.network_settings import GuideSettings
from airpose_models.networks.layers import Residual, conv

_WIDTH = 160
_INITIAL_GAIN = 0.3  # so that a trained network is not upset when the guide is added to it


class Guide(nn.Module):
    """Adds the transformer's view of a crop to the trunk's features."""

    def __init__(self, settings: GuideSettings, widths: tuple[int, ...], download: bool, remember: bool) -> None:
        """With `remember`, the frozen blocks run once for each distinct training crop."""
        super().__init__()
        self._settings = settings
        self._remembered: dict[int, Tensor] | None = {} if remember else None
        body: Any = timm.create_model(settings.name, download, img_size=settings.input_size[::-1])
        body.blocks = body.blocks[: settings.blocks]
        self._first_tuned = settings.blocks - settings.tuned_blocks
        body.requires_grad_(False).blocks[self._first_tuned :].requires_grad_(True)
        self.body = body
        self.mix = nn.Sequential(conv(body.embed_dim, _WIDTH), Residual(_WIDTH))
        self.to_features = nn.ModuleList(conv(_WIDTH, width, relu=False) for width in widths)
        for layer in self.to_features:
            nn.init.constant_(layer.get_parameter("1.weight"), _INITIAL_GAIN)

    def forward(self, normalised: Tensor, features: list[Tensor]) -> list[Tensor]:
        """Normalised crops (B, 3, H, W), and the trunk's features, each (B, C, h, w), to new ones of those shapes."""
        tokens = self.body.norm(self.body.blocks[self._first_tuned :](self._frozen_tokens(normalised)))
        grid = tokens[:, self.body.num_prefix_tokens :].transpose(1, 2).unflatten(2, self.body.patch_embed.grid_size)
        mixed = self.mix(functional.dropout(grid, 0.1, self.training))
        if self.training:  # on renders the trunk is good enough alone, and the guide would never be listened to
            kept = torch.rand(len(mixed), 1, 1, 1, device=mixed.device) >= self._settings.trunk_dropout
            features = [maps * kept for maps in features]
        return [
            maps + functional.interpolate(layer(mixed), maps.shape[2:], mode="bilinear")
            for maps, layer in zip(features, self.to_features, strict=True)
        ]

    def _frozen_tokens(self, normalised: Tensor) -> Tensor:
        if self._remembered is None or torch.compiler.is_exporting():
            return self._embed(normalised)
        keys = [hash(crop.cpu().numpy().tobytes()) for crop in normalised[..., ::2, ::2]]
        if new := [index for index, key in enumerate(keys) if key not in self._remembered]:
            self._remembered.update(zip((keys[i] for i in new), self._embed(normalised[new]).half(), strict=True))
        return torch.stack([self._remembered[key] for key in keys]).float()

    def _embed(self, normalised: Tensor) -> Tensor:
        resized = functional.interpolate(normalised, self._settings.input_size[::-1], mode="bilinear")
        return self.body.blocks[: self._first_tuned](self.body._pos_embed(self.body.patch_embed(resized)))
