from itertools import pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given

from airpose import Options
from airpose.geometry import boxes, crops, rotations
from airpose.imaging.frames import Frame
from airpose.imaging.images import load_image
from airpose.pipeline.attitudes import Reading, attitude_fields
from airpose.results import Box
from airpose.tracking import Tracker
from airpose.tracking.association import Expected, associate
from airpose.tracking.attitude_filter import AttitudeFilter
from airpose.tracking.likeness import Likeness
from airpose.tracking.sweep import Sweep
from conftest import SAMPLE
from strategies import generators, quaternions
from video_accuracy import clip_figures


def degrees_between(first, second):
    return np.degrees(rotations.angle_between(first, second))


def tracked(estimator, frames, options=lambda number: Options()):
    tracker = Tracker()
    for number, pixels in enumerate(frames):
        yield tracker.step(estimator, pixels, options(number), number, number / 30)


@given(quaternions)
def test_a_rotation_vector_gives_its_rotation_back(quaternion):
    assert degrees_between(rotations.from_vector(rotations.to_vector(quaternion)), quaternion) < 1e-3


def all_alike(attitudes):
    return np.ones(len(attitudes))


@given(quaternions, generators)
def test_the_filter_learns_a_steady_turn_and_keeps_to_it_through_flipped_readings(start, rng):
    rates, flip, attitude_filter = np.radians([40, -10, 15]), rotations.from_euler([2, 0, 1]), AttitudeFilter()
    for frame in range(60):
        truth = rotations.compose(start, rotations.from_vector(rates * frame / 30))
        reading = rotations.compose(truth, rotations.from_vector(rng.normal(0, 0.03, 3)))
        readings = [reading, rotations.compose(flip, reading)][:: -1 if frame % 20 > 12 else 1]
        filtered = attitude_filter.update(1 / 30, np.array(readings), np.array([0.7, 0.3]), 0.05, all_alike)
        assert degrees_between(filtered.attitude, truth) < 9
    assert np.degrees(filtered.rates) == pytest.approx(np.degrees(rates), abs=15)
    assert degrees_between(filtered.alternative[0], rotations.compose(flip, truth)) < 9


def test_the_filter_gives_up_a_wrong_first_reading():
    wrong, right, attitude_filter = *rotations.from_euler([[1, 0, 0.5], [2, 0, -0.5]]), AttitudeFilter()
    for reading in [wrong] * 5 + [right] * 10:
        filtered = attitude_filter.update(1 / 30, reading[None], np.ones(1), 0.05, all_alike)
    assert degrees_between(filtered.attitude, right) < 1


@given(generators)
def test_boxes_are_paired_across_a_pan(rng):
    expected = np.tile(rng.permutation(12)[:4, None] * [150, 40] + rng.uniform(0, 30, (4, 2)), 2) + np.array(
        [0, 0, 40, 20]
    )
    pan, order = rng.uniform(-300, 300, 2), rng.permutation(4)
    pairs, _ = associate(
        Expected(expected, np.full(4, 32), np.ones((4, 4), bool), np.zeros(4, bool)),
        (expected + np.tile(pan, 2))[order],
        500,
    )
    assert pairs == {row: index for index, row in enumerate(order)}


def test_ids_survive_an_occlusion_and_a_jerk_of_the_camera(estimator):
    scene = cv2.copyMakeBorder(load_image(SAMPLE), 0, 0, 150, 150, cv2.BORDER_REPLICATE)
    frames = [scene] * 4 + [scene * 0] * 15 + [scene] * 5 + [np.roll(scene, 140, axis=1)] * 5
    results = list(tracked(estimator, frames))
    first, hidden, back, panned = (
        [a.track_id for a in sorted(results[n].aircraft, key=lambda a: a.box.x1)] for n in (3, 10, 23, 28)
    )
    assert (len(first), hidden, back, panned) == (3, [], first, first)


@pytest.fixture(scope="module")
def scripted(estimator):
    """Tracks a script with no network. For each frame of 1280x720, it lists each aircraft's x, width and yaw."""
    real = estimator.predict(SAMPLE)

    def aircraft(x, width, yaw_deg):
        turned = rotations.from_euler(np.radians([[[yaw_deg, 0, 0]] * 2]))
        [fields] = attitude_fields(turned, [Reading(8, (5, 5, 5), 0)], [(None, None)])
        attitude = real.aircraft[0].attitude.model_validate(fields["attitude"])
        box = Box(x1=max(x - width / 2, 0), y1=300 - width / 6, x2=min(x + width / 2, 1280), y2=300 + width / 6)
        return real.aircraft[0].model_copy(
            update={"box": box, "attitude": attitude, "score": 0.8, "detector_score": 0.55}
        )

    def track(script, options=lambda number: Options()):
        tracker, results = Tracker(), []
        for number, frame in enumerate(script):
            tracker.guidance(number / 30)
            found = real.model_copy(update={"aircraft": [aircraft(*own) for own in frame]})
            results.append(tracker.update(found, options(number), number, number / 30).aircraft)
        return results

    return track


@pytest.mark.parametrize("gap", [0, 3, 30])
@pytest.mark.parametrize(("x", "yaw_deg"), [(900, -90), (900, 90), (1235, -90)])
def test_an_aircraft_that_comes_after_another_has_left_gets_its_own_id_and_attitude(scripted, gap, x, yaw_deg):
    leaving = [[(x, 120, 90)] for x in range(1100, 1330, 8)]
    [newcomer] = scripted([*leaving, *[[]] * gap, [(x, 120, yaw_deg)]])[-1]
    assert (newcomer.track_id, round(newcomer.attitude.yaw_deg)) == (2, yaw_deg)


