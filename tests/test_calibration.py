import json
import tomllib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings

from airpose import Options
from airpose.errors import InvalidRequestError
from airpose.geometry import camera, rotations
from airpose.world.calibration import from_landmarks
from airpose.world.flights import place_of
from airpose.world.landmark_file import Landmarks, read_landmarks
from conftest import airpose
from strategies import generators
from test_world import CAMERA, DEMO, PLACE, flags

SIZE = (1920, 1080)
COLUMNS = ["name", "x", "y", "latitude_deg", "longitude_deg", "altitude_m"]


def random_camera(rng):
    hfov = rng.uniform(12, 90)
    angles = {
        "camera_heading_deg": rng.uniform(0, 360),
        "camera_pitch_deg": rng.uniform(-8, 8),
        "camera_roll_deg": rng.uniform(-3, 3),
    }
    return Options(hfov_deg=hfov, distortion=rng.uniform(-0.1, 0.03), **angles)


def landmarks_of(options, rng, low=(50, 200), high=(1870, 1000)):
    """Eight, across the picture, clicked with a pixel of noise."""
    pixels = np.column_stack([np.linspace(low[0], high[0], 8), rng.permutation(np.linspace(low[1], high[1], 8))])
    rays = camera.Lens.of(options, SIZE).rays(pixels) @ rotations.to_matrix(camera.world_from_camera(options)).T
    places = np.array([place_of(ray * rng.uniform(300, 3000), CAMERA.place) for ray in rays])
    return Landmarks(pixels + rng.normal(size=(8, 2)), places, list(range(2, 10)))


@given(generators)
def test_a_lens_distorts_as_opencv_does_and_knows_its_own_stretch(rng):
    lens, pixel = camera.Lens.of(random_camera(rng), SIZE), rng.uniform((200, 100), (1700, 1000))
    ray, matrix = lens.rays(pixel), np.array([[lens.focal_px, 0, 960], [0, lens.focal_px, 540], [0, 0, 1]])
    theirs = cv2.projectPoints(ray[None, [1, 2, 0]], np.zeros(3), np.zeros(3), matrix, np.array([lens.k1, 0, 0, 0]))[0]
    assert (theirs.ravel(), lens.pixels(ray)) == (pytest.approx(pixel, abs=1e-3),) * 2
    nudged = np.array([[1, 1e-6, 0], [1, 0, 1e-6]]) @ rotations.to_matrix(lens.camera_from_sight(pixel)).T
    assert lens.pixels_per_radian(pixel) == pytest.approx((lens.pixels(nudged) - pixel).T * 1e6, abs=1)


@settings(max_examples=25)
@given(generators)
def test_eight_landmarks_give_the_orientation_to_a_fifth_of_a_degree(rng):
    true = random_camera(rng)
    fit = from_landmarks(landmarks_of(true, rng), SIZE, CAMERA.place)
    found = Options(**fit.model_dump(exclude={"error_px", "uncertainty_deg"}))
    assert np.degrees(rotations.angle_between(*map(camera.world_from_camera, (true, found)))) < 0.2
    assert (fit.hfov_deg, fit.error_px) == (pytest.approx(true.hfov_deg, rel=0.02), pytest.approx(1.2, abs=0.9))


def test_landmarks_that_cannot_decide_or_that_disagree_are_refused():
    rng = np.random.default_rng(0)
    true = random_camera(rng)
    with pytest.raises(InvalidRequestError, match="cannot decide the camera's"):
        from_landmarks(landmarks_of(true, rng, (900, 500), (915, 505)), SIZE, CAMERA.place)
    mistyped = landmarks_of(true, rng)
    mistyped.places[3, :2] += 0.002
    with pytest.raises(InvalidRequestError, match="line 5"):
        from_landmarks(mistyped, SIZE, CAMERA.place)


ROW = [1210.5, 80, -33.94612, 151.17722, 1021]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("name,x,y,latitude_deg,longitude_deg,altitude_m\nmast,1210.5,80,-33.94612,151.17722,1021\n", "utf-8"),
        (
            "name;x;y;latitude_deg;longitude_deg;altitude_m\r\nTürme;1.210,5;80;-33,94612;151,17722;1.021\r\n;;;;;\r\n",
            "cp1252",
        ),
        (
            "sep=;\nname;X;Y ;Latitude_deg;longitude_deg;altitude_m\n"
            "é;1\u202f210,5;80;\u221233,94612;151,17722;1\xa0021",
            "utf-8-sig",
        ),
        (
            "name\tx\ty\tlatitude_deg\tlongitude_deg\taltitude_m\r\n塔\t1'210.5\t80\t-33.94612\t151.17722\t1,021\r\n",
            "utf-16",
        ),
        ('name,x,y,latitude_deg,longitude_deg,altitude_m\rшпиль,"1210,5",80,"-33,94612","151,17722",1021\r', "cp1251"),
        ("name,x,y,latitude_deg,longitude_deg,altitude_m\r\n管制塔,1210.5,80,-33.94612,151.17722,1021\r\n", "cp932"),
    ],
)
def test_a_spreadsheet_of_any_country_gives_the_same_landmarks(tmp_path, text, encoding):
    (tmp_path / "marks.csv").write_bytes(text.encode(encoding))
    pixels, places, _ = read_landmarks(tmp_path / "marks.csv")
    assert np.hstack([pixels, places]).tolist() == [ROW]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,1,2,47,5,8,5,400", "decimal comma"),
        ("a,1,2,147.5,8.5,400", "latitude_deg"),
        ("a,1,2,47.5,8.5", "altitude_m"),
    ],
)
def test_a_wrong_cell_is_named(tmp_path, row, cause):
    (tmp_path / "marks.csv").write_text(f"{','.join(COLUMNS)}\n{row}\n")
    with pytest.raises(InvalidRequestError, match=f"line 2.*{cause}"):
        read_landmarks(tmp_path / "marks.csv")


def test_the_command_prints_lines_for_the_cameras_file(tmp_path):
    rng = np.random.default_rng(1)
    pixels, places, _ = landmarks_of(true := random_camera(rng), rng)
    np.savetxt(
        tmp_path / "marks.csv", np.hstack([pixels, places]), "%.7f", ",", header=",".join(COLUMNS[1:]), comments=""
    )
    command = ["calibrate", "--landmarks", tmp_path / "marks.csv", "--size", *SIZE, *flags(**PLACE)]
    found = Options(**tomllib.loads(airpose(*command).stdout))
    assert (found.place, found.camera_heading_deg) == (CAMERA.place, pytest.approx(true.camera_heading_deg, abs=0.2))
    assert json.loads(airpose(*command, "--json").stdout)["hfov_deg"] == found.hfov_deg


def test_one_aircraft_on_a_straight_path_cannot_decide_a_calibration():
    traffic = ["--traffic", DEMO / "traffic.jsonl", "--start-time=2027-01-01T12:00:00Z", *flags(**PLACE)]
    assert (
        "cannot decide"
        in airpose("calibrate", DEMO / "tower.mp4", *traffic, "--camera-heading-deg=245", check=False).stderr
    )
