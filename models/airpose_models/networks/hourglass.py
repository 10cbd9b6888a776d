"""Stacked hourglasses, with a heatmap after every stage."""

from torch import Tensor, nn
from torch.nn import functional

from airpose_models.network_settings import PoseSettings
from airpose_models.networks.layers import Residual, conv, doubled, map_layer, separable


class Hourglass(nn.Module):
    """Max pooling down, bilinear up, and a skip link at each scale."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.inner = nn.Sequential(Residual(width), *([Hourglass(width, depth - 1)] if depth > 1 else []))
        self.merge = separable(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.merge(features + doubled(self.inner(functional.max_pool2d(features, 2))))


class StackedHourglass(nn.Module):
    def __init__(self, settings: PoseSettings, detail_width: int | None, maps: int) -> None:
        super().__init__()
        width, stages, loss = settings.width, settings.hourglass_stages, settings.heatmap_loss
        self.stages = nn.ModuleList(Hourglass(width, depth=2) for _ in range(stages))
        self.to_maps = nn.ModuleList(map_layer(width, maps, loss) for _ in range(stages - 1))
        self.from_maps = nn.ModuleList(conv(maps, width, relu=False) for _ in range(stages - 1))
        self.narrow = conv(width, width // 2, relu=False)
        self.detail = nn.Conv2d(detail_width, width // 2, 1) if detail_width else None
        self.final = nn.Sequential(nn.ReLU(), separable(width // 2, width // 2), map_layer(width // 2, maps, loss))

    def forward(self, features: Tensor, detail: Tensor | None = None) -> tuple[list[Tensor], Tensor]:
        """Each stage's maps, and the last stage's features. The last maps have the size of `detail`, which is twice
        that of `features`."""
        heatmaps = []
        for stage, to_maps, from_maps in zip(self.stages, self.to_maps, self.from_maps, strict=False):
            features = stage(features)
            heatmaps.append(to_maps(features))
            features = features + from_maps(heatmaps[-1])
        features = self.stages[-1](features)
        narrowed = self.narrow(features)
        last = self.final(narrowed if self.detail is None else doubled(narrowed) + self.detail(detail))
        return [*heatmaps, last], features
