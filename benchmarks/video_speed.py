"""Tracking against `predict` on the same decoded frames; then the age of results from live RTSP cameras.

Usage: python benchmarks/video_speed.py VIDEO_720P [--mediamtx PATH --minutes 10]
"""

import json
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil
import typer

from airpose import Estimator, Options
from airpose.benchmark.measures import free_port, serving, timed
from airpose.results import LiveResult
from airpose.tracking import Tracker
from airpose.video import track_video
from airpose.video.addresses import address_of
from airpose.video.reading import read_frames
from rtsp import FPS, rtsp_cameras

_ROUNDS, _WARM_UP_S = 5, 5


def main(video: Path, mediamtx: str | None = None, minutes: float = 10, cameras: int = 4) -> None:
    frames, estimator, seconds = (
        [frame.pixels() for frame in read_frames(address_of(str(video)))],
        Estimator(),
        defaultdict(list),
    )
    ways: dict[str, Callable[[], object]] = {
        "predict": lambda: list(map(estimator.predict, frames)),
        "tracking": partial(_track, estimator, frames),
        "tracking, with decoding": lambda: sum(1 for _ in track_video(estimator, video)),
    }
    for name, run in list(ways.items()) * _ROUNDS:
        seconds[name].append(timed(run))
    for name, own in seconds.items():
        print(f"{name}: {len(frames) / np.median(own):.0f} frames a second")
    if mediamtx:
        del frames[:]
        _live(video, mediamtx, minutes, cameras)


def _track(estimator: Estimator, frames: list[np.ndarray]) -> None:
    tracker, options = Tracker(), Options()
    for number, pixels in enumerate(frames):
        tracker.step(estimator, pixels, options, number, number / FPS)


def _live(video: Path, mediamtx: str, minutes: float, cameras: int) -> None:
    port = free_port()
    names, ages, memory = [f"camera-{number}" for number in range(cameras)], [], dict[int, int]()
    with rtsp_cameras(mediamtx, port, video, names, "viewer:secret") as urls, tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "cameras.toml")
        settings.write_text(
            "".join(f"cameras.{name}.url = {json.dumps(url)}\n" for name, url in zip(names, urls, strict=True))
        )
        with serving([sys.executable, "-m", "airpose", "serve", f"--cameras={settings}"]) as server:
            time.sleep(_WARM_UP_S)
            with httpx.stream("GET", f"http://127.0.0.1:{server.port}/v1/events") as events:
                started = time.time()
                for line in (line for line in events.iter_lines() if line.startswith("data:")):
                    ages.append(time.time() - LiveResult.model_validate_json(line[5:]).captured_at.timestamp())
                    if (tenth := int((time.time() - started) / (6 * minutes))) not in memory:
                        memory[tenth] = round(psutil.Process(server.pid).memory_info().rss / 1e6)
                    if tenth >= 10:
                        break
    p50, p99, worst = 1000 * np.percentile(ages, [50, 99, 100])
    print(f"{cameras} cameras: {len(ages) / 60 / minutes:.0f} results a second")
    print(f"Age: median {p50:.0f} ms, p99 {p99:.0f}, most {worst:.0f}")
    print(f"Resident MB, by tenths of the run: {list(memory.values())}")


if __name__ == "__main__":
    typer.run(main)
