import cv2
import numpy as np
import pytest

from airpose import Estimator, Options
from airpose.errors import InvalidRequestError
from airpose.geometry import boxes, camera, crops, rotations
from airpose.imaging.images import load_image
from airpose.keypoints import KEYPOINTS
from airpose_models.evaluation.scoring import measure, summarise
from conftest import SAMPLE, numbers


def degrees_off(attitude, truth):
    return np.degrees(rotations.angle_between(attitude.quaternion.wxyz, truth))


def test_the_shipped_model_is_right_on_unseen_airframes(estimator, renders):
    results = estimator.predict_batch(image.path for image in renders)
    figures = summarise([measure(image, result.aircraft) for image, result in zip(renders, results, strict=True)])
    assert figures["found"].value >= 90
    assert figures["apck"].value >= 80
    assert figures["attitude_median_deg"].value <= 10


def test_a_result_keeps_the_contract(estimator):
    result = estimator.predict(SAMPLE)
    assert (result.image.height, result.image.width, 3) == load_image(SAMPLE).shape
    assert result.model.name == "airpose-s"
    scores = [aircraft.score for aircraft in result.aircraft]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)
    for aircraft in result.aircraft:
        attitude = aircraft.attitude
        assert tuple(aircraft.keypoints) == KEYPOINTS
        assert attitude.quaternion.w >= 0
        assert np.linalg.norm(attitude.quaternion.wxyz) == pytest.approx(1, abs=1e-6)
        angles = np.radians([attitude.yaw_deg, attitude.pitch_deg, attitude.roll_deg])
        assert degrees_off(attitude, rotations.from_euler(angles)) < 0.1
        assert aircraft.world_attitude is None


def test_a_path_bytes_and_any_array_layout_give_one_result(estimator):
    pixels = load_image(SAMPLE)
    strided = np.ascontiguousarray(pixels[..., ::-1])[..., ::-1]
    pixels.flags.writeable = False
    for source in (str(SAMPLE), SAMPLE.read_bytes(), pixels, strided):
        assert estimator.predict(source) == estimator.predict(SAMPLE)


def test_a_result_does_not_depend_on_its_batch(estimator, renders):
    images = [SAMPLE, np.zeros((50, 900, 3), np.uint8), *(image.path for image in renders[:7])]
    options = [
        Options(boxes=[(10, 10, 200, 45)]) if index % 3 == 1 else Options(hfov_deg=10 + index) for index in range(9)
    ]
    for image, own, together in zip(images, options, estimator.predict_batch(images, options), strict=True):
        alone = estimator.predict(image, **own.model_dump())
        assert numbers(together.model_dump()) == pytest.approx(numbers(alone.model_dump()), abs=0.02)


def test_coordinates_are_those_of_the_image_as_sent(estimator):
    small = estimator.predict(SAMPLE).aircraft
    large = estimator.predict(cv2.resize(load_image(SAMPLE), None, fx=5, fy=5)).aircraft
    for aircraft in small:
        assert max(boxes.iou(5 * np.array(aircraft.box.xyxy), np.array(other.box.xyxy)) for other in large) > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1), (480, 640)])
@pytest.mark.parametrize("level", [0, 140, 255])
def test_a_blank_image_of_any_shape_has_no_aircraft(estimator, shape, level):
    assert estimator.predict(np.full((*shape, 3), level, np.uint8)).aircraft == []


def test_a_given_box_is_kept_and_an_empty_one_is_uncertain(estimator):
    sky = np.full((300, 400, 3), (150, 180, 215), np.uint8)
    [aircraft] = estimator.predict(sky, boxes=[(50, 60, 300, 200.5)]).aircraft
    assert aircraft.box.xyxy == (50, 60, 300, 200.5)
    assert aircraft.score < 0.3
    assert aircraft.attitude.uncertainty_deg > 90
    assert estimator.predict(SAMPLE, boxes=[]).aircraft == []


