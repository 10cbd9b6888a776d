"""Fits the uncertainty model to the errors that a bundle makes on labelled images."""

import math
from collections.abc import Iterable

import numpy as np

from airpose import Estimator, Options
from airpose.attitude.uncertainty import Calibration
from airpose.errors import TrainingInputError
from airpose.geometry import rotations
from airpose_models.data.labels import LabelledImage

QUANTILE = 0.9
_MIN_AIRCRAFT = 100
_REWEIGHTINGS = 200


def calibrate(estimator: Estimator, images: Iterable[LabelledImage], floor_deg: float) -> Calibration:
    signs, errors = [], []
    for image in images:
        for label in image.aircraft:
            if label.attitude is not None:
                _, poses = estimator.run_steps([estimator.prepare(image.path, Options(boxes=[label.box]))])
                pose = poses[0]
                signs.append(pose.doubts)
                errors.append(math.degrees(rotations.angle_between(pose.attitude, label.attitude)))
    if len(errors) < _MIN_AIRCRAFT:
        raise TrainingInputError(f"calibration needs {_MIN_AIRCRAFT} aircraft with an attitude, and got {len(errors)}")
    coefficients = quantile_regression(np.array(signs), np.log(np.maximum(errors, 0.1)))
    return Calibration.model_validate({"coefficients": coefficients.round(4).tolist(), "floor_deg": floor_deg})


def quantile_regression(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Coefficients (F,) whose product with features (N, F) lies above 9 in 10 targets. Reweighted least squares."""
    roots = np.ones(len(targets))
    for _ in range(_REWEIGHTINGS):
        coefficients = np.linalg.lstsq(features * roots[:, None], targets * roots)[0]
        residuals = targets - features @ coefficients
        roots = np.sqrt(np.where(residuals > 0, QUANTILE, 1 - QUANTILE) / np.maximum(np.abs(residuals), 1e-3))
    return coefficients
