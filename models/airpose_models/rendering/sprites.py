"""Sprites: one aircraft on a transparent ground, with exact labels. Their colours are premultiplied by alpha."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from airpose.errors import TrainingInputError
from airpose.geometry import boxes, crops, rotations
from airpose_models.data.labels import AircraftLabel, LabelledImage, Picture, PointState
from airpose_models.rendering.airframe_designs import random_design
from airpose_models.rendering.airframes import build_airframe
from airpose_models.rendering.looks import random_look
from airpose_models.rendering.meshes import Mesh, MeshFolder
from airpose_models.rendering.randomisation import ALL_ON, Randomisation, Switches, stream
from airpose_models.rendering.rasteriser import Rasteriser, UploadedMesh
from airpose_models.rendering.surfaces import surface_map, surface_path
from airpose_models.rendering.views import Attitudes, View, project, random_view

GENERATED_SHARE = 0.25  # beside meshes
_SUPERSAMPLING = 2
_BORDER = 4  # pixels, so that blur has room
_SURFACE_TOLERANCE = 0.02  # in extents: how far under the surface a landmark may lie and still be seen
_VIEWS_PER_AIRFRAME = 3


@dataclass(frozen=True)
class Sprite:
    pixels: np.ndarray  # (H, W, 4) uint8 RGBA
    label: AircraftLabel
    surface: np.ndarray | None = None  # see `airpose_models.rendering.surfaces`

    @cached_property
    def outline(self) -> np.ndarray:
        """(N, 2): the centres of the silhouette's edge pixels."""
        contours, _ = cv2.findContours(
            (self.pixels[..., 3] > 50).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        return np.concatenate(contours)[:, 0] + 0.5

    @classmethod
    def load(cls, image: LabelledImage, with_surface: bool = True) -> "Sprite":
        surface = surface_path(image.path)
        return cls(
            read_rgba(image.path), image.aircraft[0], read_rgba(surface) if with_surface and surface.exists() else None
        )

    @property
    def picture(self) -> Picture:
        return Picture(self.pixels, (self.label,), self.surface)


def read_rgba(path: Path) -> np.ndarray:
    """(H, W, 4) uint8."""
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.shape[2:] != (4,) or pixels.dtype != np.uint8:
        raise TrainingInputError(f"{path} is not a sprite: an 8-bit image with a transparent ground")
    return cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA)


@dataclass(frozen=True)
class SpriteRecipe:
    meshes: MeshFolder | None = None
    families: Sequence[str] = ()  # of `meshes`; each gets an equal share
    generated_share: float = 1.0
    bounds: crops.Size = (300, 200)  # the aircraft just fits in this many pixels
    attitudes: Attitudes = Attitudes.MIXED
    switches: Switches = ALL_ON


def render_sprites(recipe: SpriteRecipe, count: int, seed: int) -> Iterator[Sprite]:
    """`count` sprites, grouped by aircraft."""
    rng = np.random.default_rng(seed)
    with closing(rasteriser_for(recipe)) as rasteriser:
        for mesh, views in choose_aircraft(recipe, count, rng):
            with rasteriser.uploaded(mesh) as uploaded:
                for view_seed in rng.integers(2**62, size=views).tolist():
                    view = random_view(view_seed, recipe.switches, recipe.attitudes)
                    yield render_sprite(rasteriser, uploaded, mesh, recipe, view, view_seed)


def rasteriser_for(recipe: SpriteRecipe) -> Rasteriser:
    return Rasteriser((max(recipe.bounds) + 2 * _BORDER + 1) * _SUPERSAMPLING)


def choose_aircraft(recipe: SpriteRecipe, count: int, rng: np.random.Generator) -> Iterator[tuple[Mesh, int]]:
    """Each aircraft with its number of views. Loading a mesh takes far longer than drawing it."""
    generated = count if recipe.meshes is None else round(count * recipe.generated_share)
    if recipe.meshes is not None:
        families = [recipe.meshes.families[family] for family in recipe.families]
        drawn = [
            families[index][rng.integers(len(families[index]))]
            for index in rng.integers(len(families), size=count - generated)
        ]
        for name, views in zip(*np.unique(drawn, return_counts=True), strict=True):
            yield recipe.meshes.load(str(name)), int(views)
    for start in range(0, generated, _VIEWS_PER_AIRFRAME):
        yield build_airframe(random_design(rng)), min(_VIEWS_PER_AIRFRAME, generated - start)


