"""Identities, ranges, attitudes and calibration, on tower videos that are rendered along real recorded flights.

Usage: python benchmarks/world_accuracy.py DATA_FOLDER WORK_FOLDER
DATA_FOLDER holds `traffic`, `meshes` and `backgrounds/sky-opensky`. The videos are kept in WORK_FOLDER.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer

from airpose import Estimator, Options
from airpose.geometry import boxes, camera, rotations
from airpose.imaging.images import image_files
from airpose.options import Place
from airpose.results import TrackedAircraft
from airpose.video import track_video
from airpose.video.addresses import address_of
from airpose.video.reading import read_frames
from airpose.world.feed import Recording
from airpose.world.flights import place_of
from airpose.world.observer import Observer
from airpose.world.replay import Replay
from airpose.world.traffic_calibration import from_traffic
from airpose_models.rendering.backdrops import Backdrops
from airpose_models.rendering.flight_paths import recorded_paths
from airpose_models.rendering.frames import FrameRecipe
from airpose_models.rendering.meshes import MeshFolder
from airpose_models.rendering.sprites import SpriteRecipe
from airpose_models.rendering.tower import Tower, write_tower

_FIELD = Place(47.46, 8.55, 450)
_SIZE, _FPS, _SECONDS, _FOLLOWING_S = (1280, 720), 10, 20, 70
_HEADING_ERROR_DEG, _CLOCK_ERROR_S = 2, 1
_EPOCH = 1.7e9  # to which each scene's first frame is shifted
# Each flight's second at which a scene starts, and a family of meshes that was not trained on.
_SCENES = [
    ("SWR5220", 13125, "b757"),
    ("SWR5220", 13160, "fokker50"),
    ("CAI3208", 4, "b757"),
    ("EDW229", 3, "citation_x"),
    ("AFR181L", 250, "b757"),
    ("AUA570", 393, "fokker50"),
    ("AEE5ZH", 686, "citation_x"),
]


class Scene(NamedTuple):
    folder: Path
    options: Options
    documents: list[dict[str, Any]]  # the raw feed, with the first frame at `_EPOCH`


def _shifted(documents: Sequence[dict[str, Any]], seconds: float, address: str = "") -> list[dict[str, Any]]:
    renamed = {"hex": address} if address else {}
    return [{"now": own["now"] + seconds, "aircraft": [one | renamed for one in own["aircraft"]]} for own in documents]


def _written(path: Path, documents: Sequence[dict[str, Any]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(own)}\n" for own in documents))
    return path


def _flight(data: Path, name: str, start_s: float) -> list[dict[str, Any]]:
    documents = list(map(json.loads, (data / "traffic" / f"{name}.jsonl").read_text().splitlines()))
    return [
        own for own in _shifted(documents, _EPOCH - start_s - documents[0]["now"]) if abs(own["now"] - _EPOCH) < 300
    ]


def _render(data: Path, scene: Scene, family: str, fps: float, seconds: float, seed: int) -> Scene:
    if not (scene.folder / "tower.mp4").exists():
        skies = Backdrops(image_files(data / "backgrounds/sky-opensky") if seed % 2 else [])
        recipe = FrameRecipe(SpriteRecipe(MeshFolder(data / "meshes"), [family]), skies, _SIZE)
        traffic, start = _written(scene.folder / "flown.jsonl", scene.documents), datetime.fromtimestamp(_EPOCH, UTC)
        write_tower(scene.folder, Tower(recipe, scene.options, fps, traffic, start), round(fps * seconds), seed)
    return scene


def _camera(spot: np.ndarray, places: np.ndarray, hfov_deg: float) -> Options:
    """On a mast at `spot`, and aimed at the middle of the places."""
    angles = np.degrees(np.unwrap(camera.bearing_and_elevation(places - spot), axis=0))
    heading, pitch = ((angles.min(0) + angles.max(0)) / 2).tolist()
    latitude, longitude, _ = place_of(spot, _FIELD)
    place = {"camera_latitude_deg": latitude, "camera_longitude_deg": longitude, "camera_altitude_m": _FIELD.altitude_m}
    return Options(hfov_deg=hfov_deg, camera_heading_deg=heading % 360, camera_pitch_deg=pitch, **place)


def _scenes(data: Path, work: Path) -> Iterator[Scene]:
    """Each flight from the side, and from along its path: ahead of a landing, and behind a take-off."""
    for seed, (name, start_s, family) in enumerate(_SCENES):
        documents, extent_m = _flight(data, name, start_s), {"b757": 47, "fokker50": 29, "citation_x": 22}[family]
        recording = Recording(_written(work / "flown.jsonl", documents))
        [path] = recorded_paths(recording, _EPOCH, _EPOCH + _SECONDS, _FIELD, np.random.default_rng(0))
        places = np.array([path.at(_EPOCH + second)[0] for second in range(_SECONDS + 1)])
        along = (places[-1] - places[0]) * [1, 1, 0]
        along /= np.linalg.norm(along)
        beside, middle = np.array([-along[1], along[0], 0]) * (-1) ** seed, places[_SECONDS // 2] * [1, 1, 0]
        ahead = middle + along * (2600 if places[-1, 2] > places[0, 2] else -2600) + 220 * beside
        lenses = {"side": (middle + 38 * extent_m * beside, 32), "end": (ahead, 0.55 * extent_m)}
        for view, (spot, hfov_deg) in lenses.items():
            scene = Scene(work / f"{name}-{start_s}-{view}", _camera(spot, places, hfov_deg), documents)
            yield _render(data, scene, family, _FPS, _SECONDS, seed)


def _tracked(
    estimator: Estimator, scene: Scene
) -> Iterator[tuple[float, dict[str, Any], list[TrackedAircraft | None]]]:
    """Each frame's time and truth, and the aircraft as found with the feed, with it left out, and with none."""
    following = _shifted(scene.documents, _FOLLOWING_S, "aaaaaa") + _shifted(scene.documents, -_FOLLOWING_S, "bbbbbb")
    sign = (-1) ** len(scene.folder.name)
    start, heading = _EPOCH + sign * _CLOCK_ERROR_S, (scene.options.camera_heading_deg or 0) + sign * _HEADING_ERROR_DEG
    askew = scene.options.model_copy(update={"camera_heading_deg": heading})
    feeds = [
        Replay(_written(scene.folder / f"{name}.jsonl", own), start)
        for name, own in (("listed", following + scene.documents), ("unlisted", following))
    ]
    ways = [*((Observer("", feed), askew) for feed in feeds), (Observer(""), scene.options)]
    truths = map(json.loads, (scene.folder / "truth.jsonl").read_text().splitlines())
    for frame, truth in zip(read_frames(address_of(str(scene.folder / "tower.mp4"))), truths, strict=True):
        pixels, time_s = frame.pixels(), frame.time_s
        for feed in feeds:
            feed.advance(start + time_s)
        *_, guidance = (observer.guidance(time_s) for observer, _ in ways)
        [found] = estimator.run([estimator.prepare(pixels, scene.options, guidance)])
        results = [own.update(found, pixels, options, frame.number, time_s, start + time_s)[0] for own, options in ways]
        for true in truth["aircraft"]:
            box = np.array(true["box_xyxy"])
            yield (
                time_s,
                true,
                [
                    next((a for a in own.aircraft if boxes.iou(np.array(a.box.xyxy), box) > 0.2), None)
                    for own in results
                ],
            )


