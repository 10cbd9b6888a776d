"""`airpose frames`."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from airpose import Estimator, Options
from airpose.cli import parameters as shared
from airpose.cli.progress import progress_bar
from airpose.conversions import to_coco

_LABELS = "pre-labels.json"


def frames(
    videos: Annotated[list[Path], Argument(exists=True, dir_okay=False, help="Video files.")],
    out: Annotated[Path, Option(file_okay=False, help="A new or empty folder.")],
    count: Annotated[int, Option(min=1, max=5000, help="The most frames to take, from all the videos together.")] = 200,
    every_s: Annotated[float, Option(min=0, help="The seconds between the frames that it looks at.")] = 0.5,
    min_score: shared.MinScore = 0.3,
    model: shared.Model = None,
    backend: shared.Backend = "auto",
    threads: shared.Threads = None,
    detector_scale: shared.DetectorScale = None,
) -> None:
    """Take the frames that are most worth labelling, with COCO keypoint pre-labels, to fine-tune on."""
    from airpose.video.useful_frames import candidates, most_useful

    shared.check_is_empty(out)
    options, estimator = Options(min_score=min_score), Estimator(model, backend, threads, detector_scale)
    offered = (own for video in videos for own in candidates(estimator, video, options, every_s))
    with progress_bar() as display:
        taken = most_useful(display.track(offered, description="looking"), count)
    shares_stem = Counter(video.stem.casefold() for video in videos).most_common(1)[0][1] > 1
    stems = {video: f"{number}-" * shares_stem + video.stem for number, video in enumerate(videos, 1)}
    by_name = {f"{stems[own.video]}-{own.number:06d}.jpg": own for own in taken}
    (out / "images").mkdir(parents=True)
    for name, own in by_name.items():
        (out / "images" / name).write_bytes(own.jpeg)
    labels = to_coco((name, own.result) for name, own in by_name.items())
    (out / _LABELS).write_text(json.dumps(labels) + "\n")
    print(f"{out}: {len(by_name)} frames in images, and {len(labels['annotations'])} aircraft in {_LABELS}")
