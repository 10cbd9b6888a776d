"""Builds TensorRT engines from a bundle's graphs, and keeps them. It needs no PyTorch.

Beside each `NAME.engine` lies `NAME.engine.json`: what the engine was built from and for, and its digest.
"""

import hashlib
import importlib
import importlib.util
import json
import logging
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from airpose.backends.gpu import find_gpu
from airpose.backends.replay import Network
from airpose.bundle import Bundle
from airpose.errors import ModelError
from airpose.system.files import cache_folder, replacing

_RECIPE = 1  # raise it when a change here or in `half_precision` outdates the engines that exist
_USUAL_BATCH = 8  # what the builder tunes its kernels for
_log = logging.getLogger("airpose")


@cache
def library() -> Any:
    """TensorRT, or else TensorRT-RTX, which has the same interface and builds without a GPU."""
    only_rtx = not importlib.util.find_spec("tensorrt") and importlib.util.find_spec("tensorrt_rtx")
    return importlib.import_module("tensorrt_rtx" if only_rtx else "tensorrt")


@cache
def logger() -> Any:
    """One for the process, since TensorRT keeps the first that it is given."""
    return library().Logger(library().Logger.ERROR)


def build_engine(graph: Path, network: Network) -> bytes:
    """A strongly typed FP16 engine for any of the network's batch sizes."""
    from airpose.backends.tensorrt.half_precision import to_half  # a start from the cache need not load onnx

    trt = library()
    builder = trt.Builder(logger())
    definition = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(definition, logger())
    if not parser.parse(to_half(graph).SerializeToString()):
        raise ModelError(f"TensorRT cannot read {graph}: {parser.get_error(0)}")
    largest = network.batch_sizes[-1]
    bounds = [network.blank_inputs(batch) for batch in (1, min(_USUAL_BATCH, largest), largest)]
    profile, config = builder.create_optimization_profile(), builder.create_builder_config()
    for name in bounds[0]:
        profile.set_shape(name, *(inputs[name].shape for inputs in bounds))
    config.add_optimization_profile(profile)
    config.clear_flag(trt.BuilderFlag.TF32)  # it has FP16's precision, and what is left in FP32 needs more
    if trt.__name__ == "tensorrt_rtx":
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # or its runs cannot be captured as a CUDA graph
    if (engine := builder.build_serialized_network(definition, config)) is None:
        raise ModelError(f"TensorRT could not build {graph}; its log is above")
    return bytes(engine)


def engine_name(network: Network) -> str:
    return f"{Path(network.file).stem}-{network.size[0]}x{network.size[1]}.engine"


def load_engine(bundle: Bundle, network: Network) -> bytes:
    """From the bundle's folder or the cache if it is whole and current there, and otherwise built and cached."""
    origin = _origin(bundle, network)
    cached = cache_folder() / _digest(json.dumps(origin).encode())[:16] / engine_name(network)
    for path in (bundle.folder / cached.name, cached):
        with suppress(OSError, ValueError):
            engine = path.read_bytes()
            if json.loads(_record_path(path).read_bytes()) == origin | {"sha256": _digest(engine)}:
                return engine
    _log.warning("building %s, which can take minutes", cached)
    engine = build_engine(bundle.folder / network.file, network)
    try:
        _store(cached, engine, origin)
    except OSError as error:
        _log.warning("the engine will be built again at the next start, since it cannot be kept: %s", error)
    return engine


def write_engine(bundle: Bundle, network: Network) -> Path:
    """Build it into the bundle's folder."""
    path = bundle.folder / engine_name(network)
    _store(path, build_engine(bundle.folder / network.file, network), _origin(bundle, network))
    return path


def _origin(bundle: Bundle, network: Network) -> dict[str, Any]:
    gpu = find_gpu()
    return {
        "recipe": _RECIPE,
        "graph_sha256": _digest((bundle.folder / network.file).read_bytes()),
        "max_batch": network.batch_sizes[-1],
        "tensorrt": f"{library().__name__} {library().__version__}",
        "gpu": gpu and f"{gpu.name} {gpu.compute_capability}",
    }


def _store(path: Path, engine: bytes, origin: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    record = json.dumps(origin | {"sha256": _digest(engine)}, indent=2).encode()
    for target, content in ((path, engine), (_record_path(path), record)):
        with replacing(target) as partial:
            partial.write_bytes(content)


def _record_path(engine: Path) -> Path:
    return engine.with_suffix(".engine.json")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
