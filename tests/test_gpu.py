"""What only a real GPU can show. These run on a bare host too, with whichever backends it has."""

from contextlib import closing
from importlib.util import find_spec
from itertools import repeat
from pathlib import Path

import numpy as np
import pytest

from airpose import Estimator, Options
from airpose.backends.onnx_runtime import onnxruntime
from airpose.geometry import rotations
from airpose.workers import Workers
from airpose_models.preset import load_preset
from airpose_models.training.trainer import Trainer, TrainingOptions
from airpose_models.weights import Role
from conftest import SAMPLE

pytestmark = pytest.mark.gpu
INSTALLED = {
    "tensorrt": find_spec("tensorrt") or find_spec("tensorrt_rtx"),
    "pytorch-cuda": True,
    "onnxruntime-cuda": "CUDAExecutionProvider" in onnxruntime.get_available_providers(),
}


def check_agreement(model, renders):
    """With the CPU, for every image and batch size. Rounding may tip an ambiguous view to its other reading."""
    paths = [image.path for image in renders]
    options = [Options(boxes=[tuple(image.aircraft[0].box)]) for image in renders]
    expected = [result.aircraft[0] for result in Estimator(backend="onnxruntime-cpu").predict_batch(paths, options)]
    assert len(model.predict(SAMPLE).aircraft) == 3
    for count in (1, 3, len(paths)):
        for result, own in zip(model.predict_batch(paths[:count], options[:count]), expected, strict=False):
            angle = rotations.angle_between(result.aircraft[0].attitude.quaternion.wxyz, own.attitude.quaternion.wxyz)
            assert np.degrees(angle) < max(1, 0.1 * own.attitude.uncertainty_deg) or own.attitude.alternative


@pytest.mark.parametrize("name", INSTALLED)
def test_a_gpu_backend_agrees_with_the_cpu(name, renders):
    if not INSTALLED[name]:
        pytest.skip(f"{name} is not installed")
    check_agreement(Estimator(backend=name), renders)


def test_workers_share_the_gpu_and_keep_each_images_result(renders):
    paths = [image.path for image in renders]
    with closing(Workers(4, backend="pytorch-cuda")) as workers:
        results = list(workers.predict_each(paths, repeat(Options())))
    for found, own in zip(results, Estimator(backend="onnxruntime-cpu").predict_batch(paths), strict=True):
        if own.aircraft and own.aircraft[0].score > 0.6:
            assert any(each.box.xyxy == pytest.approx(own.aircraft[0].box.xyxy, abs=4) for each in found.aircraft)


@pytest.mark.parametrize("role", Role)
def test_a_recorded_training_step_learns_a_batch(sources, tmp_path, role):
    preset = load_preset("airpose-s").changed({str(role): {"schedule": {"gpu_steps": 1}}})
    trainer = Trainer(preset, role, sources, TrainingOptions(tmp_path, 0, 60, None, Path("shipped"), "cuda"))
    batch = next(trainer.batches())
    losses = [float(sum(trainer.train_step(batch).values())) for _ in range(40)]
    assert losses[-1] < 0.9 * losses[5]
