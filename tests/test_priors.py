"""Which reading of a silhouette is reported."""

import cv2
import numpy as np
import pytest
from hypothesis import given

from airpose import Options
from airpose.attitude import priors
from airpose.geometry import crops, rotations
from airpose.imaging.images import load_image
from airpose.keypoints import MIRROR_ORDER
from airpose.pipeline.attitudes import Reading, attitude_fields
from airpose.pipeline.estimate import estimate
from airpose.pipeline.job import Origin, Proposal
from airpose.pipeline.settle import settle
from airpose.pipeline.solve import solve
from airpose.tracking.background import Background
from conftest import SAMPLE
from strategies import generators, quaternions

LEVEL = np.array([0.0, 0, 1])


def turned(*degrees):
    return rotations.from_euler(np.radians(degrees))


def chosen_deg(pictured, extent_px, **known):
    readings, weights = priors.readings_of(turned(*pictured), turned(*pictured), 0, extent_px)
    best = readings[(weights * priors.plausibility(readings, priors.Known(**known))).argmax()]
    return np.degrees(rotations.to_euler(best)).round().tolist()


@given(quaternions)
def test_a_twin_has_the_same_silhouette(estimator, attitude):
    shape = estimator.bundle.shapes.mean[0]
    own, twin = (shape @ rotations.to_matrix(each).T for each in (attitude, priors.twin_of(attitude)))
    assert twin[MIRROR_ORDER, 1:] == pytest.approx(own[:, 1:], abs=1e-6)


@pytest.mark.parametrize("known", [{"growth": 4}, {"course": np.array([-1.0, 0, 0])}])
def test_a_far_aircraft_flies_the_way_that_it_moves_and_a_near_one_may_be_pushed_back(known):
    assert chosen_deg((10, 0, 0), 35, down=LEVEL, **known) == [170, 0, 0]
    assert chosen_deg((10, 0, 0), 200, down=LEVEL, **known) == [10, 0, 0]


def test_a_growth_that_may_be_chance_does_not_overrule_the_picture():
    assert chosen_deg((10, 0, 0), 20, down=LEVEL, growth=2) == [10, 0, 0]


def test_an_aircraft_flies_nose_first_against_the_background():
    left, right = priors.plausibility(
        np.array([turned(-90, 0, 0), turned(90, 0, 0)]), priors.Known(drift=np.array([1.5, 0]))
    )
    assert right > 20 * left


def test_a_crab_and_an_inverted_pass_are_reported_as_they_are():
    assert chosen_deg((70, 0, 0), 40, down=LEVEL, course=np.array([0, 1.0, 0])) == [70, 0, 0]
    assert chosen_deg((90, 0, 170), 40, down=LEVEL) == [90, 0, 170]


def test_a_far_aircraft_in_a_photo_is_upright_for_the_cameras_pitch_and_its_sides_follow(estimator):
    def settled(pitch_deg):
        job = estimator.prepare(SAMPLE, Options(hfov_deg=1, camera_heading_deg=0, camera_pitch_deg=pitch_deg))
        box = np.array(estimator.predict(SAMPLE).aircraft[0].box.xyxy)
        finds = estimate(estimator.backend, [job], [[Proposal(box, Origin.GIVEN)]], estimator.bundle.manifest)
        poses = solve(finds.seen, finds.box, estimator.bundle.shapes)
        poses.attitude[0], poses.extent_px[0], poses.alternative_probability[0] = turned(90, 0, 40), 40, 0
        settle([job], finds, poses)
        return round(np.degrees(rotations.to_euler(poses.attitude[0]))[2]), poses.points[0]

    (from_above, points), (from_below, swapped) = settled(-40), settled(40)
    assert (from_above, from_below) == (40, -40)
    assert swapped == pytest.approx(points[MIRROR_ORDER])


def test_the_background_shows_a_pan_and_a_zoom_and_a_plain_sky_shows_nothing():
    scene = cv2.resize(np.random.default_rng(0).integers(256, size=(30, 50, 3), dtype=np.uint8), (1280, 720))
    background, nothing, moved = Background(), np.zeros((0, 4)), crops.scaling(1.02, (640, 360), (660, 350))
    assert background.shift(scene, nothing) is None
    found = background.shift(crops.warp(scene, moved, (1280, 720)), nothing)
    assert crops.apply(found, [(100, 100), (900, 600)]) == pytest.approx(
        crops.apply(moved, [(100, 100), (900, 600)]), abs=1
    )
    sky = np.full_like(load_image(SAMPLE), 180)
    assert [background.shift(sky, nothing) for _ in range(2)] == [None, None]


@given(generators)
def test_each_angles_uncertainty_is_the_spread_that_the_bodys_axes_give_it(rng):
    attitude, spreads = (
        turned(rng.uniform(-150, 150), rng.uniform(-50, 50), rng.uniform(-150, 150)),
        rng.uniform(1, 3, 3),
    )
    [fields] = attitude_fields(np.array([[attitude] * 2]), [Reading(9, spreads.tolist(), 0)], [(None, None)])
    shaken = rotations.compose(attitude, rotations.from_vector(np.radians(rng.normal(0, spreads, (4000, 3)))))
    found = [fields["attitude"][f"{name}_uncertainty_deg"] for name in ("yaw", "pitch", "roll")]
    assert found == pytest.approx(np.degrees(rotations.to_euler(shaken)).std(0), rel=0.1)


def test_a_doubt_about_the_heading_leaves_the_bank_sure():
    readings = np.array([[turned(10, 0, 0), turned(170, 0, 0)]])
    [fields] = attitude_fields(readings, [Reading(160, (3, 2, 4), 0.4)], [(None, turned(0, 0, 0))])
    world = fields["world_attitude"]
    assert (world["heading_uncertainty_deg"], world["roll_uncertainty_deg"]) == (160, 3)


@pytest.mark.parametrize(
    ("angles", "pointing", "words"),
    [
        ((130, 4, -12), turned(0, 0, 0), "Flying right and toward you, nose up 4°, banking left 12°, seen from below"),
        ((-90, 10, 0), None, "Flying left"),
        ((0, 80, 0), None, "Flying up the picture, seen from above"),
    ],
)
def test_an_attitude_in_plain_words(angles, pointing, words):
    assert (
        attitude_fields(np.array([[turned(*angles)] * 2]), [Reading(9, (1, 1, 1), 0)], [(None, pointing)])[0]["view"]
        == words
    )
