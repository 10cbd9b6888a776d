"""Loads Ray and connects to it, so that it contacts no address but the cluster's."""

import logging
import os

from airpose import AirPoseError

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")  # Ray reports its use to its maker unless this is set first

import ray
from ray import serve
from ray._private import ray_constants
from ray._private.node import Node
from ray.exceptions import AuthenticationError, RayActorError

__all__ = ["RayActorError", "connect", "keep_to_this_machine", "ray", "serve"]


def connect() -> None:
    """To the cluster at RAY_ADDRESS or on this machine; without one, start one on loopback, guarded by a token."""
    try:
        ray.init(os.environ.get("RAY_ADDRESS", "auto"), logging_level=logging.WARNING, log_to_driver=False)
    except ConnectionError as error:
        if "RAY_ADDRESS" in os.environ or isinstance(error, AuthenticationError):
            raise AirPoseError(f"cannot join the Ray cluster: {error}") from error
        keep_to_this_machine()
        ray.init("local", include_dashboard=False, logging_level=logging.WARNING, log_to_driver=False)


def keep_to_this_machine() -> None:
    """Call it before this process starts a head node."""
    # Even without a dashboard, and with the statistics off, a head starts a process for them. Its `UsageStatsHead.run`
    # asks three clouds' metadata addresses before it looks at that setting. No option stops that process.
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    # Ray swaps a loopback address for the machine's own, unless it is told that there are no other machines.
    os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR], ray_constants.ENABLE_RAY_CLUSTER = "0", False
    os.environ.setdefault("RAY_worker_niceness", "0")  # by default they yield to every other program
