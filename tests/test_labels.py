import json

import numpy as np
import pytest
from hypothesis import assume, given

from airpose.errors import TrainingInputError
from airpose.geometry import boxes, crops, rotations
from airpose_models.data.coarse_views import CoarseView
from airpose_models.data.label_files import read_labels, write_labels
from airpose_models.data.labels import AircraftLabel, LabelledImage, PointState
from airpose_models.rendering.airframe_designs import random_design
from airpose_models.rendering.airframes import build_airframe
from strategies import generators, quaternions

LANDMARKS = build_airframe(random_design(np.random.default_rng(0), "airliner")).landmarks


def projected(attitude):
    seen = LANDMARKS @ rotations.to_matrix(attitude).T + [3, 0, 0]
    return 900 * seen[:, 1:] / seen[:, :1]


@given(quaternions, generators)
def test_a_mirror_and_a_turn_keep_the_attitude_true_to_the_points(attitude, rng):
    label = AircraftLabel(boxes.bounding(projected(attitude)), projected(attitude), attitude=attitude)
    moved = label.moved(crops.mirror_and_turn(rng.random() < 0.5, rng.uniform(-4, 4)), label.points)
    assert moved.points == pytest.approx(projected(moved.attitude))


@pytest.mark.parametrize("single", [True, False])
@pytest.mark.parametrize("hidden", [PointState.HIDDEN, PointState.GUESSED])
def test_labels_survive_their_file(tmp_path, single, hidden):
    states = np.resize([PointState.VISIBLE, hidden, PointState.ABSENT, PointState.OUTSIDE, PointState.UNLABELLED], 14)
    label = AircraftLabel(
        np.array([1, 2, 30, 40.5]), np.arange(28).reshape(14, 2) / 4, states, "large", np.full(4, 0.5)
    )
    write_labels(tmp_path, [LabelledImage(tmp_path / "é.jpg", (label,), "val", single)])
    [image] = read_labels(tmp_path)
    [read] = image.aircraft
    assert (image.path, image.split, image.single, read.size) == (tmp_path / "é.jpg", "val", single, "large")
    for field in ("box", "states", "attitude"):
        assert getattr(read, field).tolist() == getattr(label, field).tolist()
    assert (read.points[read.placed] == label.points[label.placed]).all()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "labels.json").write_text('[{"file": "é.jpg",\r\n "box_xyxy": [1, 2, 3, 4]}]', encoding)
    assert read_labels(tmp_path)[0].path.name == "é.jpg"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"box_xyxy": [5, 2, 3, 4]}, "box_xyxy: a box is"),
        ({"box_xyxy": [1, 2, 3, 4], "keypoints": {"beak": [1, 2, "visible"]}}, "beak.*unknown keypoint"),
        ({"box_xyxy": [1, 2, 3, 4], "attitude_wxyz": [0, 0, 0, 0]}, "attitude_wxyz"),
        ({"box": [1, 2, 3, 4]}, "neither box_xyxy nor boxes_xyxy"),  # a typo must not pass for an empty scene
    ],
)
def test_a_bad_label_is_named(tmp_path, fields, cause):
    (tmp_path / "labels.json").write_text(json.dumps([{"file": "a.jpg"} | fields]))
    with pytest.raises(TrainingInputError, match=cause):
        read_labels(tmp_path)


def test_the_lists_for_each_box_survive_their_file_and_must_be_whole(tmp_path):
    lists = {
        "difficult": [False, True],
        "truncated": [False, True],
        "views": [{"nose_clock": 3, "flying": "away"}, None],
    }
    record = {"file": "a.jpg", "boxes_xyxy": [[1, 2, 3, 4]] * 2} | lists
    (tmp_path / "labels.json").write_text(json.dumps([record]))
    write_labels(tmp_path, read_labels(tmp_path))
    assert lists.items() <= json.loads((tmp_path / "labels.json").read_text())[0].items()
    (tmp_path / "labels.json").write_text(json.dumps([record | {"difficult": [True]}]))
    with pytest.raises(TrainingInputError, match="2 boxes, but 1 entries in difficult"):
        read_labels(tmp_path)


@given(quaternions, generators)
def test_a_mirror_and_a_turn_keep_a_coarse_view_true_to_the_attitude(attitude, rng):
    view = CoarseView(nose_clock=rng.uniform(0, 12), seen_from="above")
    label = AircraftLabel(np.arange(4.0), attitude=attitude, view=view)
    moved = label.moved(crops.mirror_and_turn(rng.random() < 0.5, rng.uniform(-4, 4)), label.points)
    assume(abs(rotations.to_matrix(attitude)[0, 2]) > 1e-6)
    assert moved.view.agrees_with(moved.attitude) == view.agrees_with(attitude)
