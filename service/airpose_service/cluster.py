"""Runs the model as Ray Serve replicas. This process stays the one ingress, and keeps the streams and the key."""

import asyncio
import logging
import os
import threading
from collections import deque
from typing import Any

import numpy as np

from airpose import AirPoseError, Options, Result
from airpose.jobs import Guidance
from airpose.results import ModelInfo
from airpose_service.batcher import Observe
from airpose_service.runner import LocalRunner
from airpose_service.settings import ModelSettings

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")  # Ray reports its use to its maker unless this is set first

import ray
from ray import serve
from ray._private import ray_constants
from ray.exceptions import AuthenticationError, RayActorError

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
        self, image: bytes | np.ndarray, options: Options, guidance: Guidance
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
        _connect()
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        gpus = 0 if settings.backend.endswith("cpu") else int(sum(node.get("GPU", 0) for node in nodes))
        replicas = replicas or gpus or len(nodes)
        per_node = -(-replicas // max(len(nodes), 1))
        deployment: Any = serve.deployment(
            num_replicas=replicas,
            max_replicas_per_node=min(replicas, 100) if gpus else per_node,
            max_ongoing_requests=_REQUESTS_PER_REPLICA,
            health_check_period_s=2,
            ray_actor_options={"num_cpus": 0, "num_gpus": min(gpus / replicas, 1)},
            logging_config={"enable_access_log": False},
        )(Replica)
        serve.start(proxy_location="Disabled")
        self._handle = serve.run(deployment.bind(settings), name=APPLICATION, route_prefix=None)
        described: Any = self._handle.describe.remote()
        self.info, capacity = described.result()
        self.capacity = capacity * replicas
        self.alive = self.ready = True
        threading.Thread(target=self._watch, name="cluster", daemon=True).start()

    async def predict(self, image: bytes | np.ndarray, options: Options, guidance: Guidance) -> Result:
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


def _connect() -> None:
    """To the cluster at RAY_ADDRESS or on this machine; without one, start one on loopback, guarded by a token."""
    quiet: dict[str, Any] = {"logging_level": logging.WARNING, "log_to_driver": False}
    try:
        ray.init("auto" if "RAY_ADDRESS" not in os.environ else None, **quiet)
    except ConnectionError as error:
        if "RAY_ADDRESS" in os.environ or isinstance(error, AuthenticationError):
            raise AirPoseError(f"cannot join the Ray cluster: {error}") from error
        # Ray swaps a loopback address for the machine's own, unless it is told that there are no other machines.
        os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR], ray_constants.ENABLE_RAY_CLUSTER = "0", False
        os.environ.setdefault("RAY_worker_niceness", "0")  # by default they yield to every other program
        ray.init("local", include_dashboard=False, **quiet)
