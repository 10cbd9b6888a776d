import json
import shutil
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import pytest

from airpose import Estimator, bundle
from airpose.errors import ModelError, TrainingInputError
from airpose.geometry import boxes, crops
from airpose_export.calibration import calibrate, quantile_regression
from airpose_models.evaluation.scoring import measure, summarise
from airpose_models.preset import load_preset
from airpose_models.rendering.compositing import paste
from airpose_models.rendering.sprites import Sprite
from airpose_models.weights import Role, read_preset
from conftest import SAMPLE, airpose, numbers


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(bundle.SHIPPED, tmp_path / "bundle")


def test_the_shipped_bundle_is_small():
    assert sum(path.stat().st_size for path in bundle.SHIPPED.iterdir()) <= 20 * 10**6


def test_exporting_the_shipped_weights_gives_the_shipped_model(exact, renders, tmp_path):
    airpose("export", "shipped", "--out", tmp_path / "bundle")
    assert str(bundle.SHIPPED.parents[1]).encode() not in (tmp_path / "bundle" / bundle.POSE).read_bytes()
    paths = [image.path for image in renders[:5]]
    uncalibrated = {"aircraft": {"__all__": {"attitude": {"uncertainty_deg"}}}}
    exported, shipped = (
        numbers([result.model_dump(exclude=uncalibrated) for result in model.predict_batch(paths)])
        for model in (Estimator(tmp_path / "bundle"), exact)
    )
    assert exported == pytest.approx(shipped, abs=0.05)


@pytest.mark.parametrize("name", ["thesis.txt", "pose.safetensors"])
def test_export_leaves_a_folder_of_other_files_alone(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(TrainingInputError, match="no part of a bundle"):
        bundle.Bundle.open().copy_to(tmp_path)


def test_a_newer_format_is_refused_by_name(copy):
    (copy / bundle.MANIFEST).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ModelError, match="format 99"):
        Estimator(copy)


@pytest.mark.parametrize("name", [bundle.MANIFEST, bundle.POSE, bundle.SHAPES, bundle.REFERENCE])
def test_a_truncated_file_is_named_at_the_start(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:200])
    with pytest.raises(ModelError, match=name):
        Estimator(copy, "onnxruntime-cpu")


def test_a_truncated_int8_graph_is_named_and_the_default_goes_on_in_fp32(copy, caplog):
    (path := copy / bundle.INT8[bundle.POSE]).write_bytes(path.read_bytes()[:200])
    assert Estimator(copy).info.precision == "fp32"
    assert path.name in caplog.text


@pytest.mark.parametrize("output", ["keypoints", "boxes", "bin_weights"])
def test_a_backend_that_differs_from_the_reference_is_refused(copy, output):
    reference = bundle.read_arrays(copy / bundle.REFERENCE)
    np.savez(copy / bundle.REFERENCE, **reference | {output: reference[output] + 20})
    with pytest.raises(ModelError, match=f"does not reproduce the reference {output}"):
        Estimator(copy)


def test_calibration_finds_the_ninetieth_percentile():
    rng = np.random.default_rng(0)
    spread = rng.uniform(1, 3, 5000)
    errors = 2 + spread * rng.normal(size=5000)
    features = np.column_stack([np.ones(5000), spread])
    covered = errors <= features @ quantile_regression(features, errors)
    assert [covered[spread < 2].mean(), covered[spread >= 2].mean()] == pytest.approx([0.9, 0.9], abs=0.015)


def test_a_calibration_covers_nine_in_ten_of_the_aircraft_as_they_are_found(estimator, renders, tmp_path):
    made = bundle.Bundle.open().copy_to(tmp_path / "bundle")
    calibration = calibrate(estimator, list(islice(cycle(renders), 120)), floor_deg=0)
    made.manifest.model_copy(update={"calibration": calibration}).write(made.folder)
    results = Estimator(made.folder).predict_batch([image.path for image in renders])
    figures = summarise([measure(image, result.aircraft) for image, result in zip(renders, results, strict=True)])
    assert 80 < figures["uncertainty_coverage"].value < 99
    with pytest.raises(TrainingInputError, match="needs 100 aircraft"):
        calibrate(estimator, renders[:3], floor_deg=0)


def test_an_uncertainty_floor_needs_a_calibration(tmp_path):
    assert "--calibrate" in airpose("export", "--uncertainty-floor", 3, "--out", tmp_path, check=False).stderr


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    airpose("export", "airpose-l", "--out", folder)
    return Estimator(folder)


def test_airpose_l_is_fetched_exported_and_served(estimator, large):
    result, expected = large.predict(SAMPLE), estimator.predict(SAMPLE)
    assert result.model.name == "airpose-l"
    found, wanted = (sorted(a.box.xyxy for a in own.aircraft) for own in (result, expected))
    assert boxes.iou(np.array(found), np.array(wanted)).min() > 0.75  # DETR's box may cut a pale wing tip


def test_airpose_l_finds_the_far_aircraft_that_detr_takes_for_birds(large, sources):
    sky, rng = np.full((576, 864, 3), (150, 180, 215), np.uint8), np.random.default_rng(0)
    for image, place in zip(sources.sprites, product((130, 330, 530, 730), (100, 280, 460)), strict=True):
        box = (sprite := Sprite.load(image)).label.box
        paste(sky, sprite.pixels, crops.scaling(30 / boxes.long_side(box), boxes.centre(box), place), rng, frozenset())
    assert 11 <= len(large.predict(sky).aircraft) <= 12


def test_the_commercial_model_is_served_by_name_and_has_learnt_only_from_its_own_sets():
    [line] = airpose("predict", SAMPLE, "--json", "--model", "airpose-commercial").stdout.splitlines()
    assert (json.loads(line)["model"]["name"], len(json.loads(line)["aircraft"])) == ("airpose-commercial", 3)
    for role in Role:
        assert read_preset(Path("airpose-commercial"), role).only_sets == load_preset("airpose-commercial").only_sets
