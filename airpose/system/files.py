"""Writing a file so that an interruption never leaves half of it."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` when the block ends without an error."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")  # others may be writing it too
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
