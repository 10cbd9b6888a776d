import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

from airpose.errors import TrainingInputError
from airpose.geometry import boxes
from airpose.imaging import frames
from airpose.imaging.images import save_image
from airpose.keypoints import KEYPOINTS
from airpose_models.data.formats import read_photos
from airpose_models.data.labels import PointState
from airpose_models.data.sources import Sources
from airpose_models.weights import Role, read_preset, read_weights
from conftest import ROOT, SAMPLE, airpose

NAMES = ["Right Wing Tip", "nose", "left-wing-tip", "tail", "fin_tip", "_nose_gear"]
TRIPLES = [150, 60, 2, 20, 50, 2, 60, 70, 1, 180, 45, 2, 170, 20, 2, 30, 80, 2]
PLACES = {
    "right_wing_tip": [150, 60],
    "nose": [20, 50],
    "left_wing_tip": [60, 70],
    "tail_cone": [180, 45],
    "fin_tip": [170, 20],
}
BOX = [10, 10, 190, 90]


def photo(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_image(path, np.zeros((100, 200, 3), np.uint8))
    return path


def places(label):
    return {KEYPOINTS[index]: label.points[index].round(3).tolist() for index in np.flatnonzero(label.states)}


def coco(path, annotations, categories=None, **image):
    path.parent.mkdir(parents=True, exist_ok=True)
    images = [{"id": 7, "file_name": "a.jpg", "width": 200, "height": 100} | image]
    categories = categories or [{"id": 1, "name": "aircraft", "keypoints": NAMES}]
    annotations = [{"image_id": 7, "category_id": 1} | own for own in annotations]
    path.write_text(json.dumps({"images": images, "categories": categories, "annotations": annotations}))
    return path


def test_a_cvat_export_gives_its_splits_and_its_points_by_name(tmp_path):
    for subset in ("Train", "Validation"):
        photo(tmp_path / "images" / subset / "a.jpg")
        skeleton = {"keypoints": TRIPLES, "bbox": [20, 20, 160, 60], "attributes": {"size": "Large", "occluded": False}}
        coco(tmp_path / f"annotations/person_keypoints_{subset}.json", [skeleton])
    train, val = read_photos(tmp_path)
    assert [(image.split, image.path.parent.name) for image in (train, val)] == [
        ("train", "Train"),
        ("val", "Validation"),
    ]
    [label] = train.aircraft
    assert (places(label), label.size, label.box.tolist(), label.loose) == (PLACES, "large", [20, 20, 180, 70], False)
    assert label.states[KEYPOINTS.index("left_wing_tip")] == PointState.GUESSED
    mirrored = label.moved(np.array([[-1, 0, 200], [0, 1, 0], [0, 0, 1.0]]), label.points)
    assert places(mirrored)["left_wing_tip"] == [50, 60]


LABEL_STUDIO = [{"id": 0, "name": "Flugzeug"}, {"id": 1, "name": "default", "keypoints": NAMES}]


def test_label_studios_skeleton_joins_its_rectangle(tmp_path):
    photo(tmp_path / "images/3f2a-a.jpg")
    annotations = [{"category_id": 0, "bbox": [10, 10, 180, 80]}, {"keypoints": TRIPLES, "bbox": [20, 20, 160, 60]}]
    coco(tmp_path / "result.json", annotations, LABEL_STUDIO, file_name="..\\..\\media\\upload\\1\\3f2a-a.jpg")
    [label] = read_photos(tmp_path)[0].aircraft
    assert (places(label), label.box.tolist()) == (PLACES, BOX)


def test_label_studios_one_skeleton_for_two_aircraft_is_shared_out(tmp_path):
    photo(tmp_path / "a.jpg")
    annotations = [{"category_id": 0, "bbox": box} for box in ([10, 40, 60, 45], [140, 10, 50, 60])]
    coco(tmp_path / "result.json", [*annotations, {"keypoints": TRIPLES, "bbox": [20, 20, 160, 60]}], LABEL_STUDIO)
    first, second = map(places, read_photos(tmp_path)[0].aircraft)
    assert (set(first), first | second) == ({"nose", "left_wing_tip"}, PLACES)


def test_boxes_alone_are_read_and_other_things_are_not(tmp_path):
    photo(tmp_path / "a.jpg")
    categories = [{"id": 1, "name": "Airplanes"}, {"id": 2, "name": "dog", "keypoints": ["nose", "tail", "paw"]}]
    coco(tmp_path / "c.json", [{"bbox": [10, 10, 180, 80]}, {"category_id": 2, "bbox": [1, 1, 5, 5]}], categories)
    [label] = read_photos(tmp_path / "c.json")[0].aircraft
    assert (label.box.tolist(), places(label)) == (BOX, {})


def test_a_few_points_without_a_box_only_say_where_the_aircraft_is(tmp_path):
    photo(tmp_path / "a.jpg")
    coco(
        tmp_path / "c.json",
        [{"keypoints": [0, 0, 0, 20, 50, 2, 0, 0, 0, 180, 50, 2, *[0] * 6], "bbox": [20, 50, 160, 0]}],
    )
    [label] = read_photos(tmp_path)[0].aircraft
    assert (label.loose, boxes.centre(label.box).tolist(), set(places(label))) == (
        True,
        [100, 50],
        {"nose", "tail_cone"},
    )


@pytest.mark.parametrize(
    ("annotation", "others", "cause"),
    [
        ({"bbox": [10, 10, -5, 20]}, {}, r"annotations\[0\] \(a.jpg\): bbox: .* no area"),
        ({"bbox": [300, 10, 5, 20]}, {}, "bbox: .* outside the 200x100 image"),
        ({"bbox": [1, 1, "wide", 20]}, {}, r"annotations\[0\]: bbox.2"),
        ({}, {}, "bbox: it needs"),
        ({"bbox": BOX, "keypoints": TRIPLES[:-3]}, {}, "keypoints: 15 numbers"),
        ({"bbox": BOX, "keypoints": [900, *TRIPLES[1:]]}, {}, "right_wing_tip is visible at 900,60"),
        ({"bbox": BOX, "keypoints": [*TRIPLES[:2], 3, *TRIPLES[3:]]}, {}, "Right Wing Tip has the flag 3"),
        ({"bbox": BOX, "image_id": 8}, {}, "image_id: there is none with the id 8"),
        ({"bbox": BOX}, {"file_name": "b.jpg"}, r"images\[0\]: file_name: b.jpg is not in"),
        ({"bbox": BOX}, {"width": 400, "height": 200}, "400x200, but .* is 200x100"),
        ({"bbox": BOX}, {"categories": [{"id": 1, "name": "jet", "keypoints": ["nose", "lft_wing"]}]}, "'lft_wing'"),
    ],
)
def test_a_bad_coco_label_is_named_by_file_and_field(annotation, others, cause, tmp_path):
    photo(tmp_path / "a.jpg")
    with pytest.raises(TrainingInputError, match=rf"c\.json: .*{cause}"):
        read_photos(coco(tmp_path / "c.json", [annotation], **others))


def test_classes_that_may_or_may_not_be_aircraft_are_asked_about(tmp_path):
    photo(tmp_path / "a.jpg")
    categories = [{"id": 1, "name": "A320"}, {"id": 2, "name": "bird"}]
    with pytest.raises(TrainingInputError, match="which of 'A320', 'bird' are aircraft"):
        read_photos(coco(tmp_path / "c.json", [{"bbox": BOX}, {"bbox": BOX, "category_id": 2}], categories))


def test_all_faults_are_reported_at_once_before_anything_is_written(tmp_path):
    photo(tmp_path / "a.jpg")
    coco(tmp_path / "c.json", [{"bbox": [1, 1, 0, 0]}, {"bbox": BOX}, {"bbox": BOX, "category_id": 5}])
    done = airpose("train", "--data", tmp_path, "--from", "shipped", "--out", tmp_path / "run", check=False)
    assert (done.returncode, (tmp_path / "run").exists()) == (1, False)
    assert all(part in done.stderr for part in ("2 faults", "annotations[0]", "annotations[2]"))


def test_a_photo_that_is_cut_short_is_found_before_training(tmp_path):
    (tmp_path / "a.jpg").write_bytes(SAMPLE.read_bytes()[:9000])
    (tmp_path / "labels.json").write_text(json.dumps([{"file": "a.jpg", "box_xyxy": BOX}]))
    with pytest.raises(TrainingInputError, match=r"a\.jpg: .*truncated"):
        Sources.read(photos=[tmp_path])


def test_a_photo_that_one_set_validates_on_is_not_trained_on_through_another(tmp_path):
    photo(tmp_path / "a.jpg")
    sources = Sources.read(photos=[coco(tmp_path / name, [{"bbox": BOX}]) for name in ("all.json", "val.json")])
    assert (sources.photo_sets, len(sources.validation)) == ([[], []], 1)


def test_labels_that_would_all_be_left_unused_are_refused(tmp_path):
    photo(tmp_path / "a.jpg")
    with pytest.raises(TrainingInputError, match="all of the split test"):
        Sources.read(photos=[coco(tmp_path / "test_flights.json", [{"bbox": BOX}])])


def test_two_drafts_in_one_folder_are_not_both_read(tmp_path):
    photo(tmp_path / "a.jpg")
    for name in ("pre.json", "result.json"):
        coco(tmp_path / name, [{"bbox": BOX}])
    with pytest.raises(TrainingInputError, match=r"both pre\.json and result\.json"):
        read_photos(tmp_path)


JSON_VALUES = st.recursive(
    st.none() | st.integers(-3, 300) | st.floats() | st.text(max_size=3), lambda inner: st.lists(inner, max_size=19)
)


@pytest.fixture(scope="module")
def folder_with_photo(tmp_path_factory):
    return photo(tmp_path_factory.mktemp("fuzz") / "a.jpg").parent


@given(st.sampled_from(["bbox", "keypoints", "image_id", "category_id", "iscrowd", "attributes"]), JSON_VALUES)
def test_any_value_in_an_annotation_gives_sound_labels_or_a_clear_error(folder_with_photo, field, value):
    try:
        [image] = read_photos(coco(folder_with_photo / "c.json", [{"bbox": BOX, "keypoints": TRIPLES, field: value}]))
    except TrainingInputError as error:
        assert "c.json: " in str(error)
    else:
        assert all(boxes.area(label.box) > 0 and np.isfinite(label.points).all() for label in image.aircraft)


YOLO_LINE = " ".join(map(str, [0, 0.5, 0.5, 0.9, 0.8, *(np.reshape(TRIPLES, (-1, 3)) / (200, 100, 1)).ravel()]))


def yolo(folder, text=YOLO_LINE, **changes):
    for split in ("train", "val"):
        photo(folder / "images" / split / "a.b.jpg")
        (folder / "labels" / split).mkdir(parents=True)
        (folder / "labels" / split / "a.b.txt").write_text(text, "utf-8-sig", newline="\r\n")
    settings = {"path": "../datasets/elsewhere", "train": "images/train", "val": "val.txt", "kpt_shape": [6, 3]}
    settings |= {"names": {0: "aircraft", 1: "bird"}, "kpt_names": {0: NAMES}}
    (folder / "val.txt").write_text("data/images/val/a.b.jpg\n")
    (folder / "data.yaml").write_text(yaml.safe_dump(settings | changes))
    return folder


def test_a_yolo_folder_gives_its_splits_points_and_empty_scenes(tmp_path):
    photo(tmp_path / "images/train/sky.jpg")
    train, sky, val = read_photos(yolo(tmp_path, f"{YOLO_LINE}\n\n1 0.1 0.1 0.1 0.1\n0 0.25 0.5 0.1 0.2\n"))
    assert ([image.split for image in (train, sky, val)], sky.aircraft) == (["train", "train", "val"], ())
    posed, plain = val.aircraft
    assert (places(posed), posed.box.round(3).tolist()) == (PLACES, BOX)
    assert (places(plain), plain.box.tolist()) == ({}, [40, 40, 60, 60])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"text": "\n0 100 50 180 80"}, r"a\.b\.txt: line 2: box: .*from 0 to 1"),
        ({"text": YOLO_LINE + " 1"}, "line 1: 24 numbers"),
        ({"text": "0 0,5 0,5 0,9 0,8"}, "line 1: .*'0,5'"),
        ({"text": "3 0.5 0.5 0.9 0.8"}, "class: 3"),
        ({"kpt_names": []}, r"data\.yaml: kpt_names"),
        ({"train": "pictures"}, "train: pictures is not in"),
    ],
)
def test_a_bad_yolo_label_is_named_by_file_and_line(changes, cause, tmp_path):
    with pytest.raises(TrainingInputError, match=cause):
        read_photos(yolo(tmp_path, **changes))


