"""The cluster's nodes: names them, and runs a function once on each."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.placement_group import placement_group, remove_placement_group

from ifckt_ray.runtime.ray.placement import Node
from ifckt_ray.utils import UserError

T = TypeVar("T")

VISIT_TIMEOUT, NODE_TIMEOUT = 300, 1200


class Host(NamedTuple):
    name: str
    resources: Node
    id: str


def hosts() -> list[Host]:
    return [
        Host(f"node {node['NodeManagerAddress']} ({node['NodeID'][:6]})", Node.of(node["Resources"]), node["NodeID"])
        for node in ray.nodes()
        if node["Alive"]
    ]


def this_node() -> dict[str, str]:
    """Return a label selector for the caller's node. The driver's outlives spot workers."""
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


def visit(places: list[Host], function: Callable[[], T]) -> list[T | str]:
    """Call `function` on each node, and return its answer or error text. It reserves nothing, so busy nodes answer."""
    task: Any = ray.remote(num_cpus=0, max_retries=0, max_calls=1)(lambda: function())
    calls = [task.options(label_selector={"ray.io/node-id": host.id}).remote() for host in places]
    ready, _ = ray.wait(calls, num_returns=len(calls), timeout=VISIT_TIMEOUT)
    answers: list[T | str] = []
    for call in calls:
        try:
            answers.append(ray.get(call) if call in ready else f"no answer in {VISIT_TIMEOUT} seconds")
        except RayError as error:
            answers.append(str(error.cause if isinstance(error, RayTaskError) else error))
    return answers


@contextmanager
def worker_node(needs: Node) -> Iterator[None]:
    """Make the autoscaler start a node with room for `needs`, and keep it until the block ends."""
    group = placement_group([{name: amount for name, amount in zip(("CPU", "GPU"), needs, strict=True) if amount}])
    try:
        if not group.wait(NODE_TIMEOUT):
            raise UserError(f"No worker node came up in {NODE_TIMEOUT // 60} minutes. See `ray status`.")
        yield
    finally:
        remove_placement_group(group)
