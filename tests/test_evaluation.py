import json
import subprocess
import sys
from dataclasses import replace

import pytest

from airpose.errors import TrainingInputError
from airpose_models.data.label_files import write_labels
from airpose_models.data.labels import LabelledImage
from airpose_models.evaluation.predictions import read_results
from conftest import SAMPLE, airpose


def reference_score(shared, labels, results):
    command = [sys.executable, shared / "tools/score.py", labels, results, "--split", "val"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.fixture(scope="module")
def score_val(shared, tmp_path_factory):
    """The shipped model on a set's `val` split: the reference scorer's figures, the labels and the results."""

    def score(name):
        labels = shared / "data/photos" / name / "labels.json"
        files = [
            labels.parent / record["file"] for record in json.loads(labels.read_text()) if record["split"] == "val"
        ]
        results = tmp_path_factory.mktemp("results") / "results.jsonl"
        results.write_text(airpose("predict", *files, "--json").stdout)
        return reference_score(shared, labels, results), labels, results

    return score


def test_the_shipped_model_meets_its_targets_on_real_photos(score_val):
    figures, _, _ = score_val("fgvc")
    assert figures["found"] >= 98
    assert figures["iou"] >= 80
    assert figures["apck"] >= 84
    assert figures["attitude_mean_deg"] <= 10


@pytest.mark.parametrize("name", ["fgvc", "halmstad", "varied"])  # keypoints; loose boxes; the lists
def test_every_figure_agrees_with_the_reference_scorer(score_val, name):
    expected, labels, results = score_val(name)
    for source in ([results], []):
        figures = json.loads(airpose("evaluate", labels, *source, "--split", "val", "--json").stdout)
        del figures["intervals"]
        assert figures == pytest.approx(expected, abs=0.002)


def test_a_miss_counts_against_every_figure(renders, tmp_path):
    write_labels(tmp_path, renders[:2])
    (tmp_path / "results.jsonl").write_text(airpose("predict", renders[0].path, "--json", "--min-score", 1).stdout)
    figures = json.loads(airpose("evaluate", tmp_path, tmp_path / "results.jsonl", "--json").stdout)
    assert [figures[name] for name in ("found", "iou", "apck", "nme", "attitude_mean_deg")] == [0, 0, 0, 10, 180]


def test_the_report_draws_the_cases_and_keeps_names_as_text(renders, tmp_path):
    named = tmp_path / "<b>bold.jpg"
    named.write_bytes(renders[0].path.read_bytes())
    write_labels(tmp_path, [replace(renders[0], path=named), *renders[1:6]])
    figures = json.loads(
        airpose("evaluate", tmp_path, "--true-boxes", "--json", "--report", tmp_path / "report.html").stdout
    )
    low, high = figures["intervals"]["nme"]
    assert low < figures["nme"] < high
    page = (tmp_path / "report.html").read_text()
    assert (page.count("<img"), page.count("<circle"), page.count("<b>")) == (6, 6, 0)
    assert "left_wing_tip" in page


def test_results_are_paired_by_the_longest_ending_of_their_paths(estimator, tmp_path):
    found = estimator.predict(SAMPLE).model_dump()["aircraft"]
    images = [LabelledImage(tmp_path / folder / "0001.jpg", ()) for folder in ("mon", "tue", "wed")]

    def counts(*files):
        lines = [json.dumps({"file": file, "aircraft": found[:count]}) for count, file in enumerate(files, 1)]
        (tmp_path / "results.jsonl").write_text("\n".join(lines))
        return list(map(len, read_results(tmp_path / "results.jsonl", images)))

    assert counts("C:\\copy\\tue\\0001.jpg", "./mon/0001.jpg") == [2, 1, 0]
    with pytest.raises(TrainingInputError, match="which result"):
        counts("0001.jpg")


def test_a_report_is_not_written_over_the_labels(renders, tmp_path):
    write_labels(tmp_path, renders[:1])
    assert "overwrite" in airpose("evaluate", tmp_path, "--report", tmp_path / "labels.json", check=False).stderr