def pvald_record(name):
    points = [
        {"x": np.float64(10.5 * (i + 1)), "y": 50.5, "visible": np.int64(i != 2), "outside": int(i == 4)}
        for i in range(12)
    ]
    box = {"xmin": "11", "ymin": "11", "xmax": "190", "ymax": "90"}
    return {
        "keypoint": [own | {"img_name": np.str_(name)} for own in points],
        "box": box,
        "class": {"size": 2, "wing": 1},
    }


def test_pvald_is_read_in_its_published_layout(tmp_path):
    for split in ("train", "test"):
        photo(tmp_path / f"data/images/{split}.jpg")
        np.save(tmp_path / f"Class_keypoints_info_{split}.npy", np.array([pvald_record(f"{split}.jpg")]))
    val, train = read_photos(tmp_path)
    [label] = train.aircraft
    assert (val.split, train.split, train.single, label.size, label.box.tolist()) == (
        "val",
        "train",
        True,
        "medium",
        BOX,
    )
    by_x = sorted(places(label), key=places(label).get)
    assert by_x[:5] == ["nose", "left_wing_tip", "left_wing_root_leading", "right_wing_root_leading", "right_wing_tip"]
    assert by_x[7:] == ["tail_cone", "left_stabilizer_tip", "fin_tip", "right_stabilizer_tip", "fin_root"]
    states = [label.states[KEYPOINTS.index(name)] for name in by_x[1:5]]
    assert states == [PointState.VISIBLE, PointState.GUESSED, PointState.VISIBLE, PointState.OUTSIDE]


