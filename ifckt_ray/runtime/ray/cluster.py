"""Finding a Ray cluster, or starting one, and asking what it has."""

import logging
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import ray

from ifckt_ray.runtime.ray.autoscaler import promised_nodes
from ifckt_ray.runtime.ray.placement import Node, total
from ifckt_ray.runtime.ray.private import get_num_cpus, read_ray_address
from ifckt_ray.utils import UserError
from ifckt_ray.utils.signals import hangup_blocked

# Workers speak through `relay`; all else that they print stays in Ray's log files.
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
_EMBEDDED = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_worker_niceness": "0",
}


def running_address() -> str | None:
    """Where `ray job submit` or `ray start` says a head is. A killed head leaves its address behind."""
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
    """A cluster of this machine alone. It ends with the block, so nothing needs its dashboard to clean up."""
    with environment(_EMBEDDED):
        with hangup_blocked():
            ray.init("local", num_cpus=int(node.cpus), num_gpus=int(node.gpus), include_dashboard=False, **_QUIET)
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def environment(defaults: Mapping[str, str]) -> Iterator[None]:
    """Set, for a while, the variables that the user has not set."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def this_machine() -> Node:
    """Within a container's limits."""
    import torch

    return Node(get_num_cpus(), torch.cuda.device_count())


def present_nodes() -> list[Node]:
    return [Node.of(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def possible_nodes() -> list[Node]:
    """The nodes there are or, if an autoscaler can add more, the most that it can have."""
    present, promised = present_nodes(), promised_nodes()
    return present if total(present).holds(total(promised)) else promised


def free() -> Node:
    return Node.of(ray.available_resources())


def this_node() -> dict[str, str]:
    """A label selector for the driver's node, which outlives spot workers."""
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
