"""Where a video comes from. A camera's URL holds its password, in its user part, path or query, and is never shown."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

import certifi

from airpose.errors import InvalidVideoError
from airpose.video.certificates import name_in

_LIVE_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "srt", "udp", "rtp", "tcp")
_URL = re.compile(r"\s*([a-z][a-z0-9+]*)://(.*?)\s*", re.IGNORECASE | re.DOTALL)
_HOST = r"(\[[\w:.%]+\]|[\w.-]*)(?::\d{1,5})?(?=[/?]|$)"
_NUMERIC_HOST = re.compile(r"\[.*|(\d{1,3}\.){3}\d{1,3}")
_LIKE_A_URL = re.compile(r"[@=?]|(?i:^\W*(rts|rtm|htt))\w*\W|:.*:|\w\w:\D")
_STANDARD_INPUT = ("-", "/dev/stdin")


@dataclass(frozen=True)
class Address:
    target: str = field(repr=False)  # for FFmpeg
    name: str  # for results, once it has opened: a file as it was named, or a URL's scheme and host
    doubtful_name: str  # for errors. In a mistyped URL, what looks like the host may be the end of a password
    file: Path | None = None
    certificate: Path | None = None

    @property
    def is_live(self) -> bool:
        return self.target.partition("://")[0] in _LIVE_SCHEMES

    @property
    def options(self) -> dict[str, str]:
        if self.file:
            return {}
        # FFmpeg's own builds know no certificate authority.
        trusted = self.certificate or ssl.get_default_verify_paths().cafile or certifi.where()
        # Over UDP a large frame arrives torn. A short probe keeps the first frames from being old.
        probe = {"analyzeduration": "500000", "fpsprobesize": "0"}
        pinned = {"verifyhost": name_in(self.certificate)} if self.certificate else {}
        return {"rtsp_transport": "tcp", "tls_verify": "1", "ca_file": str(trusted)} | probe | pinned


def address_of(source: str, certificate: Path | None = None) -> Address:
    """`source` is a file, `-` or a URL. `certificate` is the camera's own, as a PEM file."""
    if source in _STANDARD_INPUT:
        return Address("fd:", source, "the standard input", Path("/dev/stdin"))
    if not (url := _URL.fullmatch(source)):
        return _file(source, Path(source))
    scheme, rest = url[1].lower(), url[2]
    if scheme == "file":
        path = rest.removeprefix("localhost")
        return _file(source, Path(path if Path(path).exists() else unquote(path)))
    if scheme.startswith("http"):
        rest = rest.replace("#", "%23")  # a camera has no use for a fragment, so it is part of a password
    if host := re.match(_HOST, rest):
        name = f"{scheme}://{host[1]}"
        return Address(f"{scheme}://{rest}", name, name, certificate=certificate)
    # People type a password as it is, so any `@` may be its end. The first that a host follows is taken.
    if not (hosts := list(re.finditer(f"@{_HOST}", rest))):
        raise InvalidVideoError(
            f"this {scheme}:// URL has no host; write it as {scheme}://USER:PASSWORD@HOST:PORT/PATH"
        )
    host, hidden = hosts[0], f"{scheme}://"
    login, name = quote(rest[: host.start()], safe="%:"), hidden + host[1]
    is_plain = _NUMERIC_HOST.fullmatch(host[1])
    target = f"{scheme}://{login}{rest[host.start() :]}"
    return Address(
        target, name if is_plain or len(hosts) == 1 else hidden, name if is_plain else hidden, None, certificate
    )


def _file(source: str, path: Path) -> Address:
    if _LIKE_A_URL.search(source.removeprefix("file://")) and not path.exists():
        raise InvalidVideoError(
            "the source is neither a file nor a URL such as rtsp://camera/live. It may hold a password, so is not shown"
        )
    # As a file, or FFmpeg would take the start of `12:30.mp4` for a protocol.
    return Address(f"file:{path}", source, source, path)
