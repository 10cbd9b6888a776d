"""CALDN's category attention: the size class decides which channels the landmark head listens to."""

from torch import Tensor, nn

from airpose.keypoints import SIZE_CLASSES


class CategoryAttention(nn.Module):
    def __init__(self, summary_width: int, width: int, attend: bool) -> None:
        super().__init__()
        self.category = nn.Sequential(nn.Linear(summary_width, width), nn.ReLU())
        self.classifier = nn.Linear(width, len(SIZE_CLASSES))
        self.gate = nn.Sequential(nn.Linear(width, width), nn.Sigmoid()) if attend else None

    def forward(self, summary: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """A pooled feature (B, S) and mapped features (B, C, H, W) to size logits (B, 3) and the gated features."""
        category = self.category(summary)
        if self.gate is not None:
            features = features * (2 * self.gate(category))[..., None, None]
        return self.classifier(category), features
