import gc
import itertools
import json
import locale
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch

from airpose import Estimator, backends, bundle
from airpose.backends import GPU_BACKENDS
from airpose.backends.gpu import Gpu, find_gpu
from airpose.backends.onnx_runtime import CpuBackend, FixedBatches
from airpose.backends.replay import networks_of
from airpose.backends.self_check import check_against_reference
from airpose.backends.tensorrt import engines
from airpose.backends.tensorrt.half_precision import to_half
from airpose.errors import ModelError
from airpose_models.backend import load_halved
from airpose_models.weights import Role
from conftest import airpose, numbers
from precision import HalvedModules, RoundedGraphs
from test_gpu import check_agreement

BUNDLE = bundle.Bundle.open()
DETECTOR, POSE = networks_of(BUNDLE.manifest)
without_gpu = pytest.mark.skipif(find_gpu() is not None, reason="needs a host without a GPU")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRPOSE_ENGINE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("file", [bundle.DETECTOR, bundle.POSE])
def test_layers_become_fp16_and_softmax_norms_and_outputs_do_not(file):
    graph = onnx.shape_inference.infer_shapes(to_half(BUNDLE.folder / file), check_type=True, strict_mode=True).graph
    halves = {value.name for value in [*graph.value_info, *graph.output] if value.type.tensor_type.elem_type == 10}
    kinds = Counter(node.op_type for node in graph.node if node.output[0] in halves)
    assert kinds["Conv"] >= sum(node.op_type == "Conv" for node in graph.node) - 3  # the output layers
    assert not kinds.keys() & {"Softmax", "LayerNormalization", "Exp", "Div", "Sub", "TopK"}
    assert not halves & {output.name for output in graph.output}


@pytest.mark.parametrize("arithmetic", [RoundedGraphs, HalvedModules])
def test_fp16_arithmetic_passes_its_self_check_though_it_rounds(arithmetic):
    backend = arithmetic(BUNDLE)
    check_against_reference(backend, BUNDLE)
    reference = bundle.read_arrays(BUNDLE.folder / bundle.REFERENCE)
    found = backend.estimate(reference["crops"], reference["log_stretch"])
    assert abs(found["keypoints"] - reference["keypoints"]).max() > 1e-3


@pytest.mark.parametrize(("role", "network"), [(Role.DETECTOR, DETECTOR), (Role.POSE, POSE)])
def test_the_pytorch_networks_read_no_value_back_which_a_cuda_graph_forbids(role, network):
    inputs = {name: torch.from_numpy(blank).to("meta") for name, blank in network.blank_inputs(2).items()}
    assert all(len(output) == 2 for output in load_halved(BUNDLE, role).to("meta").infer(**inputs).values())


def test_export_builds_real_engines_that_the_backend_then_takes(tmp_path, cache, monkeypatch):
    airpose("export", "--engine", "--out", tmp_path / "out")
    monkeypatch.setattr(engines, "build_engine", None)
    exported = bundle.Bundle.open(tmp_path / "out")
    assert exported.manifest == BUNDLE.manifest
    for network in (DETECTOR, POSE):
        assert len(engines.load_engine(exported, network)) > 10**6


def test_a_cached_engine_is_rebuilt_if_half_written_or_for_another_gpu_or_version(cache, monkeypatch):
    builds = []
    monkeypatch.setattr(engines, "build_engine", lambda *_: builds.append(None) or b"a whole engine")

    def builds_after_loading():
        assert engines.load_engine(BUNDLE, POSE) == b"a whole engine"
        return len(builds)

    assert [builds_after_loading(), builds_after_loading()] == [1, 1]
    next(cache.rglob("*.engine")).write_bytes(b"a wh")
    assert [builds_after_loading(), builds_after_loading()] == [2, 2]
    monkeypatch.setattr(engines, "find_gpu", lambda: Gpu("Another", "9.0", "13.0"))
    assert builds_after_loading() == 3
    monkeypatch.setattr(engines.library(), "__version__", "99")
    assert builds_after_loading() == 4


