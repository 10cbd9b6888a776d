"""Aircraft as triangles with landmarks, and the folder of GLB files that holds them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import trimesh
from pydantic import BaseModel, FiniteFloat, TypeAdapter, ValidationError

from airpose.errors import TrainingInputError, describe_invalid
from airpose.imaging.images import load_image
from airpose.keypoints import KEYPOINTS

INDEX, LANDMARKS = "index.json", "landmarks.json"


@dataclass(frozen=True)
class Part:
    """Triangles that share a material, in the body frame."""

    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)
    colour: tuple[float, ...] = (0.92, 0.92, 0.92)  # sRGB, 0 to 1
    uv: np.ndarray | None = None  # (V, 2), with v up
    textures: tuple[np.ndarray, ...] = ()  # RGB images: the part's own, then other liveries

    def normals(self) -> np.ndarray:
        """(V, 3): the area-weighted mean of the normals of each vertex's faces."""
        corners = self.vertices[self.faces]
        face_normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        normals = np.zeros_like(self.vertices)
        np.add.at(normals, self.faces, face_normals[:, None])
        return normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-20)


@dataclass(frozen=True, eq=False)
class Mesh:
    name: str
    size: str
    parts: tuple[Part, ...]
    landmarks: np.ndarray  # (14, 3) in the body frame; NaN where the aircraft has no such point
    plain: bool = False  # has no livery of its own

    @cached_property
    def vertices(self) -> np.ndarray:
        return np.concatenate([part.vertices for part in self.parts])

    @cached_property
    def extent(self) -> float:
        """The greater of length and span."""
        return float(np.ptp(self.vertices, axis=0).max())


def landmark_array(landmarks: dict[str, Any]) -> np.ndarray:
    """(14, 3) from points by name."""
    return np.array([np.full(3, np.nan) if landmarks.get(name) is None else landmarks[name] for name in KEYPOINTS])


class _Liveries(BaseModel):
    material: str | None = None
    files: list[str] = []


class _Entry(BaseModel):
    file: str
    family: str | None = None
    liveries: _Liveries | None = None


class _Labels(BaseModel):
    size: Literal["small", "medium", "large"]
    landmarks: dict[str, tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None]


def _read_table[Row: BaseModel](path: Path, row: type[Row]) -> dict[str, Row]:
    try:
        return TypeAdapter(dict[str, row]).validate_python(json.loads(path.read_bytes()))  # type: ignore[valid-type]
    except ValidationError as error:
        raise TrainingInputError(f"{path}: {describe_invalid(error.errors())}") from error
    except (OSError, ValueError) as error:
        raise TrainingInputError(f"{path.parent} is not a mesh folder: {path.name}: {error}") from error


class MeshFolder:
    """A folder of GLB files with `index.json` and `landmarks.json`; docs/data.md gives the format."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index, self._labels = _read_table(folder / INDEX, _Entry), _read_table(folder / LANDMARKS, _Labels)
        self.families: dict[str, list[str]] = {}
        for name, entry in self._index.items():
            if name not in self._labels:
                raise TrainingInputError(f"{folder / LANDMARKS} has no entry for {name}")
            self.families.setdefault(entry.family or name, []).append(name)

    def choose(self, only: Sequence[str], skipped: Sequence[str]) -> list[str]:
        """The families named in `only`, or all of them, less the `skipped` ones."""
        if unknown := sorted({*only, *skipped} - self.families.keys()):
            raise TrainingInputError(f"{self._folder} has no family {unknown[0]}; it has {', '.join(self.families)}")
        if chosen := [family for family in only or self.families if family not in skipped]:
            return chosen
        raise TrainingInputError(f"no family of {self._folder} is left")

    def size(self, name: str) -> str:
        return self._labels[name].size

    def landmarks(self, name: str) -> np.ndarray:
        return landmark_array(self._labels[name].landmarks)

    def load(self, name: str) -> Mesh:
        entry = self._index[name]
        liveries = entry.liveries or _Liveries()
        # Merging vertices would smooth the creases away.
        scene = trimesh.load_scene(self._folder / entry.file, process=False)
        parts = []
        for geometry in scene.dump():
            if not isinstance(geometry, trimesh.Trimesh):
                continue
            vertices, faces = np.asarray(geometry.vertices), np.asarray(geometry.faces)
            material: Any = getattr(geometry.visual, "material", None)
            if getattr(material, "baseColorTexture", None) is not None:
                others = liveries.files if material.name == liveries.material else []
                own = np.asarray(material.baseColorTexture.convert("RGB"))
                textures = (own, *(load_image(self._folder / file) for file in others))
                parts.append(Part(vertices, faces, (1, 1, 1), getattr(geometry.visual, "uv", None), textures))
            elif getattr(material, "baseColorFactor", None) is not None:
                parts.append(Part(vertices, faces, tuple(material.baseColorFactor[:3] / 255)))
            else:
                parts.append(Part(vertices, faces))
        return Mesh(name, self.size(name), tuple(parts), self.landmarks(name))
