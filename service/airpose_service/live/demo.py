"""`airpose serve --demo`: a rendered clip as a camera, and a made-up feed that keeps time with it."""

import asyncio
import itertools
import math
import time
from pathlib import Path

from airpose.world.feed import Recording
from airpose_service.live.camera_file import Camera, read_cameras
from airpose_service.live.cameras import pull_camera
from airpose_service.live.streams import Stream
from airpose_service.live.traffic import Feed

_FOLDER = Path(__file__).parents[1] / "demo"
FIRST_FRAME = 1798804800.0  # in the recording's time
CAMERA = "demo"


def demo_camera() -> Camera:
    return read_cameras(_FOLDER / "cameras.toml")[CAMERA]


async def play(camera: Camera, stream: Stream, feed: Feed) -> None:
    """Runs until it is cancelled."""
    starts: asyncio.Queue[float] = asyncio.Queue()
    await asyncio.gather(pull_camera(camera, stream, starts.put_nowait), _play_feed(feed, starts))


async def _play_feed(feed: Feed, starts: asyncio.Queue[float]) -> None:
    """`starts` gives the Unix time at which each round of the clip begins."""
    recording = Recording(_FOLDER / "traffic.jsonl")
    for flight in itertools.cycle(range(1, 10)):
        start = await starts.get()
        for document in recording.between(-math.inf, math.inf):
            document.now += start - FIRST_FRAME
            for aircraft in document.aircraft:
                aircraft.hex, aircraft.flight = f"f0000{flight}", f"DEMO{flight}"
            await asyncio.sleep(document.now - time.time())
            if not starts.empty():
                break
            feed.traffic.add(document)
            feed.note(document)
