"""What a busy feed costs: the demo's clip is tracked with no feed, with its own, and with 500 more aircraft near it."""

import json
import tempfile
from collections import defaultdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from airpose import Estimator
from airpose.benchmark.measures import timed
from airpose.video import track_video
from airpose_service.live import demo

_ROUNDS, _CROWD, _REACH_DEG = 5, 500, 0.4


def _crowded(recording: Path, out: Path, latitude_deg: float, longitude_deg: float) -> Path:
    """The others fly north, within about 40 km."""
    starts = np.random.default_rng(0).uniform(-_REACH_DEG, _REACH_DEG, (_CROWD, 2)) + np.array(
        [latitude_deg, longitude_deg]
    )
    with out.open("w") as file:
        for second, document in enumerate(map(json.loads, recording.read_text().splitlines())):
            for number, (north, east) in enumerate(starts.tolist()):
                motion = {"lat": north + second * 0.001, "lon": east, "seen_pos": 0.2, "gs": 216, "track": 0}
                document["aircraft"].append({"hex": f"{number:06x}", "alt_baro": 3000 + 50 * number} | motion)
            print(json.dumps(document), file=file)
    return out


def main() -> None:
    estimator, camera, seconds = Estimator(), demo.demo_camera(), defaultdict(list)
    video, start = Path(camera.url.get_secret_value()), datetime.fromtimestamp(demo.FIRST_FRAME, UTC)
    assert camera.place

    def track(feed: Path | None) -> None:
        sum(1 for _ in track_video(estimator, video, camera.options, traffic=feed, start_time=start))

    with tempfile.TemporaryDirectory() as folder:
        own = video.with_name("traffic.jsonl")
        feeds = {"no feed": None, "its own": own, "500 more": _crowded(own, Path(folder, "crowd"), *camera.place[:2])}
        for name, feed in list(feeds.items()) * _ROUNDS:
            seconds[name].append(timed(partial(track, feed)))
    for name, times in seconds.items():
        print(f"{name}: {np.median(times):.2f} s")


if __name__ == "__main__":
    main()
