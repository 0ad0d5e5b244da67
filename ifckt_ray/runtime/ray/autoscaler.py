"""Lists the nodes that an autoscaler may start. Ray does not tell a driver, so this reads the autoscaler's config."""

import os
from pathlib import Path
from typing import Any

import yaml

from ifckt_ray.runtime.ray.placement import Node
from ifckt_ray.runtime.ray.private import kuberay_config

LAUNCHER_FILE = "~/ray_bootstrap_config.yaml"
"""The cluster config that ``ray up`` leaves on the head node."""
NAMESPACE_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
MAX_NODES = 1024
"""A cap on the worker nodes that are listed, since KubeRay's default limit is about two billion."""


def autoscaler_nodes() -> list[Node]:
    """List the head and the workers, most GPUs first, up to the autoscaler's limit. Empty without an autoscaler."""
    config = _from_kuberay() or _from_launcher()
    if not (kinds := config.get("available_node_types")):
        return []
    most = min(config.get("max_workers", MAX_NODES), MAX_NODES)
    workers = [_node(kind) for kind in kinds.values() for _ in range(min(kind.get("max_workers", most), most))]
    workers.sort(key=lambda node: (node.gpus, node.cpus), reverse=True)
    return [_node(kinds[config["head_node_type"]]), *workers[:most]]


def _node(kind: dict[str, Any]) -> Node:
    return Node.of(kind.get("resources") or {})


def _from_launcher() -> dict[str, Any]:
    file = Path(LAUNCHER_FILE).expanduser()
    return (file.is_file() and yaml.safe_load(file.read_bytes())) or {}


def _from_kuberay() -> dict[str, Any]:
    if not (name := os.environ.get("RAY_CLUSTER_NAME")):
        return {}
    try:
        return kuberay_config(Path(NAMESPACE_FILE).read_text(), name)
    except OSError:  # KubeRay lets the head read it only if it autoscales
        return {}
