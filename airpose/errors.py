"""Every error that AirPose reports, each with its HTTP status and stable code."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

_CLASS_BY_CODE: dict[str, type["AirPoseError"]] = {}


class AirPoseError(Exception):
    """A failure whose message is written for the user."""

    status = 500
    code = "internal_error"

    @staticmethod
    def of(detail: str, status: int, code: str) -> "AirPoseError":
        """An error of the class that has this code, if there is one."""
        error = _CLASS_BY_CODE.get(code, AirPoseError)(detail)
        error.status, error.code = status, code
        return error

    def detached(self) -> "AirPoseError":
        """A copy to keep or raise again. The traceback would tie an image into a reference cycle."""
        return AirPoseError.of(str(self), self.status, self.code)

    def __init_subclass__(cls) -> None:
        _CLASS_BY_CODE[cls.code] = cls

    def problem(self) -> dict[str, Any]:
        """As RFC 9457 problem details."""
        return {"title": HTTPStatus(self.status).phrase, "status": self.status, "code": self.code, "detail": str(self)}


class InvalidImageError(AirPoseError):
    status = 400
    code = "invalid_image"


class UnsupportedImageError(InvalidImageError):
    status = 415
    code = "unsupported_image"


class InvalidRequestError(AirPoseError):
    status = 422
    code = "invalid_request"


class UnauthorizedError(AirPoseError):
    status = 401
    code = "unauthorized"


class ForbiddenOriginError(AirPoseError):
    status = 403
    code = "forbidden_origin"


class StreamInUseError(AirPoseError):
    status = 409
    code = "stream_in_use"


class InvalidVideoError(AirPoseError):
    status = 400
    code = "invalid_video"


class SlowUploadError(AirPoseError):
    status = 408
    code = "slow_upload"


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
