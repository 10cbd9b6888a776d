"""Writing a file so that an interruption never leaves half of it, and no input is lost."""

import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from airpose.errors import InvalidRequestError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` when the block ends without an error."""
    partial = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.partial")  # others may be writing it too
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_is_no_input(output: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is one of the inputs, under whatever name or link."""
    if output is None or not output.exists():
        return
    for source in filter(None, inputs):
        with suppress(OSError):  # what cannot be read is reported when its turn comes
            if source.samefile(output):
                raise InvalidRequestError(f"writing {output} would overwrite an input; name another place")


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse an output that is one of the inputs, or another output."""
    for output in outputs:
        check_is_no_input(output, inputs)
    named = [output.resolve() for output in outputs if output]
    if twice := next((output for output in named if named.count(output) > 1), None):
        raise InvalidRequestError(f"{twice} is named for two outputs; give each a file of its own")


def cache_folder() -> Path:
    """Where graphs that were compiled for this host are kept."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "airpose", "engines")
    return Path(os.environ.get("AIRPOSE_ENGINE_CACHE") or default).expanduser()