def test_code_in_a_pvald_file_is_not_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "Class_keypoints_info_train.npy", np.array([MakesFolder()]))
    with pytest.raises(TrainingInputError, match=r"asks to run \w+\.mkdir"):
        read_photos(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_pre_labels_are_read_back_and_fine_tune_the_shipped_model(estimator, sprites, tmp_path):
    (tmp_path / "footage/day 1").mkdir(parents=True)
    shutil.copy(SAMPLE, tmp_path / "footage/day 1/é.jpg")
    airpose("predict", "footage", "--coco", "pre.json", cwd=tmp_path)
    assert json.loads((tmp_path / "pre.json").read_text())["images"][0]["file_name"] == "day 1/é.jpg"
    label, found = read_photos(tmp_path / "pre.json")[0].aircraft[0], estimator.predict(SAMPLE).aircraft[0]
    assert label.box == pytest.approx(found.box.xyxy, abs=0.05)
    assert places(label)["nose"] == pytest.approx([found.keypoints["nose"].x, found.keypoints["nose"].y], abs=0.05)

    command = [
        "train",
        "--data",
        "pre.json",
        "--from",
        "shipped",
        "--network",
        "pose",
        "--out",
        "run",
        "--sprites",
        sprites,
    ]
    assert "1 photos to train on" in airpose(*command, "--steps", 1, cwd=tmp_path).stderr
    airpose(*command, "--steps", 2, cwd=tmp_path)
    assert json.loads((tmp_path / "run/pose.log.jsonl").read_text().splitlines()[-1])["step"] == 2
    # The saved weights are halfway between the shipped ones and the trained ones, also after resuming.
    saved, shipped = (read_weights(run, Role.POSE)[0]["present.bias"] for run in (tmp_path / "run", Path("shipped")))
    trained = torch.load(tmp_path / "run/pose.checkpoint.pt")["network"]["present.bias"]
    assert (trained != shipped).all()
    torch.testing.assert_close(saved, (trained + shipped) / 2, rtol=0, atol=1e-6)
    assert read_weights(tmp_path / "run", Role.DETECTOR)[1] == read_preset(Path("shipped"), Role.DETECTOR)


def test_a_forgotten_file_name_does_not_cost_an_image(tmp_path):
    first = photo(tmp_path / "a.jpg")
    before = first.read_bytes()
    assert ".json" in airpose("predict", "--coco", first, photo(tmp_path / "b.jpg"), check=False).stderr
    assert first.read_bytes() == before


def test_the_cvat_labels_are_the_keypoints_in_order():
    [skeleton] = json.loads((ROOT / "docs/cvat-labels.json").read_text())
    assert tuple(point["name"] for point in skeleton["sublabels"]) == KEYPOINTS
    assert all(f'data-label-name="{name}"' in skeleton["svg"] for name in KEYPOINTS)


def test_cvats_rectangles_and_skeletons_are_both_aircraft_and_half_an_export_is_refused(tmp_path):
    photo(tmp_path / "images/Train/a.jpg")
    plain = [{"id": 1, "name": "aircraft"}, {"id": 2, "name": "far aircraft"}]
    skeletons = [plain[0] | {"keypoints": NAMES}, plain[1] | {"keypoints": []}]
    sublabels = [{"id": 3 + index, "name": name, "supercategory": "aircraft"} for index, name in enumerate(NAMES)]
    rectangles = [{"category_id": 2, "bbox": box} for box in ([1, 1, 8, 5], [15, 15, 170, 60])]
    files = [
        coco(
            tmp_path / "annotations/person_keypoints_Train.json",
            [{"keypoints": TRIPLES, "bbox": [20, 20, 160, 60]}],
            skeletons,
        ),
        coco(tmp_path / "annotations/instances_Train.json", rectangles, plain + sublabels),
    ]
    for given_path in (tmp_path, *files):
        [image] = read_photos(given_path)
        assert sorted((label.box.tolist(), len(places(label))) for label in image.aircraft) == [
            ([1, 1, 9, 6], 0),
            ([15, 15, 185, 75], 5),
        ]
    for file in files:
        moved = file.rename(tmp_path / "elsewhere")
        with pytest.raises(TrainingInputError, match=f"so that {file.name} lies beside"):
            read_photos(tmp_path)
        moved.rename(file)


@pytest.mark.parametrize(
    ("classes", "count"),
    [
        (["bird"], 0),
        (["Birds", "aircraft"], 0),
        (["windsock", "plane"], 0),
        (["jet bridge"], 0),
        (["A320"], 1),
        (["airliner", "bird"], 1),
    ],
)
def test_classes_go_by_their_names_even_if_only_the_first_is_used(tmp_path, classes, count):
    photo(tmp_path / "images/a.jpg")
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/a.txt").write_text("0 0.5 0.5 0.9 0.8")
    (tmp_path / "classes.txt").write_text("\r\n".join(classes), "utf-8-sig")
    assert len(read_photos(tmp_path)[0].aircraft) == count
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    assert len(read_photos(coco(tmp_path / "c.json", [{"bbox": BOX}], categories))[0].aircraft) == count


def test_cvats_yolo_pose_export_has_its_subsets_and_our_order_of_points(tmp_path):
    line = " ".join(["0 0.5 0.5 0.9 0.8", *(f"{0.05 * (index + 1):.2f} 0.5 2" for index in range(14))])
    for subset in ("Train", "Validation"):
        photo(tmp_path / "images" / subset / "a.jpg")
        (tmp_path / "labels" / subset).mkdir(parents=True)
        (tmp_path / "labels" / subset / "a.txt").write_text(line)
        (tmp_path / f"{subset}.txt").write_text(f"data/images/{subset}/a.jpg")
    settings = {
        "Train": "Train.txt",
        "Validation": "Validation.txt",
        "kpt_shape": [14, 3],
        "names": {0: "aircraft"},
        "path": ".",
    }
    (tmp_path / "data.yaml").write_text(yaml.safe_dump(settings))
    train, val = read_photos(tmp_path)
    assert (train.split, val.split, places(val.aircraft[0])["fin_tip"]) == ("train", "val", [30, 50])


def test_each_labelled_image_is_decoded_once_before_training(tmp_path, monkeypatch):
    decoded, decode = [], frames.decode
    monkeypatch.setattr(frames, "decode", lambda *arguments: decoded.append(None) or decode(*arguments))
    assert sum(map(len, Sources.read(photos=[yolo(tmp_path)]).photo_sets)) + 1 == len(decoded) == 2
