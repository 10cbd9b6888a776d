"""Brings a user's GLB file and its landmarks into the body frame, checks them, and adds them to a mesh folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from airpose.errors import TrainingInputError, describe_invalid
from airpose.keypoints import KEYPOINTS
from airpose.system.files import check_is_no_input, replacing
from airpose_models.data.formats.names import keypoint_index, keypoint_indices
from airpose_models.rendering.meshes import INDEX, LANDMARKS, MeshFolder

_NEEDED = ("nose", "tail_cone", "fin_tip", "fin_root", "left_wing_tip", "right_wing_tip")
_MIN_ALIGNMENT = np.cos(np.radians(20))
_MAX_GAP = 0.06  # of the aircraft's size: the middle of an intake or a nozzle lies off the surface
_Points = dict[str, tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None]


def add_mesh(glb: Path, landmarks_file: Path | None, folder: Path, name: str, family: str, size: str) -> list[str]:
    """Returns the keypoints that the aircraft is taken not to have. A mesh that was added under `name` is replaced."""
    scene = _load(glb)
    source = landmarks_file or glb
    points = _read_landmarks(landmarks_file) if landmarks_file else _node_landmarks(scene)
    if missing := [point for point in _NEEDED if point not in points]:
        where = "" if landmarks_file else "; name an empty node after each, or give --landmarks"
        raise TrainingInputError(f"{source} lacks the landmarks {', '.join(missing)}{where}")
    _check_on_surface(scene, points, source)
    body_from_file = np.eye(4)
    body_from_file[:3, :3] = _body_axes(points, source)
    body_from_file[:3, 3] = -body_from_file[:3, :3] @ scene.bounds.mean(0)
    placed = {point: (body_from_file @ [*place, 1])[:3].round(6).tolist() for point, place in points.items()}
    _check_sides(placed, source)

    index, labels = _tables(folder)
    file = f"added/{name}.glb"
    if index.get(name, {"file": file})["file"] != file:
        raise TrainingInputError(f"{folder} already has a mesh named {name}; give this one another --name")
    for path in (file, LANDMARKS):
        check_is_no_input(folder / path, [glb, landmarks_file])
    (folder / "added").mkdir(parents=True, exist_ok=True)
    labels[name] = {"size": size, "landmarks": {point: placed.get(point) for point in KEYPOINTS}}
    index[name] = {"file": file, "family": family}
    contents = {
        file: scene.apply_transform(body_from_file).export(file_type="glb"),
        LANDMARKS: json.dumps(labels, indent=1).encode(),
        INDEX: json.dumps(index, indent=1).encode(),  # last, so that it never names what is not there
    }
    for path, content in contents.items():
        with replacing(folder / path) as partial:
            partial.write_bytes(content)
    return [point for point in KEYPOINTS if point not in placed]


def _tables(folder: Path) -> list[dict[str, Any]]:
    """The index and the landmarks as they stand in their files, with the fields that we do not read."""
    if not (folder / INDEX).exists():
        return [{}, {}]
    MeshFolder(folder)  # names what is wrong with it
    return [json.loads((folder / file).read_bytes()) for file in (INDEX, LANDMARKS)]


def _load(glb: Path) -> trimesh.Scene:
    try:
        scene = trimesh.load_scene(glb, file_type="glb", process=False)
    except Exception as error:  # the library raises nothing narrower
        raise TrainingInputError(f"{glb} is not a GLB file: {error}") from error
    if not len(scene.triangles) or not np.ptp(scene.bounds, axis=0).any():
        raise TrainingInputError(f"{glb} has no triangles that can be read; export it without Draco compression")
    return scene


def _read_landmarks(path: Path) -> dict[str, np.ndarray]:
    try:
        fields = json.loads(path.read_bytes())
        points = TypeAdapter(_Points).validate_python(
            fields.get("landmarks", fields) if isinstance(fields, dict) else fields
        )
        named = zip(keypoint_indices(list(points)), points.values(), strict=True)
    except ValidationError as error:
        raise TrainingInputError(f"{path}: {describe_invalid(error.errors())}") from error
    except ValueError as error:
        raise TrainingInputError(f"{path}: {error}") from error
    return {KEYPOINTS[index]: np.array(place) for index, place in named if index is not None and place}


def _node_landmarks(scene: trimesh.Scene) -> dict[str, np.ndarray]:
    empties = set(scene.graph.nodes) - set(scene.graph.nodes_geometry)
    named = ((keypoint_index(str(node)), node) for node in sorted(empties, key=str))
    return {KEYPOINTS[index]: scene.graph[node][0][:3, 3] for index, node in named if index is not None}


def _check_on_surface(scene: trimesh.Scene, points: dict[str, np.ndarray], source: Path) -> None:
    triangles, limit = scene.triangles, _MAX_GAP * scene.extents.max()
    far = []
    for name, place in points.items():
        nearest = trimesh.triangles.closest_point(triangles, np.tile(place, (len(triangles), 1)))
        if np.nanmin(np.linalg.norm(nearest - place, axis=1)) > limit:
            far.append(name)
    if far:
        raise TrainingInputError(
            f"{source}: far from the aircraft's surface: {', '.join(far)}. Landmarks are in the file's own units and "
            "axes; what Blender shows as x, y, z is x, z, -y in its GLB"
        )


def _body_axes(points: dict[str, np.ndarray], source: Path) -> np.ndarray:
    """(3, 3): forward, right and down, each the nearest of the file's axes. A tail cone lies above the true axis."""
    lines = np.array([points["nose"] - points["tail_cone"], points["right_wing_tip"] - points["left_wing_tip"]])
    lines /= np.linalg.norm(lines, axis=1, keepdims=True) + 1e-12
    forward, right = np.sign(lines) * (np.abs(lines) > _MIN_ALIGNMENT)
    down = np.cross(forward, right)
    if not down.any():
        raise TrainingInputError(f"{source}: the fuselage and the wings must each lie along an axis of the file")
    if (points["fin_tip"] - points["fin_root"]) @ down >= 0:
        raise TrainingInputError(f"{source}: the fin points down, so left and right are swapped; they are the pilot's")
    return np.array([forward, right, down])


def _check_sides(placed: dict[str, list[float]], source: Path) -> None:
    for left in (name for name in KEYPOINTS if name.startswith("left_")):
        right = left.replace("left_", "right_")
        if (left in placed) != (right in placed):
            raise TrainingInputError(f"{source} has only one of {left} and {right}")
        if left in placed and placed[left][1] >= placed[right][1]:
            raise TrainingInputError(f"{source}: {left} and {right} are swapped; left and right are the pilot's")
