"""Stacked hourglasses, with a heatmap after every stage."""

from torch import Tensor, nn
from torch.nn import functional

from airpose_models.networks.layers import Residual, conv, doubled, separable


class Hourglass(nn.Module):
    """Max pooling down, bilinear up, and a skip link at each scale."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.inner = nn.Sequential(Residual(width), *([Hourglass(width, depth - 1)] if depth > 1 else []))
        self.merge = separable(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.merge(features + doubled(self.inner(functional.max_pool2d(features, 2))))


class StackedHourglass(nn.Module):
    def __init__(self, width: int, detail_width: int, stages: int, maps: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(Hourglass(width, depth=2) for _ in range(stages))
        self.to_maps = nn.ModuleList(nn.Conv2d(width, maps, 1) for _ in range(stages - 1))
        self.from_maps = nn.ModuleList(conv(maps, width, relu=False) for _ in range(stages - 1))
        self.narrow, self.detail = conv(width, width // 2, relu=False), nn.Conv2d(detail_width, width // 2, 1)
        self.final = nn.Sequential(nn.ReLU(), separable(width // 2, width // 2), nn.Conv2d(width // 2, maps, 1))

    def forward(self, features: Tensor, detail: Tensor) -> tuple[list[Tensor], Tensor]:
        """Features at stride 8 and detail at stride 4 to each stage's logits, and the last stage's features.

        Only the last logits are at stride 4.
        """
        heatmaps = []
        for stage, to_maps, from_maps in zip(self.stages, self.to_maps, self.from_maps, strict=False):
            features = stage(features)
            heatmaps.append(to_maps(features))
            features = features + from_maps(heatmaps[-1])
        features = self.stages[-1](features)
        return [*heatmaps, self.final(doubled(self.narrow(features)) + self.detail(detail))], features
