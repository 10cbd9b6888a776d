import json

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from airpose.errors import TrainingInputError
from airpose_models.data.pose_samples import PoseSamples
from airpose_models.data.sources import Sources
from airpose_models.preset import load_preset
from airpose_models.rendering.randomisation import Randomisation
from airpose_models.studies.catalogue import catalogue, choose_studies
from airpose_models.studies.findings import table
from airpose_models.training.learner import Learner
from airpose_models.training.trainer import Trainer, TrainingOptions
from airpose_models.weights import Role
from conftest import airpose

BASE = load_preset("airpose-ablation").changed({"pose": {"trunk": {"pretrained": False}, "schedule": {"batch": 4}}})
NETWORK_VARIANTS = {
    f"{name}: {variant.name}": variant.changes
    for name in ("fusion", "stages", "depth", "bins", "category")
    for variant in catalogue()[name].variants
}


@pytest.fixture(scope="module")
def batch(sources):
    samples, rng = PoseSamples(sources, BASE.pose), np.random.default_rng(0)
    return default_collate([samples.draw(rng) for _ in range(3)])


@pytest.mark.parametrize("changes", NETWORK_VARIANTS.values(), ids=NETWORK_VARIANTS)
def test_each_variant_has_a_loss_for_each_stage_and_trains_all_its_weights(changes, batch):
    preset = BASE.changed(changes)
    learner = Learner(preset, Role.POSE, download=False)
    losses = learner(batch)
    sum(losses.values()).backward()
    assert sum(name.startswith("points") for name in losses) == preset.pose.hourglass_stages
    assert [name for name, weight in learner.named_parameters() if weight.requires_grad and weight.grad is None] == []


def test_the_variants_of_a_study_all_differ_and_every_randomisation_has_one():
    for study in catalogue().values():
        assert len({(BASE.changed(one.changes), one.all_families) for one in study.variants}) == len(study.variants)
    left_out = {name for one in catalogue()["randomisations"].variants for name in one.changes.get("without", ())}
    assert left_out == set(Randomisation)


@pytest.mark.parametrize("supervised", [True, False])
def test_the_size_class_shapes_the_features_only_when_it_is_supervised(supervised, batch):
    learner = Learner(BASE.changed({"pose": {"category_supervision": supervised}}), Role.POSE, download=False)
    learner(batch)["size"].backward()
    assert (learner.pose.category.category[0].weight.grad is not None) == supervised


def test_the_true_class_steers_the_heatmaps(batch):
    network = Learner(BASE.changed({"pose": {"true_category": True}}), Role.POSE, download=False).pose
    small, large = (network(batch["crops"], batch["log_stretch"], torch.full((3,), size)) for size in (0, 2))
    assert not torch.allclose(small["stages"][-1], large["stages"][-1], atol=1e-3)


@pytest.mark.parametrize("name", ["noise", "edge-blur", "camera-place", "camera-distance", "rendered-backgrounds"])
def test_a_randomisation_that_is_left_out_changes_the_training_crops(name, sprites):
    def crops(preset):
        samples = PoseSamples(Sources.read(switches=preset.switches).with_sprites([sprites]), preset.pose)
        return np.array([samples.draw(np.random.default_rng(seed))["crops"] for seed in range(30)])

    assert (crops(BASE) != crops(BASE.changed({"without": [name]}))).any()


def test_photos_are_drawn_only_from_their_share_of_the_budget_on(sprites, renders, tmp_path):
    preset = BASE.changed({"pose": {"photo_share": 1, "empty_share": 0, "schedule": {"photos_from": 0.5}}})
    sources = Sources.read(photos=[renders[0].path.parents[1]]).with_sprites([sprites])
    trainer, pasted = Trainer(preset, Role.POSE, sources, TrainingOptions(tmp_path, steps=4)), []
    for _, batch in zip(range(4), trainer.batches(), strict=False):
        pasted.append(batch["has_coverage"].mean().item())
        trainer.step += 1
    assert pasted == [1, 1, 0, 0]


def test_the_table_gives_the_mean_and_the_spread_beside_the_papers_figure():
    seeds = [{"photos": {"apck": value}, "renders": {}} for value in (70, 72, 74)]
    lines = table(catalogue()["lighting"], {"one fixed light": seeds[:1], "random light": seeds}).splitlines()
    assert lines[0] == "| Variant | AirPose: aPCK | Photos: aPCK | Seeds |"
    assert lines[2:] == ["| one fixed light | 76.1 | 70.0 | 1 |", "| random light | 84.1 | 72.0 ± 2.0 | 3 |"]


def test_an_unknown_study_or_variant_is_named():
    with pytest.raises(TrainingInputError, match="no study 'fuzion'"):
        choose_studies(["fuzion"])
    with pytest.raises(TrainingInputError, match="no variant '3'"):
        choose_studies(["stages"], ["3"])


def test_the_command_shares_runs_between_studies_and_trains_none_twice(tmp_path):
    (tmp_path / "p.toml").write_text(
        'extends = "airpose-ablation"\npose = {trunk.pretrained = false, schedule.batch = 2}'
    )
    command = ["study", "lighting", "stages", "--out", tmp_path, "--preset", tmp_path / "p.toml", "--steps", 1]
    command += ["--seeds", 2, "--test-renders", 3, "--skip-variant", 1, "--skip-variant", 4, "--skip-variant", 8]
    assert "| random light | 84.1 |" in airpose(*command).stdout
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*/*/pose.safetensors")}
    assert len(written) == 4
    lighting, stages = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("lighting", "stages"))
    assert lighting["random light"] == stages["2"] != lighting["one fixed light"]
    assert stages["2"][0] != stages["2"][1]
    assert (tmp_path / "lighting.png").read_bytes().startswith(b"\x89PNG")
    airpose(*command)
    assert written == {path: path.stat().st_mtime_ns for path in written}
