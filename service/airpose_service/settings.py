"""How the service runs. Each field is a flag of `airpose serve` and an `AIRPOSE_*` variable, and the manual's table."""

import ipaddress
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, CliSettingsSource, NoDecode, SettingsConfigDict

from airpose.backends import BackendName
from airpose.errors import InvalidRequestError, describe_invalid
from airpose.options import MAX_DETECTOR_SCALE

_ORIGIN = re.compile(r"(https?)://([^/\s*@?#]+?)(?::(\d+))?/?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}


class ModelSettings(BaseModel):
    """All that a process needs to run the model."""

    model: Annotated[Path, AfterValidator(lambda path: path.resolve() if path.exists() else path)] | None = Field(
        None, description="`airpose-s`, which is the default, `airpose-commercial`, or a bundle's folder."
    )
    backend: BackendName = Field("auto", description="What runs the networks. `auto` takes the fastest that works.")
    threads: int | None = Field(
        None,
        ge=1,
        description="The CPU threads for decoding and the networks. By default there is one for each usable core.",
    )
    detector_scale: int | None = Field(
        None, ge=1, le=MAX_DETECTOR_SCALE, description="The `detector_scale` of requests and cameras that set none."
    )
    max_batch: int = Field(32, ge=1, description="The most frames in one batch. A CPU or a worker takes fewer.")
    stuck_after: float = Field(60, ge=0.001, description="The seconds that one batch may take before the probes fail.")


class Settings(BaseSettings, ModelSettings):
    """Run the HTTP service. Each flag is also a variable: --max-batch is AIRPOSE_MAX_BATCH."""

    model_config = SettingsConfigDict(
        env_prefix="AIRPOSE_",
        env_ignore_empty=True,
        cli_kebab_case=True,
        cli_implicit_flags=True,
        cli_hide_none_type=True,
        cli_avoid_json=True,
    )

    host: str = Field("127.0.0.1", description="The address to listen on. Any but loopback needs an API key.")
    port: int = Field(8000, ge=0, le=65535, description="The port to listen on.")
    api_key: SecretStr | None = Field(
        None,
        description="The key that API calls must carry. Prefer the variable, since flags show in `ps`.",
    )
    allow_anonymous: bool = Field(False, description="Serve any address without a key.")
    allow_origin: Annotated[list[str], NoDecode] = Field(
        [], description="Another site whose pages may call the service. Repeat it, or separate sites with commas."
    )
    cameras: FilePath | None = Field(None, description="A TOML file of cameras to pull.")
    traffic: SecretStr | None = Field(
        None, description="The URL of a receiver's `aircraft.json`, to poll every second."
    )
    demo: bool = Field(False, description="Add a rendered camera named `demo`, with made-up traffic.")
    max_requests: int = Field(256, ge=1, description="The most predictions in progress. Further ones get a 503.")
    max_streams: int = Field(64, ge=1, description="The most open WebSockets. Further ones get a 503.")
    deadline: float = Field(
        30, ge=0.001, description="The seconds from the end of an upload to its result. A later one gets a 503."
    )
    workers: int | None = Field(
        None,
        ge=1,
        description="The processes that decode and infer. By default: the cores over 4, or with a GPU, less 2.",
    )
    ray: bool = Field(False, description="Run the model as Ray Serve replicas, on the cluster at `RAY_ADDRESS`.")
    replicas: int | None = Field(
        None,
        ge=1,
        description="The number of Ray replicas. By default there is one for each GPU, or else for each node.",
    )

    @classmethod
    def from_flags(cls, flags: Sequence[str]) -> Self:
        """What the flags leave unset comes from the variables."""
        parser: CliSettingsSource[Any] = CliSettingsSource(
            cls, cli_prog_name="airpose serve", cli_parse_args=list(flags)
        )
        try:
            return cls(_cli_settings_source=parser)  # type: ignore[call-arg]
        except ValidationError as error:  # not chained: it quotes its input, which may hold the key
            raise InvalidRequestError(describe_invalid(error.errors())) from None

    @property
    def key(self) -> str | None:
        """A secret that was made with `echo` ends in a line break."""
        return (self.api_key and self.api_key.get_secret_value().strip()) or None

    @property
    def for_the_model(self) -> ModelSettings:
        """Without the key, which a replica has no need of."""
        return ModelSettings(**self.model_dump(include=set(ModelSettings.model_fields)))

    @field_validator("allow_origin", mode="before")
    @classmethod
    def _split_origins(cls, given: Any) -> list[str]:
        entries = json.loads(given) if str(given).startswith('["') else [given] if isinstance(given, str) else given
        return [_as_browsers_send_it(origin) for entry in entries for origin in entry.replace(",", " ").split()]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.key or self.allow_anonymous or _is_loopback(self.host)):
            raise ValueError(f"{self.host!r} is open to other machines: set AIRPOSE_API_KEY, or pass --allow-anonymous")
        if self.traffic and not re.match(r"https?://[^/\s]", self.traffic.get_secret_value()):
            raise ValueError("--traffic is a URL, such as http://receiver/data/aircraft.json")
        if self.replicas and not self.ray:
            raise ValueError("--replicas needs --ray")
        if self.workers and self.ray:
            raise ValueError("with --ray, the processes are its --replicas")
        return self


def _as_browsers_send_it(origin: str) -> str:
    if not (parts := _ORIGIN.fullmatch(origin.lower())):
        raise ValueError(f"{origin!r} is no origin; write one as https://example.org or http://host:3000")
    scheme, host, port = parts.groups()
    return f"{scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[scheme]) else f":{port}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
