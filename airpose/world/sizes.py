"""How large an aircraft probably is: the greater of its length and its span, as the mean and deviation of its log."""

import math
from statistics import fmean

from airpose.results import Aircraft

EXTENT_M = {"small": 12.0, "medium": 20.0, "large": 39.0}
_CLASS_SIGMA = 0.27
_BY_CATEGORY = {
    "A1": (12, 0.3),
    "A2": (24, 0.25),
    "A3": (37, 0.17),
    "A4": (48, 0.12),
    "A5": (63, 0.14),
    "A6": (15, 0.25),
    "B1": (17, 0.2),
    "B4": (10, 0.2),
}
_USUAL = {"small": 0.2, "medium": 0.2, "large": 0.6}  # at an airport
_CLEAR_DEG, _DOUBT = 25.0, 0.08


class SizeVotes:
    """The size classes that a track's frames showed. A frame whose attitude is in doubt says little."""

    def __init__(self) -> None:
        self._votes, self._frames = dict.fromkeys(EXTENT_M, 0.0), 0

    def add(self, aircraft: Aircraft) -> None:
        self._frames += 1
        if aircraft.size:
            clarity = min(_CLEAR_DEG / max(aircraft.attitude.uncertainty_deg, 1), 1)
            self._votes[aircraft.size.label] += aircraft.size.score * clarity

    def log_extent(self, category: str | None = None) -> tuple[float, float]:
        """The class that an aircraft itself sends is better than any that is seen."""
        if category in _BY_CATEGORY:
            metres, sigma = _BY_CATEGORY[category]
            return math.log(metres), sigma
        doubt = _DOUBT * max(self._frames, 1)
        votes = {math.log(EXTENT_M[name]): own + doubt * _USUAL[name] for name, own in self._votes.items()}
        mean = fmean(votes, list(votes.values()))
        variance = fmean([(own - mean) ** 2 for own in votes], list(votes.values()))
        return mean, math.sqrt(variance + _CLASS_SIGMA**2)
