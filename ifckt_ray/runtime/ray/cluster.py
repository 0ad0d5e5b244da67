"""Finds or starts a Ray cluster, and lists its resources."""

import logging
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import ray

from ifckt_ray.runtime.ray.autoscaler import autoscaler_nodes
from ifckt_ray.runtime.ray.placement import Node, total
from ifckt_ray.runtime.ray.private import get_num_cpus, read_ray_address
from ifckt_ray.utils import UserError
from ifckt_ray.utils.signals import hangup_blocked

# Workers send messages through `relay`; anything else that they print stays in Ray's log files.
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
_EMBEDDED = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_worker_niceness": "0",
}


def running_address() -> str | None:
    """Return the head's address from `ray job submit` or `ray start`, or None. Skip one that a killed head left."""
    if address := os.environ.get("RAY_ADDRESS"):
        return None if address == "local" else address
    if address := read_ray_address():
        parts = urlsplit(f"//{address}")
        try:
            socket.create_connection((parts.hostname, parts.port or 0), timeout=2).close()
        except OSError:
            return None
    return address


@contextmanager
def connected(address: str) -> Iterator[None]:
    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, ValueError) as error:
        raise UserError(f"Cannot use the Ray cluster at {address}: {error} Check or unset RAY_ADDRESS.") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def embedded(node: Node) -> Iterator[None]:
    """Run a Ray cluster on this machine until the block ends. Since it ends, it needs no dashboard to clean up."""
    with environment(_EMBEDDED):
        with hangup_blocked():
            ray.init("local", num_cpus=int(node.cpus), num_gpus=int(node.gpus), include_dashboard=False, **_QUIET)
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def environment(defaults: Mapping[str, str]) -> Iterator[None]:
    """Set the environment variables that the user has not set, until the block ends."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def this_machine() -> Node:
    """Return this machine's CPUs and GPUs, within the container's limits if there are any."""
    import torch

    return Node(get_num_cpus(), torch.cuda.device_count())


def present_nodes() -> list[Node]:
    return [Node.of(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def possible_nodes() -> list[Node]:
    """Return the live nodes or, if an autoscaler can add more, the most nodes that the cluster can have."""
    present, promised = present_nodes(), autoscaler_nodes()
    return present if total(present).holds(total(promised)) else promised


def free() -> Node:
    return Node.of(ray.available_resources())
