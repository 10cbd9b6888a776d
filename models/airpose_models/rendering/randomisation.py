"""The things that vary between renders. Each can be switched off, and then takes one plain value."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from airpose.errors import TrainingInputError


class Randomisation(StrEnum):
    FOCAL_LENGTH = "focal-length"
    APERTURE = "aperture"
    SUN = "sun"
    POINT_LIGHTS = "point-lights"
    CAMERA_PLACE = "camera-place"
    CAMERA_DISTANCE = "camera-distance"
    CAMERA_ANGLE = "camera-angle"
    PHOTO_BACKGROUNDS = "photo-backgrounds"
    RENDERED_BACKGROUNDS = "rendered-backgrounds"
    NOISE = "noise"
    EDGE_BLUR = "edge-blur"
    TEXTURE = "texture"
    PAINT = "paint"
    STRETCH = "stretch"


Switches = frozenset[Randomisation]
ALL_ON: Switches = frozenset(Randomisation)


def all_but(names: Sequence[str]) -> Switches:
    if unknown := sorted(set(names) - ALL_ON):
        raise TrainingInputError(f"there is no randomisation {unknown[0]!r}; choose from {', '.join(Randomisation)}")
    return ALL_ON - set(map(Randomisation, names))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def one_of[Choice](shares: dict[Choice, float], rng: np.random.Generator) -> Choice:
    return list(shares)[rng.choice(len(shares), p=list(shares.values()))]


def stream(seed: int, randomisation: Randomisation) -> np.random.Generator:
    """The random numbers of one randomisation, so that switching it off leaves the others' draws as they were."""
    return np.random.default_rng([seed, list(Randomisation).index(randomisation)])
