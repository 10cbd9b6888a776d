"""What release 0.3.0 and those before it stored still opens. The files come from the repository's own history."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from airpose import Estimator, bundle
from airpose_export.graphs import run_eagerly
from airpose_models.preset import load_preset
from airpose_models.training.trainer import Trainer, TrainingOptions
from airpose_models.weights import Role, load_network, read_preset
from conftest import CLEAN_ENVIRONMENT, QUIET, ROOT, SAMPLE

RELEASE = "27defd7"
PACKAGES = ("airpose", "models")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE, *PACKAGES], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp("release")
    (folder / "release.tar").write_bytes(archive.stdout)
    shutil.unpack_archive(folder / "release.tar", folder)
    return folder


def test_its_bundle_gives_the_results_that_it_gave(release):
    found = Estimator(release / "airpose/shipped").predict(SAMPLE).aircraft
    assert [round(aircraft.score, 2) for aircraft in found] == [0.91, 0.89, 0.84]
    assert [aircraft.attitude.yaw_deg for aircraft in found] == pytest.approx([119, -116, 61], abs=1.5)


@pytest.mark.parametrize(("role", "output"), [(Role.DETECTOR, "scores"), (Role.POSE, "keypoints")])
def test_its_weights_give_the_outputs_that_they_gave(release, role, output):
    reference = bundle.read_arrays(release / "airpose/shipped" / bundle.REFERENCE)
    network, _ = load_network(release / "models/airpose_models/shipped", role)
    assert run_eagerly(network, reference)[output] == pytest.approx(reference[output], abs=0.01)


def test_its_checkpoints_resume(release, sprites, sources, tmp_path):
    (tmp_path / "small.toml").write_text('extends = "airpose-s"\ndetector.schedule.batch = 2\npose.schedule.batch = 2')
    command = ["train", "--preset", tmp_path / "small.toml", "--from", "shipped", "--steps", "1", "--sprites", sprites]
    environment = CLEAN_ENVIRONMENT | {"PYTHONPATH": f"{release}:{release / 'models'}"}
    subprocess.run(
        [sys.executable, "-m", "airpose", *command, "--out", tmp_path], cwd=release, env=environment, check=True
    )
    assert read_preset(tmp_path, Role.DETECTOR).detector.architecture == "centres"
    for role in Role:
        trainer = Trainer(load_preset(str(tmp_path / "small.toml")), role, sources, TrainingOptions(tmp_path, steps=2))
        assert trainer.step == 1
        trainer.run(QUIET)
        assert all(map(torch.all, map(torch.isfinite, load_file(tmp_path / f"{role}.safetensors").values())))


def test_weights_from_before_two_settings_existed_keep_their_behaviour(release, tmp_path):
    with safe_open(release / "models/airpose_models/shipped/pose.safetensors", "pt") as file:
        stored = json.loads(file.metadata()["preset"])
    del stored["pose"]["recentrings"], stored["detector"]["blended_boxes"]
    save_file({}, tmp_path / "pose.safetensors", {"format_version": "1", "preset": json.dumps(stored)})
    preset = read_preset(tmp_path, Role.POSE)
    assert (preset.pose.recentrings, preset.detector.blended_boxes) == (0, False)
