import json

import numpy as np
import pytest
import trimesh

from airpose.errors import TrainingInputError
from airpose.imaging.images import load_image
from airpose.keypoints import KEYPOINTS, MIRROR_ORDER
from airpose_models.data.label_files import read_labels
from airpose_models.rendering.airframe_designs import random_design
from airpose_models.rendering.airframes import build_airframe
from airpose_models.rendering.meshes import MeshFolder
from airpose_models.rendering.own_meshes import add_mesh
from conftest import airpose

AIRFRAME = build_airframe(random_design(np.random.default_rng(0), "airliner"))
CENTRE = (AIRFRAME.vertices.min(0) + AIRFRAME.vertices.max(0)) / 2
GLTF_FROM_BODY = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])  # its nose is toward +z, and y is up


def in_file(points):
    return 100 * points @ GLTF_FROM_BODY.T + (5, 300, -40)


def glb(folder, with_nodes=False):
    scene = trimesh.Scene(
        [trimesh.Trimesh(in_file(part.vertices), part.faces, process=False) for part in AIRFRAME.parts]
    )
    for name, place in zip(KEYPOINTS, in_file(AIRFRAME.landmarks), strict=True) if with_nodes else ():
        scene.graph.update(name, matrix=trimesh.transformations.translation_matrix(place))
    scene.export(folder / "mine.glb")
    return folder / "mine.glb"


def landmarks(folder, points, names=KEYPOINTS):
    (folder / "points.json").write_text(json.dumps(dict(zip(names, points.tolist(), strict=False))))
    return folder / "points.json"


def test_a_mesh_in_its_own_axes_is_added_previewed_and_rendered(tmp_path):
    points = landmarks(tmp_path, in_file(AIRFRAME.landmarks)[:12])
    done = airpose("add-mesh", glb(tmp_path), "--landmarks", points, "--size", "large", "--into", tmp_path / "meshes")
    assert "without left_engine, right_engine" in done.stdout
    mesh = MeshFolder(tmp_path / "meshes").load("mine")
    assert mesh.landmarks[:12] == pytest.approx(100 * (AIRFRAME.landmarks[:12] - CENTRE), abs=0.01)
    assert mesh.vertices.max(0) == pytest.approx(100 * (AIRFRAME.vertices.max(0) - CENTRE), abs=0.01)
    red, green, blue = load_image(tmp_path / "meshes/previews/mine.jpg").astype(int).transpose(2, 0, 1)
    assert min((red > green + 100).sum(), (green > np.maximum(red, blue) + 60).sum()) > 200
    airpose("render", "--meshes", tmp_path / "meshes", "--generated-share", 0, "--count", 2, "--out", tmp_path / "out")
    assert [image.aircraft[0].placed.sum() for image in read_labels(tmp_path / "out")] == [12, 12]


def test_empty_nodes_serve_as_landmarks_and_earlier_meshes_stay(tmp_path):
    for name in ("first", "second", "second"):
        assert add_mesh(glb(tmp_path, with_nodes=True), None, tmp_path / "meshes", name, "mine", "large") == []
    folder = MeshFolder(tmp_path / "meshes")
    assert folder.families == {"mine": ["first", "second"]}
    assert folder.landmarks("first") == pytest.approx(100 * (AIRFRAME.landmarks - CENTRE), abs=0.01)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (in_file(AIRFRAME.landmarks)[MIRROR_ORDER], "left and right are swapped"),
        (in_file(AIRFRAME.landmarks)[[*range(12), 13, 12]], "left_engine and right_engine are swapped"),
        (in_file(AIRFRAME.landmarks)[:, [0, 2, 1]], "far from the aircraft's surface"),
        (in_file(AIRFRAME.landmarks)[:13], "only one of left_engine and right_engine"),
        (in_file(AIRFRAME.landmarks)[:4], "lacks the landmarks left_wing_tip, right_wing_tip"),
        (in_file(AIRFRAME.landmarks)[:, :2], r"points\.json: nose"),
    ],
)
def test_wrong_landmarks_are_named_and_nothing_is_added(points, cause, tmp_path):
    with pytest.raises(TrainingInputError, match=cause):
        add_mesh(glb(tmp_path), landmarks(tmp_path, points), tmp_path / "meshes", "mine", "mine", "large")
    assert not (tmp_path / "meshes").exists()
