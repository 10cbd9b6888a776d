"""Draws a mesh with OpenGL, without a screen."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from typing import Any

import moderngl
import numpy as np

from airpose.errors import TrainingInputError
from airpose.geometry import rotations
from airpose.geometry.crops import Size
from airpose_models.rendering.looks import PATTERN_SIDE, Look
from airpose_models.rendering.meshes import Mesh, Part
from airpose_models.rendering.views import View

_DEPTH_REACH = 1.0  # in extents, before and behind the body's origin

UploadedMesh = list[tuple[Part, moderngl.VertexArray, list[moderngl.Texture]]]


class Rasteriser:
    def __init__(self, max_side: int) -> None:
        settings: dict[str, Any] = {"backend": "egl"} if sys.platform == "linux" else {}
        try:
            self._gl = moderngl.create_context(standalone=True, **settings)
        except Exception as error:  # the library raises nothing narrower
            packages = "libgl1 libegl1 libegl-mesa0 libgl1-mesa-dri"
            raise TrainingInputError(f"rendering needs OpenGL 3.3 (on Debian: {packages}): {error}") from error
        self._gl.enable(moderngl.DEPTH_TEST)
        vertex, fragment = [(files(__package__) / f"aircraft.{stage}").read_text() for stage in ("vert", "frag")]
        program: Any = self._gl.program(vertex, fragment)
        program["pattern"].value = 1
        self._program = program
        self._frame = self._gl.simple_framebuffer((max_side, max_side))
        self._white = self._gl.texture((1, 1), 3, b"\xff\xff\xff")
        self._pattern = self._gl.texture((PATTERN_SIDE, PATTERN_SIDE), 4)

    def close(self) -> None:
        self._gl.release()

    @contextmanager
    def uploaded(self, mesh: Mesh) -> Iterator[UploadedMesh]:
        """The mesh in graphics memory, scaled to an extent of 1."""
        with ExitStack() as cleanup:
            parts = []
            for part in mesh.parts:
                uv = np.zeros((len(part.vertices), 2)) if part.uv is None else part.uv
                vertices = self._gl.buffer(
                    np.hstack([part.vertices / mesh.extent, part.normals(), uv]).astype("f4").tobytes()
                )
                faces = self._gl.buffer(part.faces.astype("i4").tobytes())
                layout = [(vertices, "3f 3f 2f", "in_place", "in_normal", "in_uv")]
                array = self._gl.vertex_array(self._program, layout, faces)
                textures = [self._gl.texture(image.shape[1::-1], 3, image.tobytes()) for image in part.textures]
                for texture in textures:
                    texture.build_mipmaps()
                resources: list[Any] = [vertices, faces, array, *textures]
                for resource in resources:
                    cleanup.callback(resource.release)
                parts.append((part, array, textures or [self._white]))
            yield parts

    def draw(
        self, mesh: UploadedMesh, view: View, look: Look, window: np.ndarray, size: Size
    ) -> tuple[np.ndarray, np.ndarray]:
        """RGBA (H, W, 4) uint8, and depth (H, W) along the optical axis, of a box on the unit image plane."""
        geometry = {
            "camera_from_body": rotations.to_matrix(view.camera_from_body).T,  # GLSL reads columns first
            "stretch": view.stretch,
            "distance_to_origin": view.distance,
            "window": window,
            "depth_reach": _DEPTH_REACH,
        }
        for name, value in (geometry | look.uniforms).items():
            self._program[name].write(np.asarray(value, "i4" if isinstance(value, int) else "f4").tobytes())
        self._pattern.write(look.pattern.tobytes())
        self._pattern.use(1)
        viewport = (0, 0, *size)
        self._frame.viewport = viewport
        self._frame.use()
        self._frame.clear(viewport=viewport)
        for part, array, textures in mesh:
            self._program["part_colour"].value = part.colour
            textures[look.livery % len(textures)].use(0)
            array.render()
        colour = np.frombuffer(self._frame.read(viewport, components=4), np.uint8).reshape(size[1], size[0], 4)
        stored = np.frombuffer(self._frame.read(viewport, components=1, attachment=-1, dtype="f4"), np.float32)
        near, far = view.distance - _DEPTH_REACH, view.distance + _DEPTH_REACH
        return colour, (far * near / (far - stored * (far - near))).reshape(size[1], size[0])
