"""The orientation heads: logits of the 32**3 bins, and their targets."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from airpose.attitude.bins import BINS_PER_AXIS, REPORTED_BINS, bin_centres, bin_quaternions
from airpose.geometry import rotations
from airpose_models.data.coarse_views import agreeing, view_axes
from airpose_models.network_settings import PoseSettings
from airpose_models.networks.layers import weighted_mean

HARMONICS = (6, 4, 6)  # of yaw, pitch and roll: 13 x 9 x 13 coefficients
TARGET_SIGMA = 0.06  # radians of arccos|q . q_i|, which is half the rotation angle
TARGET_BINS = 128
COARSE_RADIUS = math.radians(30)
_RUN = 4  # bins that differ only in their roll
_FREE_GAIN = 12.0  # each bin is seldom near the truth, so under SGD its weights would hardly move
_FISHER_GAIN = 8.0  # a peak as sharp as the target needs about 35 times the rotation matrix


def _fourier_basis(angles: np.ndarray, harmonics: int) -> np.ndarray:
    """(2 * harmonics + 1, 32)."""
    phases = np.outer(np.arange(1, harmonics + 1), angles)
    return np.vstack([np.ones_like(angles), np.cos(phases), np.sin(phases)])


def heaviest_bins(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The weights (B, K) of the heaviest bins, highest first, and their indices.

    It only ranks the bins of the heaviest runs of four, which hold nearly all of them and take a fraction of the time.
    """
    weights = logits.softmax(-1).unflatten(1, (-1, _RUN))
    runs = (weights @ weights.new_ones(_RUN, 1))[..., 0].topk(REPORTED_BINS // 3).indices[..., None]
    chosen, order = weights.gather(1, runs.expand(-1, -1, _RUN)).flatten(1).topk(REPORTED_BINS)
    return chosen, (_RUN * runs + torch.arange(_RUN, device=logits.device)).flatten(1).gather(1, order)


class OrientationHead(nn.Module):
    """Fused features (B, width) to `bins`: logits (B, 32**3), in the order of `bin_quaternions`."""

    quaternions: Tensor
    view_axes: Tensor

    def __init__(self, width: int, settings: PoseSettings) -> None:
        super().__init__()
        self._settings = settings
        self.hidden = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self._keep("quaternions", bin_quaternions())
        self._keep("view_axes", view_axes(bin_quaternions()))

    def _keep(self, name: str, constant: np.ndarray) -> None:
        self.register_buffer(name, torch.tensor(constant, dtype=torch.float32), persistent=False)

    def losses(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        log_weights = outputs["bins"].log_softmax(-1)
        closeness = (batch["attitude"] @ self.quaternions.T).abs()
        cosines, nearest = closeness.topk(TARGET_BINS if self._settings.soft_bins else 1)
        target = (-0.5 * (cosines.clamp(max=1).acos() / TARGET_SIGMA) ** 2).softmax(-1)
        exact = -(target * log_weights.gather(1, nearest)).sum(-1)
        # A coarse label only asks for weight near it. The floor stops a wrong one from pulling without limit.
        near = closeness > math.cos(COARSE_RADIUS / 2)
        has_view = batch["view"].any(-1) & (batch["has_attitude"] + batch["has_coarse_attitude"] == 0)
        allowed = torch.where(has_view[:, None], agreeing(batch["view"][:, None], self.view_axes), near)
        coarse = -((log_weights.exp() * allowed).sum(-1) + 0.03).log()
        flat = -log_weights.mean(-1) - math.log(log_weights.shape[1])
        return {
            "attitude": self._settings.loss_weights.attitude * weighted_mean(exact, batch["has_attitude"]),
            "coarse_attitude": 0.1 * weighted_mean(coarse, batch["has_coarse_attitude"] + has_view),
            "no_attitude": 0.01 * weighted_mean(flat, 1 - batch["is_aircraft"]),
        }


class FreeHead(OrientationHead):
    """AirPose's: a logit of its own for each bin."""

    def __init__(self, width: int, settings: PoseSettings) -> None:
        super().__init__(width, settings)
        self.logits = nn.Linear(width, BINS_PER_AXIS**3, bias=False)
        nn.init.normal_(self.logits.weight, std=1e-3)

    def forward(self, fused: Tensor) -> dict[str, Tensor]:
        return {"bins": self.logits(_FREE_GAIN * self.hidden(fused))}


class RegressionHead(OrientationHead):
    """Learns one quaternion. It is reported as a bump of bins, so that the same decoder reads it."""

    def __init__(self, width: int, settings: PoseSettings) -> None:
        super().__init__(width, settings)
        self.quaternion = nn.Linear(width, 4)

    def forward(self, fused: Tensor) -> dict[str, Tensor]:
        quaternion = nn.functional.normalize(self.quaternion(self.hidden(fused)), dim=-1)
        return {"bins": ((quaternion @ self.quaternions.T).abs() - 1) / TARGET_SIGMA**2, "quaternion": quaternion}

    def losses(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
        angles = 2 * (outputs["quaternion"] * batch["attitude"]).sum(-1).abs().clamp(max=1 - 1e-6).acos()
        beyond_coarse = (angles - COARSE_RADIUS).relu()
        return {
            "attitude": 4 * self._settings.loss_weights.attitude * weighted_mean(angles, batch["has_attitude"]),
            "coarse_attitude": 0.4 * weighted_mean(beyond_coarse, batch["has_coarse_attitude"]),
        }


class FourierHead(OrientationHead):
    """A free logit for each bin is millions of weights, so the head predicts Fourier coefficients and expands them.

    Nine more outputs weigh the entries of each bin's rotation matrix (a matrix Fisher density). The coefficients
    span those too, but a single sharp peak is learnt much sooner this way.
    """

    yaw: Tensor
    pitch: Tensor
    roll: Tensor
    coefficients_from_fisher: Tensor

    def __init__(self, width: int, settings: PoseSettings) -> None:
        super().__init__(width, settings)
        bases = [_fourier_basis(angles, count) for angles, count in zip(bin_centres(), HARMONICS, strict=True)]
        self.shape = tuple(len(basis) for basis in bases)
        self.fourier = nn.Sequential(nn.Linear(width, width // 2), nn.Linear(width // 2, math.prod(self.shape)))
        self.fisher = nn.Linear(width, 9)
        for layer in (self.fourier[1], self.fisher):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)
        entries = rotations.to_matrix(bin_quaternions()).reshape(*[BINS_PER_AXIS] * 3, 9)
        fisher = np.einsum("ypre,ya,pb,rc->eabc", entries, *map(np.linalg.pinv, bases), optimize=True).reshape(9, -1)
        for name, basis in zip(("yaw", "pitch", "roll"), bases, strict=True):
            self._keep(name, basis)
        self._keep("coefficients_from_fisher", _FISHER_GAIN * fisher)

    def forward(self, fused: Tensor) -> dict[str, Tensor]:
        hidden = self.hidden(fused)
        coefficients = 0.1 * self.fourier(hidden) + self.fisher(hidden) @ self.coefficients_from_fisher
        by_pitch_and_roll = self.pitch.T @ (coefficients.view(-1, *self.shape) @ self.roll)
        return {"bins": (self.yaw.T @ by_pitch_and_roll.flatten(2)).flatten(1)}


def orientation_head(width: int, settings: PoseSettings) -> OrientationHead:
    heads = {"fourier": FourierHead, "free": FreeHead, "regression": RegressionHead}
    return heads[settings.orientation](width, settings)
