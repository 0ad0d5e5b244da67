"""How many workers Ray's own schedulers start for each cluster file, when only the head is up."""

import pytest
import yaml
from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr
from ray.autoscaler._private.local.node_provider import LocalNodeProvider, record_local_head_state_if_needed
from ray.autoscaler._private.node_provider_availability_tracker import NodeAvailabilitySummary
from ray.autoscaler._private.resource_demand_scheduler import ResourceDemandScheduler as SchedulerV1
from ray.autoscaler._private.util import prepare_config, with_envs
from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.schema import AutoscalerInstance
from ray.autoscaler.v2.utils import ResourceRequestUtil
from ray.core.generated.instance_manager_pb2 import Instance, NodeKind

from tests.helpers import run_program
from tests.services import CLUSTER


def read(name):
    return yaml.safe_load((CLUSTER / f"{name}.yaml").read_text())


def started_by_v1(config):
    config = prepare_config(config)
    provider = LocalNodeProvider(config["provider"], config["cluster_name"])  # it only keeps a file of states
    record_local_head_state_if_needed(provider)
    kinds, head = config["available_node_types"], config["head_node_type"]
    scheduler = SchedulerV1(provider, kinds, config["max_workers"], head, config["upscaling_speed"])
    nodes = provider.non_terminated_nodes({})
    to_launch, _ = scheduler.get_nodes_to_launch(nodes, {}, [], {}, [], {}, [], NodeAvailabilitySummary({}))
    return sum(to_launch.values())


def started_by_v2(config, waiting=0):
    """`waiting` is the number of training workers that wait for a GPU."""
    config = AutoscalingConfig(config, skip_content_hash=True)
    head = Instance(instance_type=config.get_head_node_type(), status=Instance.ALLOCATED, node_kind=NodeKind.HEAD)
    request = SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs=config.get_node_type_configs(),
        max_num_nodes=config.get_max_num_nodes(),
        current_instances=[AutoscalerInstance(im_instance=head)],
        resource_requests=ResourceRequestUtil.group_by_count(
            [ResourceRequestUtil.make({"CPU": 1, "GPU": 1})] * waiting
        ),
    )
    return sum(launch.count for launch in ResourceDemandScheduler().schedule(request).to_launch)


def runs_v2(config):
    """`ray up` turns on autoscaler v2. Return whether it is still on in the environment of the head's `ray start`."""
    before_ray, _, _ = config["head_start_ray_commands"][-1].partition("ray start")
    (command,) = with_envs([f"{before_ray} printenv RAY_enable_autoscaler_v2"], {"RAY_enable_autoscaler_v2": "1"})
    return {"0\n": False, "1\n": True}[run_program("bash", "-c", command).out]


@pytest.mark.parametrize("addresses", [1, 2, 7])
def test_every_machine_of_your_own_joins(tmp_path, monkeypatch, addresses):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    config = read("local")
    config["provider"] |= {"head_ip": "127.0.0.1", "worker_ips": [f"127.0.0.{2 + n}" for n in range(addresses)]}
    (tmp_path / "key").touch()
    config["auth"]["ssh_private_key"] = str(tmp_path / "key")
    assert started_by_v2(config) == addresses - 1  # If Ray mends this, local.yaml can use v2 again.
    assert (started_by_v2 if runs_v2(config) else started_by_v1)(config) == addresses


@pytest.mark.parametrize(("waiting", "started"), [(0, 0), (1, 1), (20, 8)])
@pytest.mark.parametrize("name", ["aws", "gcp", "raycluster"])
def test_a_cloud_starts_a_node_for_each_waiting_worker_up_to_all_eight(name, waiting, started):
    config = read(name)
    if name == "raycluster":
        config["metadata"]["namespace"] = "crowds"
        config = _derive_autoscaling_config_from_ray_cr(config)
    assert started_by_v2(config, waiting) == started
