"""What the networks are shown, and what they are taught of that."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings

from airpose.geometry import boxes, crops, rotations
from airpose.imaging.images import save_image
from airpose.keypoints import KEYPOINTS
from airpose_models.data import pose_samples
from airpose_models.data.cut_outs import cut_out
from airpose_models.data.detector_samples import DetectorSamples
from airpose_models.data.labels import AircraftLabel, LabelledImage, PointState
from airpose_models.data.pose_samples import PoseSamples
from airpose_models.data.scene import Scene
from airpose_models.data.sources import Sources
from airpose_models.networks.pyramid_detector import PyramidDetector
from airpose_models.preset import load_preset
from airpose_models.rendering.atmosphere import switch_on_lights
from airpose_models.rendering.birds import draw_bird
from airpose_models.rendering.hindrances import HINDRANCES
from airpose_models.rendering.randomisation import ALL_ON
from airpose_models.rendering.sprites import Sprite
from conftest import SAMPLE
from strategies import generators

PRESET = load_preset("airpose-s")
BLOCK = Sprite(np.pad(np.full((20, 60, 4), 255, np.uint8), ((2, 2), (2, 2), (0, 0))), AircraftLabel(np.zeros(4)))


def test_a_box_covers_what_shows_and_a_sliver_is_difficult():
    scene = Scene(np.zeros((100, 200, 3), np.uint8), np.random.default_rng(0), ALL_ON)
    for corner in [(8, 8), (38, 8), (8, 48), (18, 48), (183, 8)]:
        scene.paste_aircraft(BLOCK, crops.scaling(1, target=corner))
    half_hidden, *_ = labels = scene.labels()
    assert half_hidden.box == pytest.approx([10, 10, 40, 30], abs=1)
    assert [label.difficult for label in labels] == [False, False, True, False, True]


def test_a_faded_photo_has_no_seam_but_fills_the_frames_own_edge():
    scene = Scene(np.zeros((100, 200, 3), np.uint8), np.random.default_rng(0), ALL_ON)
    white, label = np.full((100, 200, 3), 250, np.uint8), AircraftLabel(np.array([20.0, 40, 80, 60]))
    scene.show_photo(white, LabelledImage(SAMPLE, (label,)), np.eye(3), np.array([-30, -30, 120, 130]), fade_px=10)
    row = scene.pixels[0, :, 0].astype(int)
    assert (scene.pixels[:, :110] == 250).all() and not scene.pixels[:, 120:].any()
    assert abs(np.diff(row)).max() <= 26
    assert [own.box.tolist() for own in scene.labels()] == [label.box.tolist()]


@pytest.mark.parametrize(("yaw_deg", "is_lit"), [(180, True), (150, True), (90, False), (0, False)])
def test_landing_lights_show_only_from_ahead_and_on_the_aircraft(yaw_deg, is_lit):
    points = np.full((len(KEYPOINTS), 2), [100.0, 50])
    points[[KEYPOINTS.index("left_wing_tip"), KEYPOINTS.index("right_wing_tip")], 0] = 140, 60
    attitude, states = rotations.from_euler(np.radians([yaw_deg, 0, 0])), np.full(len(KEYPOINTS), PointState.VISIBLE)
    label, scene = (
        AircraftLabel(np.array([60.0, 40, 140, 60]), points, states, attitude=attitude),
        np.zeros((100, 200, 3), np.uint8),
    )
    for seed in range(20):
        switch_on_lights(scene, label, np.eye(3), np.random.default_rng(seed))
    assert scene.sum() == scene[40:60, 60:140].sum()
    assert scene.max() == (255 if is_lit else 0)


def test_score_power_lifts_faint_finds_and_moves_no_box():
    plain, lifted = (
        PyramidDetector(PRESET.changed({"detector": {"score_power": power}}).detector).eval() for power in (1, 0.5)
    )
    lifted.load_state_dict(plain.state_dict())
    images = torch.randint(255, (1, 128, 128, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        one, other = plain.infer(images), lifted.infer(images)
    assert one["scores"].max() > 0
    torch.testing.assert_close(other, one | {"scores": one["scores"].sqrt()})


def loss_at(sample, network, place):
    """The gradient of the scores' loss at the finest level's cell there."""
    batch = {name: torch.tensor(values[None]) for name, values in sample.items()}
    outputs = network(batch["images"])
    [gradient] = torch.autograd.grad(network.losses(outputs, batch)["scores"], outputs["logits"][0])
    return gradient[0, place[1] // 8, place[0] // 8].item()


def test_a_difficult_box_is_taught_as_neither_aircraft_nor_background(sources):
    samples, network = DetectorSamples(sources, PRESET.detector), PyramidDetector(PRESET.detector).eval()
    box = np.array([570.0, 300, 670, 400])
    images = [LabelledImage(SAMPLE, labels) for labels in [(), (AircraftLabel(box, difficult=True),)]]
    place = crops.apply(crops.canvas_from_image((1280, 720), PRESET.detector.input_size), boxes.centre(box)).astype(int)
    as_background, as_difficult = (loss_at(sample, network, place) for sample in samples.validation(images))
    assert as_background > as_difficult == 0
    only_difficult = Sources(sources.sprites, sources.backdrops, [images[1:]], [], frozenset())
    poses, rng = (
        PoseSamples(only_difficult, PRESET.changed({"pose": {"photo_share": 1}}).pose),
        np.random.default_rng(0),
    )
    assert all(sample["has_coverage"] for sample in (poses.draw(rng) for _ in range(60)) if sample["is_aircraft"])


@settings(max_examples=150)
@given(generators)
def test_every_taught_box_has_an_area_and_lies_in_its_scene(sources, renders, rng):
    with_photos = Sources(sources.sprites, sources.backdrops, [renders], [], frozenset())
    sample = DetectorSamples(with_photos, PRESET.detector).draw(rng)
    taught = sample["true_boxes"][sample["true_weights"] > 0]
    assert (boxes.area(taught) > 0).all()
    assert (boxes.clipped(taught, PRESET.detector.input_size) == taught).all()


@pytest.mark.parametrize("plain", [True, False])
def test_an_aircraft_is_cut_out_of_a_plain_sky_only(tmp_path, plain):
    rows, columns = np.indices((200, 300))
    cross = ((abs(rows - 100) < 9) & (abs(columns - 150) < 100)) | ((abs(rows - 100) < 60) & (abs(columns - 150) < 12))
    sky = 150 + rows[..., None] * [0.2, 0.1, 0] + np.random.default_rng(0).normal(0, 1 if plain else 25, (200, 300, 3))
    save_image(tmp_path / "a.png", np.where(cross[..., None], 60, sky).clip(0, 255).astype(np.uint8))
    sprite = cut_out(LabelledImage(tmp_path / "a.png", (AircraftLabel(np.array([51.0, 41, 250, 160])),)))
    assert (sprite and np.count_nonzero(sprite.pixels[..., 3])) == (cross.sum() if plain else None)


@pytest.fixture
def shown(monkeypatch):
    """The paths of the photos that the pose samples ask for."""
    paths = []
    monkeypatch.setattr(
        pose_samples, "cached_photo", lambda path: paths.append(path) or np.zeros((200, 200, 3), np.uint8)
    )
    return paths


def test_a_small_folder_of_lookalikes_is_not_drowned_by_a_large_one(sources, shown):
    label = AircraftLabel(np.array([80.0, 80, 120, 120]))
    bird, everyday = (LabelledImage(Path(folder, "a.png"), (label,)) for folder in ("birds", "everyday"))
    only_empty, rng = PRESET.changed({"pose": {"empty_share": 1}}).pose, np.random.default_rng(0)
    samples = PoseSamples(replace(sources, lookalikes=[bird, *[everyday] * 49]), only_empty)
    for _ in range(2000):  # the share then has a standard error of 0.01
        samples.draw(rng)
    assert shown.count(bird.path) / len(shown) == pytest.approx(1 / (1 + 49**0.5), abs=0.05)


@pytest.mark.parametrize("hinder", HINDRANCES)
@settings(max_examples=20)
@given(rng=generators)
def test_a_hindrance_changes_a_copy_and_leaves_the_aircraft_in_its_place(hinder, rng):
    picture = np.full((128, 192, 3), 30, np.uint8)
    picture[41:79, 61:139] = 200
    picture.flags.writeable = False
    spoilt = hinder(picture, rng)
    assert (spoilt.shape, spoilt.dtype) == (picture.shape, picture.dtype)
    assert (spoilt != picture).any()
    likeness = cv2.matchTemplate(spoilt, picture[6:-6, 6:-6], cv2.TM_CCOEFF_NORMED)
    assert np.unravel_index(likeness.argmax(), likeness.shape) == pytest.approx((6, 6), abs=2)


@given(generators)
def test_a_drawn_bird_fills_its_box(rng):
    pixels, box = draw_bird(rng)
    rows, columns = np.nonzero(pixels[..., 3])
    assert box == pytest.approx([columns.min(), rows.min(), columns.max(), rows.max()], abs=1)
    assert not pixels[pixels[..., 3] == 0].any()


def test_the_few_far_real_aircraft_are_not_drowned_by_the_near_ones(sources, shown):
    near, far = (
        LabelledImage(Path(f"{side}.png"), (AircraftLabel(np.array([40.0, 40, 40 + side, 50])),)) for side in (120, 20)
    )
    only_boxed = PRESET.changed({"pose": {"boxed_share": 1, "photo_share": 1}}).pose
    samples, rng = PoseSamples(replace(sources, photo_sets=[[far, *[near] * 99]]), only_boxed), np.random.default_rng(0)
    for _ in range(300):
        samples.draw(rng)
    assert 0.25 < shown.count(far.path) / len(shown) < 0.5
