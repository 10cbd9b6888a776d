"""Collects what is wrong with a set of labels, so that all of it can be put right in one go."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from airpose.errors import AirPoseError, TrainingInputError, describe_invalid

_MOST_SHOWN = 20


class Problems:
    def __init__(self) -> None:
        self._found: list[str] = []

    def add(self, *parts: object) -> None:
        """The file, the field, and the fault."""
        self._found.append(": ".join(map(str, parts)))

    @contextmanager
    def at(self, *place: object) -> Iterator[None]:
        """Ends the block at a fault in its input, and notes it."""
        try:
            yield
        except ValidationError as error:
            self.add(*place, describe_invalid(error.errors()))
        except TrainingInputError as error:  # it names its own place
            self.add(error)
        except (AirPoseError, OSError, ValueError, RecursionError) as error:
            self.add(*place, error)

    def raise_any(self) -> None:
        if len(self._found) == 1:
            raise TrainingInputError(self._found[0])
        if self._found:
            more = [f"and {len(self._found) - _MOST_SHOWN} more"] if len(self._found) > _MOST_SHOWN else []
            lines = [f"the labels have {len(self._found)} faults:", *self._found[:_MOST_SHOWN], *more]
            raise TrainingInputError("\n  ".join(lines))
