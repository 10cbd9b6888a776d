"""A fixed camera's video of aircraft along their paths, with the truth about each frame."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from airpose.geometry import boxes, camera, crops, rotations
from airpose.options import ImageOptions
from airpose.video.writing import video_writer
from airpose.world.feed import Recording
from airpose.world.sizes import EXTENT_M
from airpose_models.rendering import compositing
from airpose_models.rendering.airframe_designs import random_design
from airpose_models.rendering.airframes import build_airframe
from airpose_models.rendering.flight_paths import FlightPath, feed_of, made_up_paths, recorded_paths
from airpose_models.rendering.frames import FrameRecipe
from airpose_models.rendering.meshes import Mesh
from airpose_models.rendering.sprites import choose_aircraft, rasteriser_for, render_sprite
from airpose_models.rendering.views import View, project

DEFAULT_CAMERA = {"hfov_deg": 26, "camera_heading_deg": 250, "camera_pitch_deg": 4.5}
DEFAULT_PLACE = {"camera_latitude_deg": 52.0, "camera_longitude_deg": 5.0, "camera_altitude_m": 30}
_MADE_UP_START = datetime(2027, 1, 1, 12, tzinfo=UTC).timestamp()
_MIN_PX, _MAX_SPRITE_PX = 3, 600
_NOISE = 1.5  # grey levels, new in each frame


@dataclass(frozen=True)
class Tower:
    recipe: FrameRecipe
    options: ImageOptions  # with the lens, the orientation and the place
    fps: float
    traffic: Path | None = None
    start_time: datetime | None = None  # by default, that of the traffic


@dataclass(frozen=True)
class _Flyer:
    path: FlightPath
    mesh: Mesh
    extent_m: float
    look: int  # the seed of its paint and light


def write_tower(
    folder: Path, tower: Tower, count: int, seed: int, track: Callable[[range], Iterable[int]] = iter
) -> None:
    """`tower.mp4`, `truth.jsonl` and `cameras.toml`; and without recorded traffic, `traffic.jsonl`."""
    options, rng, seconds = tower.options, np.random.default_rng([seed, 3]), count / tower.fps
    assert options.place and options.camera_heading_deg is not None
    recording = Recording(tower.traffic) if tower.traffic else None
    start = tower.start_time.timestamp() if tower.start_time else recording.start if recording else _MADE_UP_START
    if recording:
        recording.check_covers(start)
        paths = list(recorded_paths(recording, start, start + seconds, options.place, rng))
    else:
        paths = made_up_paths(start, seconds, options.camera_heading_deg)
    folder.mkdir(parents=True, exist_ok=True)
    if not recording:
        (folder / "traffic.jsonl").write_text(
            "".join(f"{json.dumps(own)}\n" for own in feed_of(paths, options.place, rng))
        )
    settings = options.model_dump(exclude_none=True, exclude={"min_score"})
    (folder / "cameras.toml").write_text(
        f"# The first frame is of {datetime.fromtimestamp(start, UTC).isoformat()}.\n"
        '[cameras.tower]\nurl = "tower.mp4"\n' + "".join(f"{name} = {value}\n" for name, value in settings.items())
    )
    times = (start + number / tower.fps for number in track(range(count)))
    with video_writer(folder / "tower.mp4") as write, (folder / "truth.jsonl").open("w") as truth:
        for number, (pixels, aircraft) in enumerate(
            _frames(tower, [_flyer(path, tower, rng) for path in paths], times, rng)
        ):
            write(pixels, number / tower.fps)
            print(json.dumps({"frame": number, "aircraft": aircraft}), file=truth)


def _flyer(path: FlightPath, tower: Tower, rng: np.random.Generator) -> _Flyer:
    """A mesh is in metres. A generated airframe takes the usual extent of its class."""
    sprites, look = replace(tower.recipe.sprites, generated_share=0), int(rng.integers(2**62))
    if sprites.meshes:
        mesh, _ = next(choose_aircraft(sprites, 1, rng))
        return _Flyer(path, mesh, mesh.extent, look)
    mesh = build_airframe(random_design(rng, path.kind or "airliner"))
    return _Flyer(path, mesh, EXTENT_M[mesh.size] * rng.uniform(0.85, 1), look)


def _frames(
    tower: Tower, flyers: Sequence[_Flyer], times: Iterable[float], rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, list[dict[str, Any]]]]:
    lens, pointing = camera.Lens.of(tower.options, tower.recipe.size), camera.world_from_camera(tower.options)
    assert lens and pointing is not None
    axes, sprites = rotations.to_matrix(pointing), replace(tower.recipe.sprites, bounds=(_MAX_SPRITE_PX,) * 2)
    backdrop, whole = _airfield(tower.recipe, lens, axes, rng), np.array([0, 0, *lens.size])
    with closing(rasteriser_for(sprites)) as rasteriser, ExitStack() as stack:
        uploaded = [stack.enter_context(rasteriser.uploaded(flyer.mesh)) for flyer in flyers]
        for time in times:
            scene, truths = backdrop.copy(), []
            states = {
                row: own.path.at(time)
                for row, own in enumerate(flyers)
                if own.path.times[0] + 2 <= time <= own.path.times[-1] - 2
            }
            for row, (place, _, attitude) in sorted(states.items(), key=lambda state: -np.linalg.norm(state[1][0])):
                flyer, range_m, pixel = flyers[row], float(np.linalg.norm(place)), lens.pixels(place @ axes)
                extent_px = lens.focal_px * flyer.extent_m / range_m
                reach = np.concatenate([pixel - extent_px, pixel + extent_px])
                if extent_px < _MIN_PX or range_m < 2 * flyer.extent_m or not boxes.shared_area(reach, whole):
                    continue
                from_world = rotations.inverse(rotations.compose(pointing, lens.camera_from_sight(pixel)))
                up = -rotations.to_matrix(from_world)[:, 2]
                view = View(rotations.compose(from_world, attitude), range_m / flyer.extent_m, up, np.ones(3))
                recipe = replace(sprites, bounds=(min(round(2 * extent_px) + 8, _MAX_SPRITE_PX),) * 2)
                sprite = render_sprite(rasteriser, uploaded[row], flyer.mesh, recipe, view, flyer.look)
                on_plane = boxes.bounding(project(view.to_camera(flyer.mesh.vertices / flyer.mesh.extent)))
                plane_from_sprite = crops.scaling(
                    boxes.extent(on_plane) / boxes.extent(sprite.label.box), sprite.label.box[:2], on_plane[:2]
                )
                transform = (
                    np.vstack([np.column_stack([lens.pixels_per_radian(pixel), pixel]), [0, 0, 1]]) @ plane_from_sprite
                )
                compositing.paste(scene, sprite.pixels, transform, np.random.default_rng(flyer.look), sprites.switches)
                box = boxes.clipped(boxes.bounding(crops.apply(transform, sprite.outline)), lens.size)
                if boxes.area(box):
                    truths.append(_truth(flyer, box, range_m, attitude))
            yield compositing.grainy(scene, _NOISE, rng), truths


def _truth(flyer: _Flyer, box: np.ndarray, range_m: float, attitude: np.ndarray) -> dict[str, Any]:
    heading, pitch, roll = np.degrees(rotations.to_euler(attitude)).round(2).tolist()
    angles = {"heading_deg": round(heading % 360, 2), "pitch_deg": pitch, "roll_deg": roll}
    return {"icao24": flyer.path.address, "box_xyxy": box.round(1).tolist(), "range_m": round(range_m, 1)} | angles


def _airfield(recipe: FrameRecipe, lens: camera.Lens, axes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sky, from the photos if there are any, and fields and hills from the true horizon down."""
    width, height = lens.size
    pixels = np.stack(np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5), axis=-1)
    elevation = camera.bearing_and_elevation(lens.rays(pixels) @ axes.T)[..., 1:]

    def blotches(columns: int, rows: int) -> np.ndarray:
        return cv2.resize(rng.normal(size=(rows, columns)), lens.size, interpolation=cv2.INTER_CUBIC)[..., None]

    haze = np.array([205, 216, 228])
    clear = haze + (np.array([110, 155, 215]) - haze) * (1 - np.exp(-np.maximum(elevation, 0) * 7))
    clouds = (0.3 * blotches(6, 8) + 0.15 * blotches(18, 22) + 0.05 * blotches(70, 70)).clip(0, 1)
    sky = recipe.backdrops.draw(rng, lens.size, (0.7, 1)) if recipe.backdrops.photos else clear + (245 - clear) * clouds
    fields = np.array([96, 118, 72]) + 9 * blotches(9, height // 6) + 3 * blotches(width // 6, height // 3)
    ground = fields + (haze - 25 - fields) * 0.75 * np.exp(np.minimum(elevation, 0) * 130)
    skyline = 0.002 + 0.0012 * blotches(7, 1) + 0.0003 * blotches(120, 1)
    return (sky + (ground - sky) * ((skyline - elevation) * lens.focal_px).clip(0, 1)).clip(0, 255).astype(np.uint8)
