import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from airpose.bundle import REFERENCE, SHIPPED, read_arrays
from airpose.errors import TrainingInputError
from airpose.geometry import boxes, rotations
from airpose.imaging.images import load_image, save_image
from airpose.keypoints import KEYPOINTS
from airpose_models import weights
from airpose_models.data.label_files import read_labels, write_labels
from airpose_models.data.labels import AircraftLabel, LabelledImage
from airpose_models.data.pose_samples import PoseSamples
from airpose_models.data.sources import Sources
from airpose_models.preset import PRESETS, load_preset
from airpose_models.training.batches import reused
from airpose_models.training.self_training import with_model_labels
from airpose_models.training.teacher import Teacher
from airpose_models.training.terms import check_ancestry, permitted
from airpose_models.training.trainer import Trainer, TrainingOptions
from airpose_models.weights import Role, load_network, read_weights
from conftest import CLEAN_ENVIRONMENT, QUIET, airpose, free_port


@pytest.fixture(scope="module")
def preset_file(tmp_path_factory):
    """The shipped networks in small batches, with nothing to download."""
    text = (PRESETS / "airpose-s.toml").read_text().replace("trunk.name", "trunk.pretrained = false\ntrunk.name")
    path = tmp_path_factory.mktemp("preset") / "small.toml"
    text = text.replace("trunk_rate = 1.5e-4", "trunk_rate = 6e-4").replace("head_rate = 3e-4", "head_rate = 1e-3")
    path.write_text(text.replace("batch = 16", "batch = 3").replace("batch = 32", "batch = 6"))
    return path


@pytest.fixture(scope="module")
def preset(preset_file):
    return load_preset(str(preset_file))


@pytest.mark.parametrize("role", Role)
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(preset, sources, tmp_path, role):
    unbroken, broken = (TrainingOptions(tmp_path / name, seed=5, steps=4) for name in ("unbroken", "broken"))
    Trainer(preset, role, sources, unbroken).run(QUIET)
    first = Trainer(preset, role, sources, broken)
    for _, batch in zip(range(2), first.batches(), strict=False):
        first.train_step(batch)
    first.save()
    Trainer(preset, role, sources, broken).run(QUIET)
    torch.testing.assert_close(read_weights(broken.run, role)[0], read_weights(unbroken.run, role)[0], rtol=0, atol=0)


@pytest.mark.parametrize("role", Role)
def test_a_network_learns_a_batch(preset, sources, tmp_path, role):
    trainer = Trainer(preset, role, sources, TrainingOptions(tmp_path, steps=40))
    batch = {name: values[:4] for name, values in next(trainer.batches()).items()}
    losses = [sum(trainer.train_step(batch).values()) for _ in range(40)]
    assert losses[-1] < 0.6 * losses[0]


