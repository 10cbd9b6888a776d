"""How steadily real clips are tracked, and what tracking gains over single frames on rendered flights.

Usage: python benchmarks/video_accuracy.py [--clips FOLDER] [FLIGHT_FOLDER...]
"""

import json
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

from airpose import Estimator, Options
from airpose.geometry import boxes, rotations
from airpose.results import Aircraft, Result
from airpose.tracking import Tracker
from airpose.video import track_video
from airpose_models.data.label_files import read_labels

_FPS, _MAX_LAG = 30, 8


class ClipFigures(NamedTuple):
    held: float  # percent of the frames with a labelled box in which a track's centre lies in it
    ids: int  # of those tracks
    change_p99_deg: float  # of a track's attitude from one frame to the next
    with_a_track: float  # percent of all frames
    jumps: int  # of over 30 degrees, after a track's first second
    toward: float  # percent of the held frames in which it flies toward the camera


def clip_figures(estimator: Estimator, clip: Path) -> ClipFigures:
    """Beside the clip lies its JSON, with `boxes_xyxy` for each frame."""
    labelled = json.loads(clip.with_suffix(".json").read_bytes())["boxes_xyxy"]
    results = [result for _, result in track_video(estimator, clip)]
    held, toward, changes, starts, jumps, last = list[bool](), list[bool](), list[float](), dict[int, float](), 0, None
    for result, own in zip(results, labelled, strict=False):
        hit = next((a for a in result.aircraft if any(_lies_in(a, np.array(box)) for box in own)), None)
        held += [hit is not None] if own else []
        if hit:
            age_s = result.time_s - starts.setdefault(hit.track_id, result.time_s)
            toward.append(abs(hit.attitude.yaw_deg) > 90)
            if last and last.track_id == hit.track_id:
                changes.append(_degrees(hit, last.attitude.quaternion.wxyz))
                jumps += changes[-1] > 30 and age_s > 1
            last = hit
    with_a_track = [bool(result.aircraft) for result in results]
    held_share, tracked_share, toward_share = (
        100 * float(np.mean(own or [False])) for own in (held, with_a_track, toward)
    )
    return ClipFigures(
        held_share, len(starts), float(np.percentile(changes or [0], 99)), tracked_share, jumps, toward_share
    )


def _lies_in(aircraft: Aircraft, box: np.ndarray) -> bool:
    centre = boxes.centre(np.array(aircraft.box.xyxy))
    return bool(((box[:2] <= centre) & (centre <= box[2:])).all())


def _degrees(aircraft: Aircraft, attitude: np.ndarray | tuple[float, ...]) -> float:
    return float(np.degrees(rotations.angle_between(aircraft.attitude.quaternion.wxyz, attitude)))


def _attitude(result: Result, box: np.ndarray) -> tuple[float, ...]:
    return next((a.attitude.quaternion.wxyz for a in result.aircraft if _lies_in(a, box)), (np.nan,) * 4)


def flight_attitudes(estimator: Estimator, folder: Path) -> np.ndarray:
    """(3, frames, 4): the true, single-frame and tracked attitudes. NaN where the aircraft was missed."""
    tracker, options, rows = Tracker(), Options(), []
    for number, image in enumerate(read_labels(folder)):
        [label], time_s = image.aircraft, number / _FPS
        results = estimator.predict(image.path), tracker.step(estimator, image.path, options, number, time_s)
        rows.append([label.attitude, *(_attitude(result, label.box) for result in results)])
    return np.array(rows).swapaxes(0, 1)


def _lag_frames(single: np.ndarray, tracked: np.ndarray) -> int:
    """The delay of the single frames that brings them nearest to the track."""
    apart = [
        rotations.angle_between(single[_MAX_LAG - lag : len(single) - lag], tracked[_MAX_LAG:])
        for lag in range(_MAX_LAG + 1)
    ]
    return int(np.argmin(np.nanmean(np.minimum(apart, np.radians(20)), axis=1)))


def main(
    flights: Annotated[list[Path] | None, typer.Argument()] = None, clips: Path | None = None, model: Path | None = None
) -> None:
    estimator = Estimator(model)
    for clip in sorted(clips.glob("*.mp4")) if clips else ():
        print(clip.stem, {name: round(value, 1) for name, value in clip_figures(estimator, clip)._asdict().items()})
    errors = []
    for folder in flights or ():
        truth, single, tracked = flight_attitudes(estimator, folder)
        own = np.degrees(rotations.angle_between([single, tracked], truth))
        errors.append(own[:, ~np.isnan(own).any(0)])
        found, means = (100 * (~np.isnan(own)).mean(1)).round(), errors[-1].mean(1).round(1)
        print(
            f"{folder.name}: single and tracked: found {found}, mean error {means}; lag {_lag_frames(single, tracked)}"
        )
    if errors:
        single_mean, tracked_mean = np.hstack(errors).mean(1)
        print(f"Mean error where both found it: {single_mean:.1f} single, {tracked_mean:.1f} tracked")


if __name__ == "__main__":
    typer.run(main)