def test_an_aircraft_that_vanishes_lends_its_id_to_none_that_appears_elsewhere(scripted):
    assert scripted([[(400, 120, 90)]] * 9 + [[]] * 9 + [[(800, 120, 90)]])[-1][0].track_id == 2


def test_a_lone_aircraft_keeps_its_id_through_a_jerk_of_the_camera(scripted):
    assert scripted([[(400, 120, 90)]] * 9 + [[(800, 120, 90)]])[-1][0].track_id == 1


def test_a_large_aircraft_in_front_of_a_small_one_is_tracked_and_a_part_of_one_is_not(scripted):
    small, large = (640, 60, 90), (600, 700, -90)
    assert [aircraft.track_id for aircraft in scripted([[small]] * 5 + [[small, large]])[-1]] == [1, 2]
    assert [aircraft.track_id for aircraft in scripted([[large]] * 5 + [[large, small]])[-1]] == [1]


def test_a_speck_must_be_seen_twice_before_it_gets_a_track(scripted):
    near, far = (scripted([[(400, width, 90)]] * 3) for width in (100, 24))
    assert (len(near[0]), len(far[0]), len(far[2])) == (1, 0, 1)
    assert not any(scripted([[(400, 24, 90)], []] * 10))


def test_a_camera_that_turns_does_not_pass_for_an_aircraft_that_does(scripted):
    script = [[(640, 120, 90 - number)] for number in range(30)]
    [aircraft] = scripted(script, lambda number: Options(hfov_deg=10, camera_heading_deg=number))[-1]
    assert aircraft.world_attitude.heading_deg == pytest.approx(90, abs=0.1)
    assert aircraft.rates.yaw_deg_s == pytest.approx(0, abs=0.5)


def test_a_score_means_the_same_in_a_video_as_in_a_photo(estimator):
    in_photo = estimator.predict(SAMPLE).aircraft
    for result in tracked(estimator, [load_image(SAMPLE)] * 15):
        assert sorted(a.detector_score for a in result.aircraft) == sorted(a.detector_score for a in in_photo)
        assert [a.score for a in result.aircraft] == pytest.approx([a.score for a in in_photo], abs=0.02)


@pytest.mark.parametrize(("fps", "frames"), [(30, 12), (60, 12), (10, 4), (1, 1)])
def test_a_search_is_spread_over_frames_and_leaves_nothing_out(fps, frames):
    sweep = Sweep()
    first, *parts = (sweep.advance(12, number / fps) for number in range(frames + 2))
    assert (first, parts[0][0], parts[frames - 1][1], parts[frames][0]) == ((0, 1), 0, pytest.approx(1), 0)
    assert all(one[1] == other[0] for one, other in pairwise(parts[:frames]))


def test_a_track_keeps_an_aircraft_too_small_to_detect_afresh(estimator, flight):
    near = load_image(flight[0].path)

    def zoomed_out(scale):
        transform = np.array([[scale, 0, 1920 - 320 * scale], [0, scale, 1080 - 180 * scale]])
        return cv2.warpAffine(near, transform, (3840, 2160), borderMode=cv2.BORDER_REPLICATE)

    scales = np.geomspace(2.5, 0.25, 26)
    *_, last = tracked(estimator, map(zoomed_out, scales))
    assert [aircraft.track_id for aircraft in last.aircraft] == [1]
    assert estimator.predict(zoomed_out(scales[-1])).aircraft == []


def test_the_bearing_and_elevation_are_those_of_the_ray_through_the_box(estimator, flight):
    options = Options(hfov_deg=90, camera_heading_deg=350, camera_pitch_deg=0)
    *_, result = tracked(estimator, [load_image(flight[30].path)] * 3, lambda _: options)
    [aircraft] = result.aircraft
    right, down = (aircraft.box.x1 + aircraft.box.x2) / 2 - 320, (aircraft.box.y1 + aircraft.box.y2) / 2 - 180
    assert aircraft.bearing_deg == pytest.approx((350 + np.degrees(np.arctan2(right, 320))) % 360, abs=0.01)
    assert aircraft.elevation_deg == pytest.approx(np.degrees(np.arctan2(-down, np.hypot(320, right))), abs=0.01)


@pytest.mark.parametrize("clip", ["V_AIRPLANE_012", "V_AIRPLANE_042", "V_AIRPLANE_044"])
def test_real_aircraft_are_held_steadily(estimator, shared, clip):
    figures = clip_figures(estimator, shared / f"data/clips/{clip}.mp4")
    assert (figures.held >= 85, figures.ids <= 2, figures.change_p99_deg <= 5) == (True,) * 3, figures
    if clip == "V_AIRPLANE_012":  # it comes head-on
        assert (figures.toward >= 90, figures.jumps) == (True, 0), figures


@pytest.mark.parametrize("rate", [-0.004, 0, 0.004])
def test_growth_is_measured_by_the_picture_however_the_box_jumps(flight, rate):
    rng, picture, own_box = np.random.default_rng(0), load_image(flight[0].path), flight[0].aircraft[0].box

    def seen(step):
        transform = crops.scaling(0.25 * np.exp(rate * step), boxes.centre(own_box), (100 + step, 60))
        frame = Frame(crops.warp(picture, transform, (200, 120)))
        return frame, crops.apply_to_box(transform, own_box) + rng.normal(0, 2, 4)

    likeness = Likeness(*seen(0))
    assert sum(likeness.growth(*seen(step)) for step in range(1, 21)) == pytest.approx(20 * rate, abs=0.02)
    assert likeness.growth(Frame(np.zeros((120, 200, 3), np.uint8)), seen(0)[1]) is None


def test_birds_are_not_tracked(estimator, shared):
    assert clip_figures(estimator, shared / "data/clips/V_BIRD_017.mp4").with_a_track <= 5
