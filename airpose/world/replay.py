"""Plays a recorded feed beside a recorded video."""

from pathlib import Path

from airpose.world.feed import Recording
from airpose.world.traffic import LOOK_AHEAD_S, LOOK_BACK_S, Traffic


class Replay(Traffic):
    def __init__(self, path: Path, start: float) -> None:
        """`start` is the Unix time of the video's first frame."""
        super().__init__()
        self._recording, self._read_until = Recording(path), start - LOOK_BACK_S
        self._recording.check_covers(start)

    def advance(self, time: float) -> None:
        if time + LOOK_AHEAD_S > self._read_until:
            start, self._read_until = self._read_until, time + LOOK_AHEAD_S + 1
            for document in self._recording.between(start, self._read_until):
                self.add(document)