def render_sprite(
    rasteriser: Rasteriser, uploaded: UploadedMesh, mesh: Mesh, recipe: SpriteRecipe, view: View, seed: int
) -> Sprite:
    """The seed chooses the light and the paint."""
    plane_box = boxes.bounding(project(view.to_camera(mesh.vertices / mesh.extent)))
    focal_px = (recipe.bounds / (plane_box[2:] - plane_box[:2])).min()
    sprite_from_plane = crops.scaling(focal_px, plane_box[:2], (_BORDER, _BORDER))
    box = crops.apply_to_box(sprite_from_plane, plane_box)
    width, height = np.ceil(box[2:] + _BORDER).astype(int).tolist()
    window = crops.apply(np.linalg.inv(sprite_from_plane), [(0, 0), (width, height)]).ravel()

    look = random_look(seed, recipe.switches, mesh, view)
    colour, depth = rasteriser.draw(uploaded, view, look, window, (width * _SUPERSAMPLING, height * _SUPERSAMPLING))
    pixels = cv2.resize(colour, (width, height), interpolation=cv2.INTER_AREA)
    each_pixel = np.s_[::_SUPERSAMPLING, ::_SUPERSAMPLING]
    plane_from_index = np.linalg.inv(sprite_from_plane) @ crops.scaling(1, target=(0.5 / _SUPERSAMPLING,) * 2)
    surface = surface_map(depth[each_pixel], colour[each_pixel][..., 3] > 0, plane_from_index, view)
    if Randomisation.APERTURE in recipe.switches:
        pixels = _defocus(pixels, depth[each_pixel] - view.distance, seed)

    absent = np.isnan(mesh.landmarks[:, 0])
    landmarks = view.to_camera(np.nan_to_num(mesh.landmarks) / mesh.extent)
    points = crops.apply(sprite_from_plane, project(landmarks))
    seen = _unobstructed(depth, points * _SUPERSAMPLING, landmarks[:, 0])
    states = np.select([absent, seen], [PointState.ABSENT, PointState.VISIBLE], PointState.HIDDEN)
    sight_from_camera = rotations.inverse(rotations.camera_from_sight([1, *boxes.centre(plane_box)]))
    attitude = rotations.canonical(rotations.compose(sight_from_camera, view.camera_from_body))
    return Sprite(pixels, AircraftLabel(box, points, states, mesh.size, attitude), surface)


def _unobstructed(depth: np.ndarray, pixels: np.ndarray, point_depths: np.ndarray) -> np.ndarray:
    """(N,) bool: whether the depth buffer shows nothing nearer than each point, in some pixel next to it."""
    columns, rows = np.clip(pixels, 1, np.subtract(depth.shape[::-1], 2)).astype(int).T
    farthest = [
        depth[row - 1 : row + 2, column - 1 : column + 2].max() for row, column in zip(rows, columns, strict=True)
    ]
    return farthest >= point_depths - _SURFACE_TOLERANCE


def _defocus(pixels: np.ndarray, depth_from_origin: np.ndarray, seed: int) -> np.ndarray:
    """Blur with distance from a random plane of focus. Most lenses are stopped down, so most sprites stay sharp."""
    rng = stream(seed, Randomisation.APERTURE)
    if rng.random() > 0.2:
        return pixels
    nearest = cv2.erode(depth_from_origin, np.ones((5, 5), np.uint8))  # so that an edge blurs outward too
    share = np.minimum(np.abs(nearest - rng.uniform(-0.4, 0.4)) * 2, 1).astype(np.float32)
    return cv2.blendLinear(cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.6, 1.6)), pixels, share, 1 - share)
