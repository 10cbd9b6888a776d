"""How the service runs. `airpose serve` fills this from flags and `AIRPOSE_*` variables."""

import ipaddress
from dataclasses import dataclass, field

from airpose.errors import InvalidRequestError


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    api_key: str | None = field(repr=False)
    allow_anonymous: bool
    max_batch: int
    max_requests: int
    deadline_s: float

    def __post_init__(self) -> None:
        if not (self.api_key or self.allow_anonymous or _is_loopback(self.host)):
            raise InvalidRequestError(
                f"{self.host!r} is open to other machines: set AIRPOSE_API_KEY, or pass --allow-anonymous"
            )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
