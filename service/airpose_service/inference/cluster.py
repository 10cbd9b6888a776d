"""Runs the model as Ray Serve replicas. This process stays the one ingress, and keeps the streams and the key."""

import asyncio
import logging
import math
import threading
from collections import deque
from typing import Any

import numpy as np

from airpose import AirPoseError, Options, Result
from airpose.pipeline.job import Guidance
from airpose.results import ModelInfo
from airpose_service.inference.batcher import Observe
from airpose_service.inference.ray_runtime import RayActorError, connect, ray, serve
from airpose_service.inference.runner import LocalRunner
from airpose_service.settings import ModelSettings

APPLICATION = "airpose"
_REQUESTS_PER_REPLICA = 64
_RETRY_S, _WATCH_S = 0.05, 1.0


class Replica:
    def __init__(self, settings: ModelSettings) -> None:
        self._observed: deque[tuple[str, float]] = deque(maxlen=4096)
        self._runner = LocalRunner(settings, lambda name, value: self._observed.append((name, value)))

    async def describe(self) -> tuple[ModelInfo, int]:
        return self._runner.info, self._runner.capacity

    async def predict(
        self, image: bytes | np.ndarray, options: Options, guidance: Guidance | None
    ) -> tuple[Result | AirPoseError, list[tuple[str, float]]]:
        """With the measurements since the last answer, for the ingress's metrics."""
        outcome: Result | AirPoseError
        try:
            outcome = await self._runner.predict(image, options, guidance)
        except AirPoseError as error:
            outcome = error
        return outcome, [self._observed.popleft() for _ in range(len(self._observed))]

    async def check_health(self) -> None:
        """Ray Serve replaces a replica that raises here."""
        if not self._runner.alive:
            raise RuntimeError("inference has stopped or is stuck")


class ClusterRunner:
    def __init__(self, settings: ModelSettings, replicas: int | None, observe: Observe) -> None:
        self._observe, self._closed = observe, threading.Event()
        connect()
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        gpus = 0 if settings.backend.endswith("cpu") else int(sum(node.get("GPU", 0) for node in nodes))
        replicas = replicas or gpus or len(nodes)
        per_node = -(-replicas // max(len(nodes), 1))
        deployment: Any = serve.deployment(
            num_replicas=replicas,
            max_replicas_per_node=min(replicas, 100) if gpus else per_node,
            max_ongoing_requests=_REQUESTS_PER_REPLICA,
            health_check_period_s=2,
            ray_actor_options={"num_cpus": 0, "num_gpus": gpu_share(gpus, replicas)},
            logging_config={"enable_access_log": False},
        )(Replica)
        serve.start(proxy_location="Disabled")
        self._handle = serve.run(deployment.bind(settings), name=APPLICATION, route_prefix=None)
        described: Any = self._handle.describe.remote()
        self.info, capacity = described.result()
        self.capacity = capacity * replicas
        self.alive = self.ready = True
        threading.Thread(target=self._watch, name="cluster", daemon=True).start()

    async def predict(self, image: bytes | np.ndarray, options: Options, guidance: Guidance | None) -> Result:
        """A frame whose replica dies goes to another, until the caller's deadline cancels this."""
        while True:
            response: Any = self._handle.predict.remote(image, options, guidance)
            try:
                outcome, observed = await response
                break
            except RayActorError:
                await asyncio.sleep(_RETRY_S)
            except asyncio.CancelledError:
                response.cancel()
                raise
        for name, value in observed:
            self._observe(name, value)
        if isinstance(outcome, AirPoseError):
            raise outcome
        return outcome

    def _watch(self) -> None:
        """Ray Serve replaces lost replicas by itself, so only a lost cluster or application calls for a restart."""
        while not self._closed.wait(_WATCH_S):
            try:
                [deployment] = serve.status().applications[APPLICATION].deployments.values()
                self.alive, self.ready = True, any(state == "RUNNING" for state in deployment.replica_states)
            except Exception:  # Ray's errors for a lost cluster share no narrower base
                logging.getLogger("airpose").exception("The cluster does not answer")
                self.alive = self.ready = False

    def close(self) -> None:
        self._closed.set()
        serve.delete(APPLICATION)
        ray.shutdown()


def gpu_share(gpus: int, replicas: int) -> float:
    """A replica cannot straddle two GPUs, so it asks for 1/n of one, rounded down to the ten-thousandths Ray counts."""
    return 10_000 // math.ceil(replicas / gpus) / 10_000 if gpus else 0
