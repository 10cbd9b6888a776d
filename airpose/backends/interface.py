"""What the estimator asks of whatever runs the networks."""

from typing import Protocol

import numpy as np

from airpose.keypoints import KEYPOINTS

Outputs = dict[str, np.ndarray]


class Backend(Protocol):
    name: str
    precision: str
    max_batch: int  # the most images or crops worth running at once
    lanes: int  # the most batches worth running at once, each from a thread of its own

    @property
    def shared(self) -> "Backend":
        """The same networks, for a caller that is one of several."""

    def detect(self, images: np.ndarray) -> Outputs:
        """Images (B, H, W, 3) uint8 RGB to `scores` (B, K), highest first, and `boxes` (B, K, 4) in their pixels."""

    def estimate(self, crops: np.ndarray, log_stretch: np.ndarray) -> Outputs:
        """Crops (B, H, W, 3) uint8 RGB, and the stretch (B,) float32 of each, to these, in crop pixels:

        - `keypoints` (B, 14, 5): x, y, score, and the probabilities of being visible and of existing
        - `box` (B, 4); `score` (B,), the probability of an aircraft; `size` (B, 3), that of each class
        - `bin_weights` and `bin_indices` (B, K): the heaviest orientation bins

        A model gives only `keypoints` and the outputs of the heads that it has.
        """


EMPTY_ESTIMATE: Outputs = {"keypoints": np.zeros((0, len(KEYPOINTS), 5))}
