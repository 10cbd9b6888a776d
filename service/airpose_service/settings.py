"""How the service runs. `airpose serve` fills this from flags, `AIRPOSE_*` variables and the cameras' file."""

import ipaddress
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from airpose.errors import InvalidRequestError, describe_invalid
from airpose.options import ImageOptions

StreamName = Annotated[str, Field(pattern=r"^[\w.:@ -]{1,100}$")]
_ORIGIN = re.compile(r"(https?)://([^/\s*@?#]+?)(?::(\d+))?/?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}


class Camera(ImageOptions):
    url: SecretStr

    @field_validator("url")
    @classmethod
    def _is_url(cls, url: SecretStr) -> SecretStr:
        if "://" not in url.get_secret_value():
            raise ValueError("a camera's url is a stream's, such as rtsp://camera/live")
        return url


class _CameraFile(BaseModel):
    model_config = ConfigDict(extra="forbid")
    cameras: dict[StreamName, Camera]


def read_cameras(path: Path) -> dict[str, Camera]:
    try:
        return _CameraFile.model_validate(tomllib.loads(path.read_text("utf-8-sig"))).cameras
    except ValidationError as error:  # not chained: it quotes its input, which may hold a password
        raise InvalidRequestError(f"{path}: {describe_invalid(error.errors())}") from None
    except ValueError as error:
        raise InvalidRequestError(f"{path} is not TOML: {error}") from None


@dataclass(frozen=True)
class ModelSettings:
    """All that a process needs to run the model."""

    bundle: Path | None
    backend: str
    threads: int | None
    detector_scale: int
    max_batch: int
    stuck_after_s: float


@dataclass
class Settings:
    host: str
    port: int
    api_key: str | None = field(repr=False)
    allow_anonymous: bool
    origins: list[str]
    cameras: dict[str, Camera]
    max_requests: int
    max_streams: int
    deadline_s: float
    ray: bool
    replicas: int | None
    model: ModelSettings

    def __post_init__(self) -> None:
        self.api_key = (self.api_key or "").strip() or None  # a secret made with `echo` ends in a line break
        self.origins = list(map(_as_browsers_send_it, self.origins))
        if not (self.api_key or self.allow_anonymous or _is_loopback(self.host)):
            raise InvalidRequestError(
                f"{self.host!r} is open to other machines: set AIRPOSE_API_KEY, or pass --allow-anonymous"
            )
        if self.replicas and not self.ray:
            raise InvalidRequestError("--replicas needs --ray")


def _as_browsers_send_it(origin: str) -> str:
    if not (parts := _ORIGIN.fullmatch(origin.lower())):
        raise InvalidRequestError(f"{origin!r} is no origin; write one as https://example.org or http://host:3000")
    scheme, host, port = parts.groups()
    return f"{scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[scheme]) else f":{port}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
