from dataclasses import replace

import cv2
import numpy as np
import pytest

from airpose.geometry import boxes, rotations
from airpose.imaging.images import load_image
from airpose.keypoints import KEYPOINTS, MIRROR_ORDER
from airpose_models.data.label_files import read_labels
from airpose_models.data.labels import PointState
from airpose_models.rendering.airframe_designs import kinds, random_design
from airpose_models.rendering.airframes import build_airframe
from airpose_models.rendering.backdrops import Backdrops
from airpose_models.rendering.frames import FrameRecipe, render_frames
from airpose_models.rendering.meshes import MeshFolder
from airpose_models.rendering.randomisation import ALL_ON, Randomisation
from airpose_models.rendering.sprites import SpriteRecipe, render_sprites
from conftest import SAMPLE, airpose


def point(label, name):
    return label.points[KEYPOINTS.index(name)]


@pytest.fixture(scope="module")
def sprites():
    return list(render_sprites(SpriteRecipe(switches=ALL_ON - {Randomisation.APERTURE}), 150, seed=3))


@pytest.mark.parametrize("kind", kinds())
def test_airframes_are_symmetric_with_the_nose_forward_and_the_fin_up(kind):
    for seed in range(10):
        mesh = build_airframe(random_design(np.random.default_rng(seed), kind))
        at = dict(zip(KEYPOINTS, mesh.landmarks, strict=True))
        assert np.isfinite(mesh.vertices).all()
        assert mesh.landmarks[MIRROR_ORDER] * [1, -1, 1] == pytest.approx(mesh.landmarks, nan_ok=True)
        assert at["nose"][0] > at["left_wing_root_leading"][0] > at["left_wing_root_trailing"][0] > at["tail_cone"][0]
        assert at["left_wing_tip"][1] < 0
        assert at["fin_tip"][2] < at["fin_root"][2]
        assert np.isnan(at["left_stabilizer_tip"]).all() == (kind == "delta")


def test_boxes_and_points_lie_on_the_drawn_aircraft(sprites):
    for sprite in sprites:
        assert boxes.iou(boxes.bounding(sprite.outline), sprite.label.box) > 0.88
        distance = cv2.distanceTransform((sprite.pixels[..., 3] == 0).view(np.uint8), cv2.DIST_L2, 3)
        for name in ("nose", "tail_cone", "left_wing_tip", "right_wing_tip", "left_wing_root_leading"):
            column, row = point(sprite.label, name).astype(int)
            assert distance[row, column] < 4, name


def test_the_attitude_points_along_the_drawn_fuselage_and_wing(sprites):
    for label in (sprite.label for sprite in sprites):
        axes = rotations.to_matrix(label.attitude).T[:, 1:]
        for axis, ends in zip(axes, [("nose", "tail_cone"), ("right_wing_tip", "left_wing_tip")], strict=False):
            drawn = point(label, ends[0]) - point(label, ends[1])
            if np.linalg.norm(axis) > 0.7:  # an axis that points at the camera has no direction in the image
                assert drawn @ axis / np.linalg.norm(drawn) / np.linalg.norm(axis) > 0.98


def test_the_depth_buffer_hides_the_far_wing_root(sprites):
    near, far = [], []
    for label in (sprite.label for sprite in sprites):
        right_wing_depth = rotations.to_matrix(label.attitude)[0, 1]
        if abs(right_wing_depth) > 0.9:
            left, right = (label.states[KEYPOINTS.index(f"{side}_wing_root_leading")] for side in ("left", "right"))
            near.append(left if right_wing_depth > 0 else right)
            far.append(right if right_wing_depth > 0 else left)
    assert np.mean(np.equal(far, PointState.HIDDEN)) > 0.8
    assert np.mean(np.equal(near, PointState.VISIBLE)) > 0.5


def frames(switches):
    recipe = FrameRecipe(SpriteRecipe(switches=switches), Backdrops([SAMPLE], switches), (96, 64), span=(30, 60))
    return np.stack([picture.pixels for picture in render_frames(recipe, 18, seed=0)])


def test_every_randomisation_has_a_switch_that_works():
    everything = frames(ALL_ON)
    assert (frames(ALL_ON) == everything).all()
    assert [switch for switch in Randomisation if (frames(ALL_ON - {switch}) == everything).all()] == []


def test_a_glb_mesh_renders_with_its_labels(shared):
    recipe = SpriteRecipe(MeshFolder(shared / "data/meshes"), ["a220"], generated_share=0)
    for sprite in render_sprites(recipe, 4, seed=0):
        assert sprite.label.size == "large"
        assert boxes.iou(boxes.bounding(sprite.outline), sprite.label.box) > 0.88
    for sprite in render_sprites(replace(recipe, families=["typhoon"]), 1, seed=0):
        assert sprite.label.states[KEYPOINTS.index("left_stabilizer_tip")] == PointState.ABSENT


def test_the_command_writes_labelled_scenes_and_never_overwrites(tmp_path):
    command = ("render", "--out", tmp_path, "--count", 3, "--aircraft", 4, "--size", 640, 360, "--span", 48, 100)
    airpose(*command)
    images = read_labels(tmp_path)
    assert [(load_image(image.path).shape, len(image.aircraft)) for image in images] == [((360, 640, 3), 4)] * 3
    for box in (label.box for image in images for label in image.aircraft):
        assert 47.9 < (box[2:] - box[:2]).max() < 100.1
        assert (boxes.clipped(box, (640, 360)) == box).all()
    assert (tmp_path / "contact-sheet.jpg").exists()
    assert "not empty" in airpose(*command, check=False).stderr
