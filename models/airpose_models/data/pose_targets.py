"""What a pose network is taught of a crop."""

import numpy as np
from numpy.typing import ArrayLike

from airpose.geometry import crops, rotations
from airpose.keypoints import SIZE_CLASSES
from airpose_models.data.labels import AircraftLabel, PointState
from airpose_models.data.sources import Sample

_HIDDEN_WEIGHT = 0.6


def targets(crop: np.ndarray, transform: np.ndarray, aircraft: AircraftLabel | None) -> Sample:
    """The network's inputs and targets, in crop pixels. A target of -1 is unknown."""
    label = aircraft or AircraftLabel(np.array([0.0, 0, 1, 1]), loose=True)
    states, attitude = label.states, label.any_attitude
    unknown, absent = states == PointState.UNLABELLED, states == PointState.ABSENT
    taught: dict[str, ArrayLike] = {
        "log_stretch": crops.log_stretch(transform),
        "points": crops.apply(transform, label.points),
        "point_weights": np.where(states == PointState.HIDDEN, _HIDDEN_WEIGHT, label.placed),
        "visible": np.where(unknown | absent, -1, states == PointState.VISIBLE),
        "present": np.where(unknown, -1, ~absent),
        "box": crops.apply_to_box(transform, label.box),
        "has_box": not label.loose,
        "attitude": [1, 0, 0, 0] if attitude is None else attitude,
        "has_attitude": label.attitude is not None,
        "has_coarse_attitude": label.attitude is None and attitude is not None,
        "view": label.view.facts if label.view else np.zeros(4),
        "is_aircraft": aircraft is not None,
        "rarity": 1,
        "sight_in_body": np.zeros(3) if attitude is None else rotations.to_matrix(attitude)[0],
        "has_surface": False,
        "has_coverage": False,
    }
    size = np.array(SIZE_CLASSES.index(label.size) if label.size else -1)
    return {"crops": crop, "size": size} | as_floats(taught)


def as_floats(named: dict[str, ArrayLike]) -> Sample:
    return {name: np.asarray(value, np.float32) for name, value in named.items()}
