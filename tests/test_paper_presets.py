import numpy as np
import pytest
import torch
from hypothesis import given

from airpose import Estimator, Options
from airpose.attitude.bins import decode_bins
from airpose.attitude.search import search_attitudes
from airpose.bundle import Bundle
from airpose.errors import TrainingInputError
from airpose.geometry import boxes, rotations
from airpose.keypoints import KEYPOINTS
from airpose.pipeline.job import Guidance, Proposal
from airpose_models.preset import load_preset
from airpose_models.training.learner import Learner
from airpose_models.training.optimiser import rate_share
from airpose_models.training.run import DataPaths, train_run
from airpose_models.training.trainer import Trainer, TrainingOptions
from airpose_models.weights import Role, read_weights
from conftest import PHOTO, QUIET, airpose, serving
from strategies import generators, quaternions

# The papers' layouts on their smallest trunks, with nothing to download.
SMALL = {
    "airpose-paper": """
        detector.input_size = [160, 128]
        [pose]
        input_size = [64, 64]
        width = 32
        hourglass_stages = 2
        trunk = { name = "resnet10t", pretrained = false, frozen = [] }
        schedule.batch = 2
    """,
    "caldn-paper": """
        [pose]
        input_size = [64, 64]
        landmark_trunk = "hrnet_w18_small"
        trunk = { name = "resnet10t", pretrained = false }
        schedule.batch = 2
    """,
}


def small_file(name, folder):
    (folder / "small.toml").write_text(f'extends = "{name}"\n{SMALL[name]}')
    return folder / "small.toml"


def small(name, folder):
    return load_preset(str(small_file(name, folder)))


@pytest.mark.parametrize(
    ("name", "lacking", "has_size"),
    [
        ("airpose-paper", {"fin_root", "left_wing_root_trailing", "right_wing_root_trailing"}, False),
        ("caldn-paper", {"left_engine", "right_engine"}, True),
    ],
)
def test_a_preset_trains_exports_and_is_served(name, lacking, has_size, tmp_path):
    airpose("train", "--preset", small_file(name, tmp_path), "--steps", 2, "--out", tmp_path / "run")
    airpose("export", tmp_path / "run", "--out", tmp_path / "bundle")
    with serving(AIRPOSE_MODEL=str(tmp_path / "bundle")) as (_, http):
        given = http.post("/v1/predict?box=40,40,400,300", content=PHOTO).json()
        searched = http.post("/v1/predict?min_score=0.2", content=PHOTO).json()
    [aircraft] = given["aircraft"]
    assert (given["model"]["name"], list(aircraft["box"].values())) == (name, [40, 40, 400, 300])
    assert {point for point in KEYPOINTS if aircraft["keypoints"][point] is None} == lacking
    assert (aircraft["size"] is not None) == has_size
    assert np.linalg.norm(list(aircraft["attitude"]["quaternion"].values())) == pytest.approx(1)
    assert searched["aircraft"]
    # Nothing would ever tell a tracker that the box it follows has become empty.
    estimator, followed = Estimator(tmp_path / "bundle"), Guidance([Proposal(np.array([1, 1, 30, 20.0]), 1)], False)
    assert estimator.run([estimator.prepare(PHOTO, Options(), followed)]) == [estimator.predict(PHOTO)]


def test_airpose_has_the_papers_shapes_and_one_trunk():
    learner, shapes = Learner(load_preset("airpose-paper"), Role.POSE, download=False).eval(), []
    learner.pose.fusion.mix.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape))
    outputs = learner.pose(torch.zeros(1, 224, 224, 3, dtype=torch.uint8), torch.zeros(1))
    assert shapes == [(1, 512, 7, 7)]
    assert [stage.shape[1] for stage in outputs["stages"]] == [11] * 4
    assert learner.pose.orientation.logits.out_features == 32**3
    assert learner.detector.trunk is learner.pose.trunk
    assert learner.pose.trunk.stages.widths == [256, 512, 1024, 2048]


def test_airposes_rate_falls_tenfold_after_epochs_5_and_10():
    schedule = load_preset("airpose-paper").pose.schedule
    shares = [
        rate_share(epoch * 15_000 / schedule.batch / schedule.steps, schedule) for epoch in (0, 4.9, 5.1, 9.9, 10.1)
    ]
    assert shares == pytest.approx([1, 1, 0.1, 0.1, 0.01])


def test_a_shared_trunk_resumes_exactly_and_is_saved_for_both_networks(sources, tmp_path):
    preset = small("airpose-paper", tmp_path)
    unbroken, broken = (TrainingOptions(tmp_path / name, steps=3) for name in ("unbroken", "broken"))
    Trainer(preset, Role.POSE, sources, unbroken).run(QUIET)
    first = Trainer(preset, Role.POSE, sources, broken)
    first.train_step(next(first.batches()))
    first.save()
    Trainer(preset, Role.POSE, sources, broken).run(QUIET)
    weights = {role: read_weights(broken.run, role)[0] for role in Role}
    for role in Role:
        torch.testing.assert_close(weights[role], read_weights(unbroken.run, role)[0], rtol=0, atol=0)
    assert torch.equal(*(own["trunk.middle.weight"] for own in weights.values()))
    with pytest.raises(TrainingInputError, match="train together"):
        train_run(preset, [Role.DETECTOR], DataPaths(), broken, QUIET)


def test_caldns_streams_learn_alone_and_then_together(sources, tmp_path):
    trainer = Trainer(small("caldn-paper", tmp_path), Role.POSE, sources, TrainingOptions(tmp_path, steps=4))
    batch, reaches_category_stream = next(trainer.batches()), []
    for _ in range(4):
        trainer.train_step(batch)
        [gradient] = torch.autograd.grad(
            trainer.learner(batch)["points_1"], trainer.learner.pose.category.classifier.weight
        )
        reaches_category_stream.append(bool(gradient.any()))
    assert reaches_category_stream == [False, False, True, True]


@given(quaternions, generators)
def test_keypoints_alone_give_the_attitude_despite_a_stray_one(attitude, rng):
    shape = Bundle.open().shapes.mean[2]
    points = 300 * (shape @ rotations.to_matrix(attitude).T)[:, 1:] + 500
    box = boxes.bounding(points)
    points[rng.integers(4, 10)] += rng.normal(0, 40, 2)
    peaks, _ = decode_bins(*search_attitudes(shape[None], points[None], np.ones((1, 14)), box[None]))
    assert np.degrees(rotations.angle_between(peaks[0], attitude)).min() < 20
