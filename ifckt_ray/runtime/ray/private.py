"""Every use of an interface that Ray does not make public. Check these when the pinned release changes."""

from collections.abc import Callable
from contextlib import suppress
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


def controller_callback(tell: Callable[[Any], object]) -> Any:
    """Return a Ray Train callback that calls `tell` with the run's controller, which `abort` takes."""
    from ray.train.v2._internal.execution.callback import ControllerCallback

    class Tells(ControllerCallback):
        def after_controller_start(self, train_run_context: Any) -> None:
            tell(ray.get_runtime_context().current_actor)

    return Tells()


def abort(controller: Any) -> None:
    """End a run, and free its workers. Ray Train offers that only as its own handler of Ctrl-C."""
    with suppress(ray.exceptions.RayActorError):
        ray.get(controller.abort.remote())
