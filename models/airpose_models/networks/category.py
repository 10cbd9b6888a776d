"""CALDN's category attention: the size class decides which channels the landmark head listens to."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from airpose.keypoints import SIZE_CLASSES
from airpose_models.network_settings import PoseSettings

_CLASSES = len(SIZE_CLASSES)


class CategoryAttention(nn.Module):
    def __init__(self, summary_width: int, width: int, settings: PoseSettings, narrow: bool = False) -> None:
        """With `narrow`, the category feature is the three logits themselves, as in the paper."""
        super().__init__()
        self._settings, self._narrow = settings, narrow
        steers = settings.category_attention or settings.category_concatenation
        self.category = nn.Identity() if narrow else nn.Sequential(nn.Linear(summary_width, width), nn.ReLU())
        self.category.requires_grad_(settings.category_supervision or (steers and not settings.true_category))
        self.classifier = nn.Linear(summary_width if narrow else width, _CLASSES)
        told = _CLASSES if narrow or settings.true_category else width
        self.gate = nn.Sequential(nn.Linear(told, width), nn.Sigmoid()) if settings.category_attention else None
        if self.gate is not None and settings.schedule.attention_from:
            for parameter in self.gate.parameters():
                nn.init.zeros_(parameter)  # until it is trained, nothing passes between the two streams
        self.concatenation = nn.Conv2d(width + told, width, 1) if settings.category_concatenation else None

    def forward(self, summary: Tensor, features: Tensor, true_size: Tensor | None) -> tuple[Tensor, Tensor]:
        """A pooled feature (B, S) and mapped features (B, C, H, W) to size logits (B, 3) and the steered features.

        `true_size` (B,) stands in for the category feature, where it is not negative.
        """
        category = self.category(summary)
        # Unsupervised, the classifier still learns to report a size, but shapes no feature.
        logits = self.classifier(category if self._settings.category_supervision else category.detach())
        if true_size is not None:
            known = functional.one_hot(true_size.clamp(min=0), _CLASSES)
            category = torch.where(true_size[:, None] >= 0, known, logits.softmax(-1).detach())
        elif self._narrow:
            category = logits
        if self.gate is not None:
            features = features * (2 * self.gate(category))[..., None, None]
        if self.concatenation is not None:
            spread = category[..., None, None].expand(-1, -1, *features.shape[2:])
            features = self.concatenation(torch.cat([features, spread], dim=1))
        return logits, features
