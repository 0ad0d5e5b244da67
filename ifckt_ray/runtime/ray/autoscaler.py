"""The nodes that an autoscaler may have. Ray does not tell a driver, so this reads what the autoscaler reads."""

import os
from pathlib import Path
from typing import Any

import yaml

from ifckt_ray.runtime.ray.placement import Node
from ifckt_ray.runtime.ray.private import kuberay_config

LAUNCHER_FILE = "~/ray_bootstrap_config.yaml"
"""Left on the head by ``ray up``."""
NAMESPACE_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
MAX_NODES = 1024
"""KubeRay's default limit is two thousand million."""


def promised_nodes() -> list[Node]:
    """With the head; empty without an autoscaler. Where the limit on all workers binds, those with most GPUs count."""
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
