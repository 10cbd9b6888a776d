"""Kalman filters on the rotation group, one for each reading of an ambiguous silhouette. The tracker weighs them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from airpose.geometry import rotations

_MAX_HYPOTHESES = 4
_GATE = np.radians(40)  # a reading further than this from a hypothesis is of another one
_RATE_SIGMA = np.radians(25)  # a second, before anything is known
_MANOEUVRE = np.radians(28) ** 2  # the growth of the rate's variance in a second
_RATE_FADE_S = 1.0  # without readings, a turn is not assumed to go on for ever
_MEMORY_S = 2.0  # over which the support for each hypothesis is averaged
# How much more weight it takes to replace the reported hypothesis: at first, and once it has been replaced before.
_SWITCH_RATIOS = (2.0, 10.0)
_SETTLING_S = 0.9  # until then, any more is enough
_MIN_ALTERNATIVE = 0.1


class Filtered(NamedTuple):
    attitude: np.ndarray  # (4,) camera from body
    rates: np.ndarray  # (3,) radians a second, about the body's x, y and z
    probability: float  # this hypothesis's share of the support
    alternative: tuple[np.ndarray, float] | None


class AttitudeFilter:
    """Each array has a row for each hypothesis. The first is the reported one."""

    def __init__(self) -> None:
        self._attitudes, self._rates, self._support = np.zeros((0, 4)), np.zeros((0, 3)), np.zeros(0)
        self._age_s, self._has_switched = 0.0, False
        self._covariances = np.zeros((0, 2, 2))  # of angle and rate, the same about every axis

    def angle_to_nearest(self, readings: np.ndarray) -> float:
        """In radians, between any of the readings (R, 4) and any hypothesis."""
        return 2 * float(np.arccos(min(np.abs(self._attitudes @ readings.T).max(), 1.0)))

    def turn_camera(self, new_from_old: np.ndarray) -> None:
        self._attitudes = rotations.compose(new_from_old, self._attitudes)

    def update(
        self,
        elapsed_s: float,
        readings: np.ndarray,
        weights: np.ndarray,
        sigma: float,
        plausibility: Callable[[np.ndarray], np.ndarray],
    ) -> Filtered:
        """One frame's readings (R, 4), likeliest first, with their probabilities (R,) and their noise in radians.

        The pictures' support is a mean and no product, since each frame repeats the last one's mistake.
        """
        self._age_s += elapsed_s
        self._predict(elapsed_s)
        taken = self._correct(elapsed_s, readings, weights, sigma**2)
        if new := [index for index in range(len(readings)) if index not in taken]:
            self._attitudes = np.vstack([self._attitudes, readings[new]])
            self._rates = np.vstack([self._rates, np.zeros((len(new), 3))])
            self._support = np.concatenate([self._support, weights[new]])
            self._covariances = np.concatenate([self._covariances, [np.diag([sigma**2, _RATE_SIGMA**2])] * len(new)])
        beliefs = self._rank(self._support * (plausibility(self._attitudes) if len(self._support) > 1 else 1))
        shares = beliefs / beliefs.sum()
        rivalled = len(shares) > 1 and shares[1] >= _MIN_ALTERNATIVE
        return Filtered(
            self._attitudes[0], self._rates[0], shares[0], (self._attitudes[1], shares[1]) if rivalled else None
        )

    def _predict(self, seconds: float) -> None:
        moving = min(seconds, _RATE_FADE_S)
        self._attitudes = rotations.compose(self._attitudes, rotations.from_vector(self._rates * moving))
        step = np.array([[1, seconds], [0, 1]])
        noise = _MANOEUVRE * np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
        self._covariances = step @ self._covariances @ step.T + noise
        self._support = self._support * np.exp(-seconds / _MEMORY_S)

    def _correct(self, seconds: float, readings: np.ndarray, weights: np.ndarray, variance: float) -> list[int]:
        """Each hypothesis takes its nearest reading, if that is near enough. Returns the taken ones."""
        nearest = np.abs(self._attitudes @ readings.T).argmax(1)
        errors = rotations.to_vector(rotations.compose(rotations.inverse(self._attitudes), readings[nearest]))
        spread = self._covariances[:, 0, 0]
        matched = np.linalg.norm(errors, axis=1) < _GATE + 2 * np.sqrt(spread) * np.minimum(seconds, 1)
        gains = np.where(matched[:, None], self._covariances[:, 0] / (spread + variance)[:, None], 0)
        corrections = rotations.from_vector(gains[:, :1] * errors)
        self._attitudes = rotations.canonical(rotations.compose(self._attitudes, corrections))
        fading = np.where(matched, 1, np.exp(-seconds / _RATE_FADE_S))
        self._rates = self._rates * fading[:, None] + gains[:, 1:] * errors
        self._covariances = self._covariances - gains[:, :, None] * self._covariances[:, None, 0]
        self._support = self._support + np.where(matched, weights[nearest], 0)
        return nearest[matched].tolist()

    def _rank(self, beliefs: np.ndarray) -> np.ndarray:
        """Best first, and without those that have run into a better one. Gives their beliefs in the new order."""
        favoured = beliefs.copy()
        favoured[0] *= _SWITCH_RATIOS[self._has_switched] if self._age_s > _SETTLING_S else 1
        alike = np.abs(self._attitudes @ self._attitudes.T) > np.cos(_GATE / 4)
        kept: list[int] = []
        for index in np.argsort(-favoured, kind="stable").tolist():
            if len(kept) < _MAX_HYPOTHESES and not alike[index, kept].any():
                kept.append(index)
        self._has_switched |= self._age_s > _SETTLING_S and kept[0] > 0
        self._attitudes, self._rates = self._attitudes[kept], self._rates[kept]
        self._covariances, self._support = self._covariances[kept], self._support[kept]
        return beliefs[kept]
