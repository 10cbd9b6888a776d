"""The TOML file of cameras to pull."""

import tomllib
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from airpose.errors import InvalidRequestError, describe_invalid
from airpose.options import Options, VideoOptions
from airpose.world.rules import Rule

StreamName = Annotated[str, Field(pattern=r"^[\w.:@ -]{1,100}$")]


class Camera(VideoOptions):
    url: SecretStr
    certificate: Path | None = None  # a PEM file to trust, named from the cameras file's folder
    alerts: tuple[Rule, ...] = ()

    @property
    def options(self) -> Options:
        return Options(**self.model_dump(include=set(VideoOptions.model_fields)))

    @field_validator("url")
    @classmethod
    def _is_url_or_file(cls, url: SecretStr, info: ValidationInfo) -> SecretStr:
        if "://" in url.get_secret_value():
            return url
        if not (path := Path(info.context or "", url.get_secret_value())).is_file():
            raise ValueError("a camera's url is a stream's, such as rtsp://camera/live, or the name of a video file")
        return SecretStr(str(path))

    @model_validator(mode="after")
    def _can_fire_its_alerts(self) -> Self:
        for rule in self.alerts:
            rule.check_camera(self)
        return self

    @field_validator("certificate")
    @classmethod
    def _exists(cls, certificate: Path, info: ValidationInfo) -> Path:
        if not (path := Path(info.context or "", certificate)).is_file():
            raise ValueError(f"there is no file {path}")
        return path


class _CameraFile(BaseModel):
    model_config = ConfigDict(extra="forbid")
    cameras: dict[StreamName, Camera]


def read_cameras(path: Path) -> dict[str, Camera]:
    try:
        return _CameraFile.model_validate(tomllib.loads(path.read_text("utf-8-sig")), context=path.parent).cameras
    except ValidationError as error:  # not chained: it quotes its input, which may hold a password
        raise InvalidRequestError(f"{path}: {describe_invalid(error.errors())}") from None
    except UnicodeError:
        raise InvalidRequestError(f"{path} is not UTF-8, which TOML must be; save it with that encoding") from None
    except ValueError as error:
        raise InvalidRequestError(f"{path} is not TOML: {error}") from None
