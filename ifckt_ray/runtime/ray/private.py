"""Every use of an interface that Ray does not make public. Check these when the pinned release changes."""

from collections.abc import Callable
from typing import Any

import ray
from ray._private.utils import get_num_cpus as get_num_cpus
from ray._private.utils import read_ray_address as read_ray_address


def kuberay_config(namespace: str, cluster: str) -> dict[str, Any]:
    """Return the config that Ray's autoscaler derives from a ``RayCluster``; empty if that does not autoscale."""
    from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr
    from ray.autoscaler._private.kuberay.node_provider import KubernetesHttpApiClient

    resource = KubernetesHttpApiClient(namespace, "v1").get(f"rayclusters/{cluster}")
    return _derive_autoscaling_config_from_ray_cr(resource) if resource["spec"].get("enableInTreeAutoscaling") else {}


def start_data_actors() -> None:
    """Start Ray Data's detached actors on this node. A worker would start them on its own, which is then never idle."""
    from ray.data._internal.stats import get_or_create_stats_actor
    from ray.data._internal.usage import actor, collector

    get_or_create_stats_actor()
    if not collector.usage_collection_disabled():
        actor.get_or_create_usage_collection_actor()


def start_callback(may_start: Callable[[Any], bool]) -> Any:
    """Return a Ray Train callback that ends a run unless `may_start`, which gets the run's controller.

    It is asked before each try to place the workers. Until one succeeds, the controller does not hear `abort`.
    """
    from ray.train.v2._internal.execution.callback import ControllerCallback

    class Asks(ControllerCallback):
        def before_controller_execute_resize_decision(self, resize_decision: Any) -> None:
            if not may_start(ray.get_runtime_context().current_actor):
                raise RuntimeError("The workers are not needed any more.")

    return Asks()


def worker_callback(prepare: Callable[[], None]) -> Any:
    """Return a Ray Train callback that calls `prepare` on each worker, before they join in a process group."""
    from ray.train.v2._internal.execution.callback import WorkerCallback

    class Prepares(WorkerCallback):
        def after_init_train_context(self) -> None:
            prepare()

    return Prepares()


def abort(controller: Any) -> None:
    """Ask a run to end, and to free its workers. Ray Train offers that only as its own handler of Ctrl-C."""
    controller.abort.remote()
