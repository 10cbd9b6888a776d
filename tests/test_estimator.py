import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from airpose import Estimator, Options
from airpose.attitude.bins import heaviest
from airpose.bundle import Bundle
from airpose.errors import InvalidRequestError, TooLargeError
from airpose.geometry import boxes, camera, crops, rotations
from airpose.imaging.frames import Frame
from airpose.imaging.images import load_image
from airpose.keypoints import KEYPOINTS
from airpose.pipeline import second_look
from airpose.pipeline.estimate import repeats
from airpose.pipeline.job import Guidance, Origin, Proposal
from airpose.pipeline.open_sky import speck_in_sky
from airpose.pipeline.sightings import Look, sight
from airpose.pipeline.views import views_of
from airpose_models.evaluation.scoring import measure, summarise
from conftest import SAMPLE, numbers
from strategies import generators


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


@pytest.mark.parametrize(("side", "is_cluttered", "expected"), [(20, False, 1), (20, True, 0), (90, False, 0)])
def test_only_a_small_find_in_a_plain_sky_gets_the_benefit_of_the_doubt(side, is_cluttered, expected):
    rng, box = np.random.default_rng(0), np.array([200, 150, 200 + side, 150 + side // 2])
    ground = rng.integers(256, size=(40, 60, 3)).repeat(10, 0).repeat(10, 1) if is_cluttered else 170
    pixels = (ground + rng.normal(0, 8, (400, 600, 3))).clip(0, 255).astype(np.uint8)
    pixels[box[1] : box[3], box[0] : box[2]] = 30
    assert speck_in_sky(Frame(pixels), box.astype(float)) == expected


def test_the_sky_offset_adds_to_a_specks_logit(tmp_path):
    sky, logits = cv2.circle(np.full((200, 300, 3), 180, np.uint8), (150, 100), 6, (40, 40, 40), -1), []
    bundle = Bundle.open().copy_to(tmp_path / "bundle")
    for offset in (4, 6):
        bundle.manifest.model_copy(update={"sky_offset": offset}).write(bundle.folder)
        [speck] = Estimator(bundle.folder).predict(sky, boxes=[(140, 90, 160, 110)]).aircraft
        logits.append(np.log(speck.score / (1 - speck.score)))
    assert logits[1] - logits[0] == pytest.approx(2, abs=0.1)


def test_a_speck_is_uncertain(estimator, renders):
    bounds = []
    for image in renders[:12]:
        box = image.aircraft[0].box
        scale = 8 / (box[2:] - box[:2]).max()
        tiny = cv2.resize(load_image(image.path), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        bounds.append(estimator.predict(tiny, boxes=[box * scale]).aircraft[0].attitude.uncertainty_deg)
    assert np.median(bounds) > 60


def test_a_large_frame_is_searched_in_tiles_unless_a_request_or_the_estimator_says_otherwise(estimator, monkeypatch):
    sky = np.full((1080, 1920, 3), 180, np.uint8)
    counts, detect = [], estimator.backend.detect
    monkeypatch.setattr(estimator.backend, "detect", lambda images: counts.append(len(images)) or detect(images))
    for image, options, views in [(sky, {}, 5), (sky, {"detector_scale": 1}, 1), (sky[:600, :900], {}, 1)]:
        counts.clear()
        estimator.predict(image, **options)
        assert sum(counts) == views
    assert Estimator(detector_scale=3).prepare(SAMPLE, Options()).options.detector_scale == 3
    assert len(estimator.predict(SAMPLE, detector_scale=4).aircraft) == 3  # up close, no wing passes for an aircraft


def test_a_crowd_is_found(estimator):
    crowd = np.tile(cv2.resize(load_image(SAMPLE), (384, 216), interpolation=cv2.INTER_AREA), (4, 5, 1))
    assert 55 <= len(estimator.predict(crowd).aircraft) <= 60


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


def test_options_raise_the_projects_own_errors():
    with pytest.raises(InvalidRequestError, match="min_score"):
        Options(min_score=2)
    with pytest.raises(TooLargeError, match="256"):
        Options(boxes=[(0, 0, 1, 1)] * 257)


def test_a_photos_exif_stands_in_for_the_lens(estimator):
    exif, file = Image.Exif(), io.BytesIO()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 26
    Image.open(SAMPLE).resize((1200, 900)).save(file, "JPEG", exif=exif)
    own, pixels = estimator.predict(file.getvalue(), camera_heading_deg=5), load_image(file.getvalue())
    assert own.image.hfov_deg == pytest.approx(67.3, abs=0.1)
    assert own == estimator.predict(pixels, hfov_deg=own.image.hfov_deg, camera_heading_deg=5)
    assert estimator.predict(file.getvalue(), hfov_deg=5).image.hfov_deg == 5
    assert estimator.predict(pixels).image.hfov_deg is None


@pytest.mark.parametrize(("mirror", "turn"), [(True, 0.0), (False, 0.7), (True, -1.1)])
def test_a_mirrored_or_turned_look_is_brought_back_to_the_image(estimator, renders, mirror, turn):
    looks = [Look(Frame(image.path), image.aircraft[0].rough_outline(), mirror, turn) for image in renders[:16]]
    labels = [image.aircraft[0] for image in renders[:16]]
    seen = sight(estimator.backend, looks, estimator.bundle.manifest.pose_input)
    attitudes = heaviest(seen.bins.quaternions, seen.bins.weights)
    assert np.median(np.degrees(rotations.angle_between(attitudes, [label.attitude for label in labels]))) < 20
    tip = KEYPOINTS.index("left_wing_tip")
    misses = [
        np.linalg.norm(own[tip] - label.points[tip]) / boxes.long_side(label.box)
        for own, label in zip(seen.points, labels, strict=True)
    ]
    assert np.median(misses) < 0.1


def test_a_doubtful_new_aircraft_gets_a_second_look_and_a_followed_one_does_not(estimator, monkeypatch):
    monkeypatch.setattr(second_look, "_SURE_WEIGHT", 2)  # so that every aircraft is in doubt
    twice = estimator.predict(SAMPLE).aircraft
    followed = Proposal(np.array(twice[0].box.xyxy), Origin.FOLLOWED, twice[0].detector_score)
    [guided] = estimator.run([estimator.prepare(SAMPLE, Options(), Guidance([followed]))])
    monkeypatch.setattr(second_look, "_SURE_WEIGHT", 0)
    once = estimator.predict(SAMPLE).aircraft
    assert [aircraft.attitude for aircraft in guided.aircraft] == [
        once[0].attitude,
        twice[1].attitude,
        twice[2].attitude,
    ]
    for one, two in zip(once, twice, strict=True):
        assert 0.05 < degrees_off(one.attitude, two.attitude.quaternion.wxyz) < 10


def test_a_watched_place_is_searched_outside_the_sweep(estimator):
    frame = np.full((1080, 1920, 3), (90, 150, 230), np.uint8)
    frame[800:900, 1600:1800] = cv2.resize(load_image(SAMPLE), (200, 100), interpolation=cv2.INTER_AREA)

    def found(guidance):
        return [own.box for own in estimator.run([estimator.prepare(frame, Options(), guidance)])[0].aircraft]

    assert found(Guidance(sweep=(0, 0))) == []
    assert found(Guidance(sweep=(0, 0), watched=[np.array([1700, 850])])) == found(Guidance()) != []


def test_a_far_aircraft_with_and_without_its_wings_is_one_and_a_near_one_may_hide_another():
    far = np.array([[565, 327, 597, 337], [572, 332, 591, 337], [600, 327, 632, 337]], float)
    assert repeats(far).tolist() == [False, True, False]
    assert not repeats(5 * far).any()


@pytest.mark.parametrize(("size", "rows"), [((1920, 1080), 2), ((2560, 1080), 2), ((5760, 1080), 1), ((7680, 1080), 1)])
def test_a_panorama_gets_its_four_tiles_in_one_row(size, rows):
    tiles = views_of(size, (448, 288), 2)[1:]
    assert (len(tiles), len({tile.transform[1, 2] for tile in tiles})) == (4, rows)


@given(st.tuples(st.integers(1, 9000), st.integers(1, 9000)), st.integers(2, 8), generators)
def test_a_small_aircraft_lies_whole_in_some_tile_wherever_it_is(size, scale, rng):
    tiles = views_of(size, (448, 288), scale)[1:]
    side = np.minimum(24 / tiles[0].transform.diagonal()[:2], size)
    corner = rng.random(2) * (size - side)
    seen = [crops.apply_to_box(tile.transform, [*corner, *(corner + side)]) for tile in tiles]
    rooms = [tile.limits.clip(-1, (449, 289, 449, 289)) for tile in tiles]
    assert any((box[:2] > room[:2]).all() and (box[2:] < room[2:]).all() for box, room in zip(seen, rooms, strict=True))
