"""Every use of an interface that Ray does not make public. Check these when the pinned release changes."""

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


class WithoutSigintHandler:
    """Leaves Ctrl-C to `StopRequest`. Ray Train's own handler kills the workers before they save, and exits with 0."""

    _controller: Any = None

    def _register_sigint_handler(self, controller: Any) -> None:
        self._controller = controller

    def abort(self) -> None:
        if self._controller is not None:
            with suppress(ray.exceptions.RayActorError):
                ray.get(self._controller.abort.remote())
