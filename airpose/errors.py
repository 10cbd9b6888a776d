"""Every error that AirPose reports, each with its HTTP status and stable code."""

from collections.abc import Mapping, Sequence
from typing import Any


class AirPoseError(Exception):
    """A failure whose message is written for the user."""

    status = 500
    code = "internal_error"


class InvalidImageError(AirPoseError):
    status = 400
    code = "invalid_image"


class UnsupportedImageError(InvalidImageError):
    status = 415
    code = "unsupported_image"


class InvalidRequestError(AirPoseError):
    status = 422
    code = "invalid_request"


class TooLargeError(AirPoseError):
    status = 413
    code = "too_large"


class OverloadedError(AirPoseError):
    status = 503
    code = "overloaded"


class ModelError(AirPoseError):
    """A bundle or a backend that cannot be used."""

    code = "model_error"


class TrainingInputError(AirPoseError):
    """A preset, label file, mesh folder or run folder that cannot be used."""

    status = 422
    code = "invalid_training_input"


def describe_invalid(problems: Sequence[Mapping[str, Any]], most: int = 5) -> str:
    """One line that names each field and its fault, from the `errors()` of a pydantic validation error."""
    lines = [
        ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")]))
        for problem in problems[:most]
    ]
    return "; ".join(lines) + (f"; and {len(problems) - most} more" if len(problems) > most else "")