def _figures(estimator: Estimator, scene: Scene) -> dict[str, list[float]]:
    figures, first_s = defaultdict(list), math.inf
    for time_s, true, (listed, unlisted, alone) in _tracked(estimator, scene):
        figures["tracked, %"].append(100.0 * bool(alone))
        if not (listed and unlisted and alone and alone.world_attitude and listed.position and alone.position):
            continue
        first_s, side = min(first_s, time_s), boxes.long_side(np.array(true["box_xyxy"]))
        named = listed.identity and listed.identity.icao24
        figures["right identity, %"].append(100.0 * (named == true["icao24"]))
        figures["wrong identity, %"].append(100.0 * (named not in (None, true["icao24"])))
        figures["any identity when left out, %"].append(100.0 * bool(unlisted.identity))
        if named:
            figures["range within 10% with traffic, %"].append(
                100.0 * (abs(listed.position.range_m / true["range_m"] - 1) < 0.1)
            )
        figures["range within 35% by size, %"].append(
            100.0 * (abs(alone.position.range_m / true["range_m"] - 1) < 0.35)
        )
        world, names = alone.world_attitude, ("heading", "pitch", "roll")
        for name in names if side >= 50 else ():
            error = abs(math.remainder(getattr(world, f"{name}_deg") - true[f"{name}_deg"], 360))
            figures[f"{name}, median error"].append(error)
            figures["angles within their uncertainty, %"].append(
                100.0 * (error <= getattr(world, f"{name}_uncertainty_deg"))
            )
        if scene.folder.name.endswith("end") and 30 <= side <= 80 and time_s > first_s + 1:
            attitude = rotations.from_euler(np.radians([true[f"{name}_deg"] for name in names]))
            figures["end-on within 30 degrees, %"].append(
                100.0 * (rotations.angle_between(world.quaternion.wxyz, attitude) < math.radians(30))
            )
    return figures


def _summed(figures: dict[str, list[float]]) -> dict[str, float]:
    return {name: round(float((np.median if "median" in name else np.mean)(own)), 1) for name, own in figures.items()}


def _calibration(estimator: Estimator, data: Path, work: Path) -> str:
    """Three minutes beside the runways, with two landings and three take-offs."""
    starts = {"AFR181L": 235, "CAI3208": -30, "AUA570": 325, "EDW229": -105, "AEE5ZH": 545}
    documents = [own for name, start_s in starts.items() for own in _flight(data, name, start_s)]
    options = _camera(np.array([-1050, -500, 0]), np.array([[-300, 300, -100]]), 45)
    scene = _render(data, Scene(work / "calibration", options, documents), "b757", 4, 170, 0)
    assert options.place and options.camera_heading_deg
    results = (result for _, result in track_video(estimator, scene.folder / "tower.mp4"))
    replay = Replay(scene.folder / "flown.jsonl", start := _EPOCH + _CLOCK_ERROR_S)
    fit = from_traffic(results, replay, start, options.place, options.camera_heading_deg + 6, None)
    names = ("camera_heading_deg", "camera_pitch_deg", "camera_roll_deg", "hfov_deg")
    errors = {name: round(getattr(fit, name) - (getattr(options, name) or 0), 2) for name in names}
    return f"{errors}, {fit.uncertainty_deg}"


def main(data: Path, work: Path, model: Path | None = None) -> None:
    estimator, every = Estimator(model), defaultdict[str, list[float]](list)
    for scene in _scenes(data, work):
        figures = _figures(estimator, scene)
        print(scene.folder.name, *_summed(figures).values(), flush=True)
        for name, own in figures.items():
            every[name] += own
    print(*(f"{name}: {value}" for name, value in _summed(every).items()), sep="\n")
    print("Errors of a calibration from traffic, and its uncertainty:", _calibration(estimator, data, work))


if __name__ == "__main__":
    typer.run(main)
