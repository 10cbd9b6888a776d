import json
import os
import shutil
import subprocess
import sys

import pytest

from conftest import SAMPLE, airpose, numbers


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def photos(tmp_path):
    for name in ("a/飛機 [bold].jpg", "a/x.jpg", "b/x.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(SAMPLE, tmp_path / name)
    return tmp_path


def test_json_is_the_estimators_result_with_the_file_as_named(estimator, photos):
    [line] = lines(airpose("predict", "./a/x.jpg", "--json", cwd=photos))
    assert line == {"file": "./a/x.jpg"} | estimator.predict(SAMPLE).model_dump()


def test_a_bad_file_costs_only_itself(estimator, photos):
    (photos / "a/notes.jpg").write_text("not an image")
    done = airpose("predict", "a", "missing.jpg", "--json", cwd=photos, check=False)
    assert done.returncode == 1
    assert [line.get("error", {}).get("code") for line in lines(done)] == [
        "unsupported_image",
        None,
        None,
        "invalid_image",
    ]
    assert numbers(lines(done)[1]) == pytest.approx(numbers(estimator.predict(SAMPLE).model_dump()), abs=0.02)
    assert "notes.jpg" in done.stderr


def test_the_table_shows_names_as_they_are(photos):
    assert airpose("predict", "a", cwd=photos).stdout.count("飛機 [bold].jpg") == 3


def test_drawings_overwrite_neither_the_inputs_nor_each_other(photos):
    for _ in range(2):
        airpose("predict", ".", "--draw", "a", cwd=photos)
    assert (photos / "a/x.jpg").read_bytes() == SAMPLE.read_bytes()
    drawn = {path.relative_to(photos).as_posix() for path in photos.rglob("*.airpose.jpg")}
    assert drawn == {"a/a/x.airpose.jpg", "a/a/飛機 [bold].airpose.jpg", "a/b/x.airpose.jpg"}


def test_given_boxes_replace_detection_for_their_files(photos):
    (photos / "boxes.json").write_text(json.dumps({"x.jpg": [[10, 20, 300, 200]]}), "utf-8-sig")
    given, detected = lines(airpose("predict", "a", "--json", "--boxes", "boxes.json", cwd=photos))
    assert [aircraft["box"] for aircraft in given["aircraft"]] == [{"x1": 10, "y1": 20, "x2": 300, "y2": 200}]
    assert len(detected["aircraft"]) == 3
    assert "could mean" in airpose("predict", "a", "b", "--boxes", "boxes.json", cwd=photos, check=False).stderr


def test_predicting_and_serving_import_no_training_library():
    script = "import sys, airpose.cli.predict, airpose_service.server, airpose_service.http.listening\n"
    script += f"airpose.Estimator().predict({str(SAMPLE)!r}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"onnxruntime", "openvino"} & set(modules)
    assert not {"torch", "onnx", "scipy", "airpose_models"} & set(modules)


def test_predicting_leaves_no_telemetry_identifier_in_the_home_folder(tmp_path):
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-m", "airpose", "predict", SAMPLE], env=environment, check=True)
    assert list(tmp_path.rglob("*Microsoft*")) == []


def test_no_output_takes_the_place_of_an_input(photos):
    (photos / "b.json").write_text(boxes := json.dumps({"a/x.jpg": [[10, 20, 300, 200]]}))
    assert (
        "overwrite"
        in airpose("predict", "a", "--boxes", "b.json", "--coco", "./b.json", cwd=photos, check=False).stderr
    )
    shutil.copy(SAMPLE, photos / "b/x.airpose.jpg")
    airpose("predict", "b/x.jpg", "b/x.airpose.jpg", "--draw", "b", cwd=photos)
    assert ((photos / "b.json").read_text(), (photos / "b/x.airpose.jpg").read_bytes()) == (boxes, SAMPLE.read_bytes())
