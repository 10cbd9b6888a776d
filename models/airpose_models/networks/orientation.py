"""The orientation head: logits of the 32**3 bins, and their soft targets."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from airpose import rotations
from airpose.orientation import BINS_PER_AXIS, bin_centres, bin_quaternions
from airpose_models.networks.layers import weighted_mean

HARMONICS = (6, 4, 6)  # of yaw, pitch and roll: 13 x 9 x 13 coefficients
TARGET_SIGMA = 0.06  # radians of arccos|q . q_i|, which is half the rotation angle
TARGET_BINS = 128
COARSE_RADIUS = math.radians(30)
_FISHER_GAIN = 8.0  # a peak as sharp as the target needs about 35 times the rotation matrix


def _fourier_basis(angles: np.ndarray, harmonics: int) -> np.ndarray:
    """(2 * harmonics + 1, 32)."""
    phases = np.outer(np.arange(1, harmonics + 1), angles)
    return np.vstack([np.ones_like(angles), np.cos(phases), np.sin(phases)])


class OrientationHead(nn.Module):
    """A free logit for each bin is millions of weights, so the head predicts Fourier coefficients and expands them.

    Nine more outputs weigh the entries of each bin's rotation matrix (a matrix Fisher density). The coefficients
    span those too, but a single sharp peak is learnt much sooner this way.
    """

    yaw: Tensor
    pitch: Tensor
    roll: Tensor
    coefficients_from_fisher: Tensor
    quaternions: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        bases = [_fourier_basis(angles, count) for angles, count in zip(bin_centres(), HARMONICS, strict=True)]
        self.shape = tuple(len(basis) for basis in bases)
        self.fourier = nn.Sequential(nn.Linear(width, width // 2), nn.Linear(width // 2, math.prod(self.shape)))
        self.fisher = nn.Linear(width, 9)
        for layer in (self.fourier[1], self.fisher):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)
        entries = rotations.to_matrix(bin_quaternions()).reshape(*[BINS_PER_AXIS] * 3, 9)
        fisher = np.einsum("ypre,ya,pb,rc->eabc", entries, *map(np.linalg.pinv, bases), optimize=True).reshape(9, -1)
        constants = dict(zip(("yaw", "pitch", "roll"), bases, strict=True))
        constants |= {"coefficients_from_fisher": _FISHER_GAIN * fisher, "quaternions": bin_quaternions()}
        for name, value in constants.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32), persistent=False)

    def forward(self, fused: Tensor) -> Tensor:
        """(B, width) to logits (B, 32**3), in the order of `bin_quaternions`."""
        hidden = self.hidden(fused)
        coefficients = 0.1 * self.fourier(hidden) + self.fisher(hidden) @ self.coefficients_from_fisher
        by_pitch_and_roll = self.pitch.T @ (coefficients.view(-1, *self.shape) @ self.roll)
        return (self.yaw.T @ by_pitch_and_roll.flatten(2)).flatten(1)

    def losses(self, logits: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        log_weights = logits.log_softmax(-1)
        closeness = (batch["attitude"] @ self.quaternions.T).abs()
        cosines, nearest = closeness.topk(TARGET_BINS)
        target = (-0.5 * (cosines.clamp(max=1).acos() / TARGET_SIGMA) ** 2).softmax(-1)
        exact = -(target * log_weights.gather(1, nearest)).sum(-1)
        # A coarse label only asks for weight near it. The floor stops a wrong one from pulling without limit.
        coarse = -((log_weights.exp() * (closeness > math.cos(COARSE_RADIUS / 2))).sum(-1) + 0.03).log()
        flat = -log_weights.mean(-1) - math.log(logits.shape[1])
        return {
            "attitude": 0.5 * weighted_mean(exact, batch["has_attitude"]),
            "coarse_attitude": 0.1 * weighted_mean(coarse, batch["has_coarse_attitude"]),
            "no_attitude": 0.01 * weighted_mean(flat, 1 - batch["is_aircraft"]),
        }
