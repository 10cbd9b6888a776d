import json

import av
import cv2
import numpy as np
import pytest
from hypothesis import given

from airpose import Options
from airpose.geometry import rotations
from airpose.imaging.images import load_image
from airpose.tracking import Tracker
from airpose.tracking.association import associate
from airpose.tracking.attitude_filter import AttitudeFilter
from airpose.video import track_video
from airpose.video.sources import read_file
from airpose.video.writing import video_writer
from conftest import SAMPLE, airpose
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


@given(quaternions, generators)
def test_the_filter_learns_a_steady_turn_and_keeps_to_it_through_flipped_readings(start, rng):
    rates, flip, attitude_filter = np.radians([40, -10, 15]), rotations.from_euler([2, 0, 1]), AttitudeFilter()
    for frame in range(60):
        truth = rotations.compose(start, rotations.from_vector(rates * frame / 30))
        reading = rotations.compose(truth, rotations.from_vector(rng.normal(0, 0.03, 3)))
        readings = [reading, rotations.compose(flip, reading)][:: -1 if frame % 20 > 12 else 1]
        filtered = attitude_filter.update(1 / 30, np.array(readings), np.array([0.7, 0.3]), 0.05)
        assert degrees_between(filtered.attitude, truth) < 9
    assert np.degrees(filtered.rates) == pytest.approx(np.degrees(rates), abs=15)
    assert degrees_between(filtered.alternative[0], rotations.compose(flip, truth)) < 9


def test_the_filter_gives_up_a_wrong_first_reading():
    wrong, right, attitude_filter = *rotations.from_euler([[1, 0, 0.5], [2, 0, -0.5]]), AttitudeFilter()
    for reading in [wrong] * 5 + [right] * 10:
        filtered = attitude_filter.update(1 / 30, reading[None], np.ones(1), 0.05)
    assert degrees_between(filtered.attitude, right) < 1


@given(generators)
def test_boxes_are_paired_across_a_pan(rng):
    expected = np.tile(rng.permutation(12)[:4, None] * [150, 40] + rng.uniform(0, 30, (4, 2)), 2) + np.array(
        [0, 0, 40, 20]
    )
    pan, order = rng.uniform(-300, 300, 2), rng.permutation(4)
    pairs, _ = associate(expected, np.full(4, 32), (expected + np.tile(pan, 2))[order], 500)
    assert pairs == {row: index for index, row in enumerate(order)}


def test_ids_survive_an_occlusion_and_a_jerk_of_the_camera(estimator):
    scene = cv2.copyMakeBorder(load_image(SAMPLE), 0, 0, 150, 150, cv2.BORDER_REPLICATE)
    frames = [scene] * 4 + [scene * 0] * 15 + [scene] * 5 + [np.roll(scene, 140, axis=1)] * 5
    results = list(tracked(estimator, frames))
    first, hidden, back, panned = (
        [a.track_id for a in sorted(results[n].aircraft, key=lambda a: a.box.x1)] for n in (3, 10, 23, 28)
    )
    assert (len(first), hidden, back, panned) == (3, [], first, first)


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


def test_the_command_prints_every_frame_of_a_flight_and_draws_it(flight, flight_video, tmp_path):
    drawn = tmp_path / "12:30.mp4"
    results = list(
        map(
            json.loads, airpose("track", flight_video, "--json", "--draw", drawn.name, cwd=tmp_path).stdout.splitlines()
        )
    )
    assert [(result["frame"], round(30 * result["time_s"])) for result in results] == [(n, n) for n in range(60)]
    assert {aircraft["track_id"] for result in results for aircraft in result["aircraft"]} == {1}
    found = [list(result["aircraft"][0]["attitude"]["quaternion"].values()) for result in results[2:]]
    assert np.median(degrees_between(found, [image.aircraft[0].attitude for image in flight[2:]])) < 12
    assert len(list(read_file(drawn))) == 60
    assert "last yaw" in airpose("track", drawn).stdout


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_uneven_frame_times_and_odd_sizes_are_kept(tmp_path, suffix):
    times = [0, 0.02, 0.5, 0.53, 1.4]
    with video_writer(tmp_path / f"a{suffix}") as write:
        for time_s in times:
            write(np.zeros((51, 75, 3), np.uint8), time_s)
    assert [frame.time_s for frame in read_file(tmp_path / f"a{suffix}")] == pytest.approx(times, abs=0.002)


def test_a_phones_rotation_is_applied(estimator, tmp_path):
    upright = load_image(SAMPLE)
    with av.open(tmp_path / "portrait.mp4", "w") as video:
        stream = video.add_stream("libx264", 30)
        stream.width, stream.height = upright.shape[:2]
        stream.set_display_rotation(-90)  # a player turns it clockwise
        video.mux(stream.encode(av.VideoFrame.from_ndarray(np.rot90(upright).copy(), "rgb24")) + stream.encode())
    [(pixels, _)] = track_video(estimator, tmp_path / "portrait.mp4")
    assert np.abs(pixels - upright.astype(int)).mean() < 6


def test_a_bad_video_is_named_and_is_never_drawn_over(flight_video, tmp_path):
    (tmp_path / "notes.mp4").write_text("words")
    assert "cannot read" in airpose("track", tmp_path / "notes.mp4", check=False).stderr
    assert "overwrite" in airpose("track", flight_video, "--draw", flight_video, check=False).stderr


@pytest.mark.parametrize("clip", ["V_AIRPLANE_012", "V_AIRPLANE_042", "V_AIRPLANE_044"])
def test_real_aircraft_are_held_steadily(estimator, shared, clip):
    figures = clip_figures(estimator, shared / f"data/clips/{clip}.mp4")
    assert (figures.held >= 85, figures.ids <= 2, figures.change_p99_deg <= 5) == (True,) * 3, figures


def test_birds_are_not_tracked(estimator, shared):
    assert clip_figures(estimator, shared / "data/clips/V_BIRD_017.mp4").with_a_track <= 10