def test_a_speck_is_uncertain(estimator, renders):
    bounds = []
    for image in renders[:12]:
        box = image.aircraft[0].box
        scale = 8 / (box[2:] - box[:2]).max()
        tiny = cv2.resize(load_image(image.path), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        bounds.append(estimator.predict(tiny, boxes=[box * scale]).aircraft[0].attitude.uncertainty_deg)
    assert np.median(bounds) > 60


def test_a_higher_detector_scale_finds_far_aircraft_and_keeps_near_ones(estimator):
    frame = cv2.copyMakeBorder(load_image(SAMPLE), 0, 5000, 0, 9000, cv2.BORDER_CONSTANT, value=(150, 180, 215))
    sharper = Estimator(detector_scale=4)
    truth = np.array([aircraft.box.xyxy for aircraft in estimator.predict(SAMPLE).aircraft])
    plain, sharp = (
        sum(boxes.iou(truth, np.array(aircraft.box.xyxy)).max() > 0.7 for aircraft in model.predict(frame).aircraft)
        for model in (estimator, sharper)
    )
    assert plain < sharp == 3
    assert len(sharper.predict(SAMPLE).aircraft) == 3


def in_the_corner_of_a_wide_lens(image, size, hfov_deg, place):
    """The render as a second camera at the same spot sees it, turned so that the aircraft lies at `place`."""
    [label], focal = image.aircraft, camera.focal_length_px(size, hfov_deg)
    turn = rotations.camera_from_sight([focal, *(place - np.divide(size, 2))])
    ray_from_render = np.roll(crops.scaling(1 / 2200, (label.box[:2] + label.box[2:]) / 2), 1, axis=0)
    pixel_from_ray = np.roll(crops.scaling(focal, target=np.divide(size, 2)), 1, axis=1)
    homography = pixel_from_ray @ rotations.to_matrix(turn) @ ray_from_render
    frame = cv2.warpPerspective(load_image(image.path), homography, size, borderMode=cv2.BORDER_REPLICATE)
    return frame, rotations.compose(turn, label.attitude)


def test_the_lens_and_the_camera_correct_an_aircraft_in_the_corner(estimator, renders):
    world_from_camera = rotations.from_euler(np.radians([250, 20, -5]))
    pointing = {"camera_heading_deg": 250, "camera_pitch_deg": 20, "camera_roll_deg": -5}
    errors = []
    for image in renders[:20]:
        frame, truth = in_the_corner_of_a_wide_lens(image, (1920, 1080), 75, np.array([1700, 200]))
        plain, corrected = (estimator.predict(frame, **o).aircraft for o in ({}, {"hfov_deg": 75, **pointing}))
        if corrected:
            world = corrected[0].world_attitude
            assert 0 <= world.heading_deg < 360
            assert (
                degrees_off(
                    world, rotations.from_euler(np.radians([world.heading_deg, world.pitch_deg, world.roll_deg]))
                )
                < 0.1
            )
            in_world = degrees_off(world, rotations.compose(world_from_camera, truth))
            errors.append((degrees_off(plain[0].attitude, truth), degrees_off(corrected[0].attitude, truth), in_world))
    uncorrected, in_camera, in_world = np.median(errors, axis=0)
    assert len(errors) >= 14
    assert uncorrected > 25
    assert in_camera < uncorrected / 2
    assert in_world == pytest.approx(in_camera, abs=0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"boxes": [(9, 0, 3, 5)]}, "x1 < x2"),
        ({"boxes": [(0, 0, float("nan"), 5)]}, "finite"),
        ({"boxes": [(5000, 0, 6000, 5)]}, "outside"),
        ({"boxes": [(0, 0, 1e300, 5)]}, "outside"),
        ({"hfov_deg": 180}, "hfov_deg"),
        ({"camera_heading_deg": 10}, "needs hfov_deg"),
        ({"hfov_deg": 40, "camera_pitch_deg": 10}, "need camera_heading_deg"),
        ({"min_scor": 0.3}, "min_scor"),
    ],
)
def test_a_bad_option_is_named(estimator, options, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        estimator.predict(SAMPLE, **options)