@without_gpu
def test_the_tensorrt_backend_keeps_each_frames_result_on_a_simulated_device(exact, renders, monkeypatch):
    from airpose.backends.tensorrt import backend as tensorrt
    from simulated_gpu import Cuda, Engine

    cuda = Cuda()
    monkeypatch.setattr(tensorrt, "cudart", cuda)
    monkeypatch.setattr(backends, "find_gpu", lambda: True)
    monkeypatch.setattr(engines, "load_engine", lambda own, network: Engine(cuda, own, network))
    monkeypatch.setattr(engines.library(), "Runtime", lambda _: SimpleNamespace(deserialize_cuda_engine=lambda e: e))
    simulated, paths = Estimator(), [image.path for image in renders[:13]]
    assert (simulated.info.backend, simulated.info.precision) == ("tensorrt", "fp16")
    found, expected = ([r.model_dump() for r in each.predict_batch(paths)] for each in (simulated, exact))
    assert numbers(found) == pytest.approx(numbers(expected), abs=0.02)
    del simulated
    gc.collect()
    assert cuda.live == {}


@without_gpu
@pytest.mark.parametrize("name", GPU_BACKENDS)
def test_a_backend_asked_for_by_name_never_falls_back(name):
    with pytest.raises(ModelError, match="no NVIDIA driver"):
        Estimator(backend=name)


@without_gpu
def test_where_a_gpu_does_not_work_each_library_says_so_and_the_default_moves_on(estimator, cache, monkeypatch, caplog):
    monkeypatch.setattr(backends, "find_gpu", lambda: True)
    assert Estimator().info.backend == estimator.info.backend
    assert [name for name in GPU_BACKENDS if f"{name} cannot run" in caplog.text] == GPU_BACKENDS


def test_loading_models_side_by_side_leaves_the_process_locale_alone():
    before = locale.setlocale(locale.LC_ALL)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: Estimator(), range(6)))
    assert locale.setlocale(locale.LC_ALL) == before


def test_simulated_fp16_agrees_with_the_cpu_and_one_wrong_image_would_not(renders):
    model = Estimator(backend="onnxruntime-cpu")
    model.backend = RoundedGraphs(BUNDLE)
    check_agreement(model, renders[:12])
    estimate, calls = model.backend.estimate, itertools.count()
    model.backend.estimate = lambda crops, stretch: estimate(
        crops[:, :, :: -1 if next(calls) == 11 else 1].copy(), stretch
    )
    with pytest.raises(AssertionError):
        check_agreement(model, renders[:12])


def test_batches_are_padded_to_a_few_sizes_and_keep_their_results():
    backend, sizes = CpuBackend(BUNDLE, 1), []
    graphs = dict.fromkeys([1, 4], lambda images: sizes.append(len(images)) or backend.detect(images))
    images = np.random.default_rng(0).integers(256, size=(3, 128, 128, 3), dtype=np.uint8)
    for count in (1, 2, 3):
        assert FixedBatches(graphs)(images=images[:count])["scores"] == pytest.approx(
            backend.detect(images[:count])["scores"], abs=1e-4
        )
    assert sizes == [1, 4, 4]


def test_the_doctor_names_the_default_backend_and_why_not_the_others(estimator):
    found = json.loads(airpose("doctor", "--json").stdout)
    assert (found["default"], found["backends"]["onnxruntime-cpu"]) == (estimator.info.backend, None)
    assert find_gpu() or "no NVIDIA driver" in found["backends"]["tensorrt"]


def test_the_bench_measures_every_stage_and_interface():
    row = json.loads(airpose("bench", "--size", "640", "--aircraft", 1, "--seconds", 0, "--json").stdout)
    assert (row["found"], list(row["interfaces"])) == (1, ["python", "cli", "http", "websocket"])
    assert min(numbers(row)) > 0