class OnlyOnTheDevice(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert not any(isinstance(own, torch.Tensor) and own.is_cpu and own.ndim for own in tree_leaves(args)), function
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("role", Role)
def test_a_step_moves_no_value_to_or_from_the_device_which_a_cuda_graph_forbids(preset, sources, tmp_path, role):
    trainer = Trainer(preset, role, sources, TrainingOptions(tmp_path))
    batch = {name: values.to("meta") for name, values in next(trainer.batches()).items()}
    assert trainer.learner.to("meta").recordable
    with OnlyOnTheDevice():
        torch.stack(list(trainer.learner(batch).values())).sum().backward()


def test_reused_batches_mix_the_latest_samples_and_keep_each_one_whole():
    fresh = ({"number": numbers, "twice": 2 * numbers} for numbers in torch.arange(800).split(4))
    found = list(reused(fresh, 3, "cpu"))
    assert len(found) == 600
    assert all(torch.equal(batch["twice"], 2 * batch["number"]) for batch in found)
    ages = torch.stack([index // 3 - batch["number"] // 4 for index, batch in enumerate(found)])
    assert (ages.min(), ages.max()) == (0, 127)


def test_a_time_budget_ends_a_run_before_its_steps_do(preset, sources, tmp_path):
    trainer = Trainer(preset, Role.POSE, sources, TrainingOptions(tmp_path, steps=10**6, minutes=0.01))
    trainer.run(QUIET)
    assert json.loads((tmp_path / "pose.log.jsonl").read_text())["step"] == trainer.step < 1000


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        ("pose.photo_share = 0.4", "pose.photo_share = 0.9", "pose.photo_share was 0.4, and is now 0.9"),
        ("pose.photo_share = 0.4", "pose.photo_share = 0.25", "pose.photo_share"),  # back to the built-in value
        ("pose.photo_share = 0.4", "", "pose.photo_share"),
        ("", "pose.schedule.batch = 3", "pose.schedule.batch"),
        ("", "without = ['noise']", "without"),
    ],
)
def test_an_edited_preset_is_named_when_its_run_resumes(sources, tmp_path, before, after, named):
    def trainer(text):
        (tmp_path / "mine.toml").write_text(f'extends = "airpose-s"\n{text}')
        preset = load_preset(str(tmp_path / "mine.toml"))
        return Trainer(preset, Role.POSE, sources, TrainingOptions(tmp_path, start_from=Path("shipped")))

    trainer(before).save()
    trainer(f"{before}\ndetector.width = 8")  # the other network's settings are not this one's
    with pytest.raises(TrainingInputError, match=named):
        trainer(after)


@pytest.mark.parametrize("changes", [{}, {"name": "mine", "pose": {"photo_share": 0.4}}])
def test_a_run_keeps_its_settings_when_a_release_changes_the_built_in_preset(sources, tmp_path, changes):
    today = load_preset("airpose-s").changed(changes)
    earlier = today.model_copy(update={"pose": today.pose.model_copy(update={"recentrings": 0, "empty_share": 0.3})})
    Trainer(earlier, Role.POSE, sources, TrainingOptions(tmp_path, start_from=Path("shipped"))).save()
    assert Trainer(today, Role.POSE, sources, TrainingOptions(tmp_path)).learner.pose.settings == earlier.pose


def test_a_run_goes_on_from_the_step_of_its_saved_weights(preset, sources, tmp_path):
    Trainer(preset, Role.DETECTOR, sources, TrainingOptions(tmp_path / "lost", steps=2)).run(QUIET)
    options = TrainingOptions(tmp_path / "new", steps=4, start_from=tmp_path / "lost", keep_step=True)
    assert Trainer(preset, Role.DETECTOR, sources, options).progress == 0.5


def test_a_run_does_not_overwrite_the_weights_that_it_starts_from(tmp_path):
    shutil.copytree(weights.SHIPPED, tmp_path / "mine")
    assert "overwrite" in airpose("train", "--from", tmp_path / "mine", "--out", tmp_path / "mine", check=False).stderr


@pytest.mark.parametrize("role", Role)
def test_worker_processes_draw_the_batches_that_this_one_would(preset, sources, tmp_path, role):
    own, by_worker = (
        next(Trainer(preset, role, sources, TrainingOptions(tmp_path, workers=workers)).batches()) for workers in (0, 1)
    )
    torch.testing.assert_close(by_worker, own)


def test_a_fusion_source_that_is_added_and_dropped_again_changes_no_result(sources, tmp_path):
    shipped, preset = load_network(Path("shipped"), Role.POSE)
    crops, stretch = (torch.tensor(read_arrays(SHIPPED / REFERENCE)[name]) for name in ("crops", "log_stretch"))
    start = Path("shipped")
    for number, fusion in enumerate([("fused-image", "heatmaps", "colour"), preset.pose.fusion]):
        options = TrainingOptions(tmp_path / str(number), start_from=start)
        trainer, start = Trainer(preset.changed({"pose": {"fusion": fusion}}), Role.POSE, sources, options), options.run
        trainer.save()
        found = trainer.learner.pose.eval()(crops, stretch)["bins"]
        torch.testing.assert_close(found, shipped(crops, stretch)["bins"], atol=1e-3, rtol=1e-3)


def test_an_interrupted_save_leaves_the_last_checkpoint_whole(preset, sources, tmp_path, monkeypatch):
    trainer = Trainer(preset, Role.POSE, sources, TrainingOptions(tmp_path, steps=4))
    trainer.train_step(next(trainer.batches()))
    trainer.save()
    trainer.step += 1

    def half_written(_, path):
        path.write_bytes(b"PK")
        raise KeyboardInterrupt

    monkeypatch.setattr(torch, "save", half_written)
    with pytest.raises(KeyboardInterrupt):
        trainer.save()
    assert Trainer(preset, Role.POSE, sources, TrainingOptions(tmp_path, steps=4)).step == 1
    assert not list(tmp_path.glob(".*"))


def test_the_commercial_preset_takes_only_its_own_sets_and_nothing_from_the_shipped_model(tmp_path):
    commercial = load_preset("airpose-commercial")
    for name in ("sky-opensky", "aerial-ucmerced"):
        (tmp_path / name).mkdir()
    assert permitted(commercial, [tmp_path]) == [tmp_path / "sky-opensky"]
    with pytest.raises(TrainingInputError, match="none of the sets"):
        permitted(commercial, [tmp_path / "aerial-ucmerced"])
    for start_from, teacher in [(Path("shipped"), None), (None, Path("shipped"))]:
        with pytest.raises(TrainingInputError, match="may not learn from airpose-s"):
            check_ancestry(commercial, [Role.POSE], start_from, teacher)


def test_the_command_trains_with_no_data_and_validates_on_given_photos(preset_file, renders, tmp_path):
    write_labels(
        tmp_path, [replace(image, split=split) for image, split in zip(renders, ["train", "val"] * 2, strict=False)]
    )
    airpose(
        "train",
        "--preset",
        preset_file,
        "--steps",
        2,
        "--out",
        tmp_path / "run",
        "--data",
        tmp_path,
        "--from",
        "shipped",
    )
    assert json.loads((tmp_path / "run/pose.log.jsonl").read_text())["val"]["pckh"] > 40
    assert json.loads((tmp_path / "run/detector.log.jsonl").read_text())["val"]["proposed_aircraft"] > 0


def test_a_typo_in_a_preset_is_named(preset_file, tmp_path):
    (tmp_path / "typo.toml").write_text(preset_file.read_text().replace("hourglass_stages", "hourglas_stages"))
    with pytest.raises(TrainingInputError, match=r"pose\.hourglas_stages"):
        load_preset(str(tmp_path / "typo.toml"))


def test_a_preset_may_extend_a_built_in_one_and_drop_parts_of_the_shipped_weights(sources, tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "airpose-s"\n[pose]\nsurface_head = false\nschedule.batch = 2')
    mine, base = load_preset(str(tmp_path / "mine.toml")), load_preset("airpose-s")
    assert (mine.pose.schedule.batch, mine.pose.schedule.head_rate) == (2, base.pose.schedule.head_rate)
    trainer = Trainer(mine, Role.POSE, sources, TrainingOptions(tmp_path, start_from=Path("shipped")))
    assert trainer.learner.pose.surface is None
    assert torch.equal(
        trainer.learner.pose.present.weight, read_weights(Path("shipped"), Role.POSE)[0]["present.weight"]
    )


def test_surface_targets_agree_with_the_keypoints_through_mirrors_and_turns(preset, sources):
    samples, rng, sides = PoseSamples(sources, preset.pose), np.random.default_rng(0), []
    for sample in (samples.draw(rng) for _ in range(150)):
        for name, axis, sign in (("nose", 0, 1), ("left_wing_tip", 1, -1), ("right_wing_tip", 1, 1)):
            column, row = (sample["points"][KEYPOINTS.index(name)] // 8).astype(int).clip(0, (23, 15))
            if sample["visible"][KEYPOINTS.index(name)] == 1 and sample["surface"][3, row, column] > 0.1:
                sides.append(sign * sample["surface"][axis, row, column])
    assert len(sides) > 100
    assert np.percentile(sides, 10) > 0.1


def test_decoys_are_pasted_and_one_without_transparency_is_named(tmp_path):
    save_image(tmp_path / "kite.png", np.full((30, 40, 3), 255, np.uint8))
    with pytest.raises(TrainingInputError, match=r"kite\.png"):
        Sources.read(decoys=[tmp_path]).decoy(np.random.default_rng(0))
    save_image(tmp_path / "kite.png", np.full((30, 40, 4), 255, np.uint8))
    assert (Sources.read(decoys=[tmp_path]).decoy(np.random.default_rng(0))[96, 96] == 255).all()


def test_validation_photos_are_never_trained_on_even_when_offered_as_unlabelled(renders, tmp_path):
    photos = [replace(image, path=tmp_path / image.path.name) for image in renders[:12]]
    for photo, image in zip(photos, renders, strict=False):
        shutil.copy(image.path, photo.path)
    write_labels(
        tmp_path,
        [replace(photo, split="val") for photo in photos[:4]]
        + [LabelledImage(photos[4].path, (AircraftLabel(photos[4].aircraft[0].box),))],
    )
    sources = with_model_labels(Sources.read(photos=[tmp_path]), Teacher, [tmp_path], tmp_path / "run", QUIET)
    trained_on = {
        image.path
        for images in sources.photo_sets + sources.model_poses + [sources.lookalikes, sources.clutter]
        for image in images
    }
    assert len(trained_on) >= 4
    assert trained_on <= {photo.path for photo in photos[4:]}
    assert read_labels(tmp_path / "run/model-labelled/poses-2")


def test_the_teacher_labels_well_and_rejects_what_is_no_aircraft(renders):
    teacher, errors, offsets = Teacher(), [], []
    for image in renders[:24]:
        [truth] = image.aircraft
        if label := teacher.add_pose(load_image(image.path), AircraftLabel(truth.box)):
            errors.append(np.degrees(rotations.angle_between(label.attitude, truth.attitude)))
            apart = np.linalg.norm(label.points - truth.points, axis=1) / boxes.long_side(truth.box)
            offsets += apart[label.placed & truth.placed].tolist()
    assert len(errors) >= 12
    assert 4 < len(offsets) / len(errors) < 11  # it leaves the doubtful points out
    assert np.percentile(offsets, 90) < 0.04
    assert np.median(errors) < 10
    noise = np.random.default_rng(0).integers(256, size=(200, 300, 3), dtype=np.uint8)
    assert teacher.add_pose(noise, AircraftLabel(np.array([40, 40, 260, 160.0]))) is None


def test_two_processes_share_a_run_and_learn_from_different_batches(preset, preset_file, sprites, sources, tmp_path):
    launcher = [
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    command = ["train", "--preset", preset_file, "--network=pose", "--steps=2", "--device=cpu", "--sprites", sprites]
    environment = CLEAN_ENVIRONMENT | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(
        [sys.executable, "-m", *launcher, "-m", "airpose", *command, "--out", tmp_path / "two"],
        check=True,
        env=environment,
    )
    assert json.loads((tmp_path / "two/pose.log.jsonl").read_text())["step"] == 2
    Trainer(preset, Role.POSE, sources, TrainingOptions(tmp_path / "one", steps=2)).run(QUIET)
    one, two = (read_weights(tmp_path / run, Role.POSE)[0]["present.weight"] for run in ("one", "two"))
    assert 1e-4 < (one - two).abs().max() < 1e-2
