"""Workers on other machines, without a cluster. `tests/faults/test_three_hosts.py` has a real one."""

import os
from functools import partial
from types import SimpleNamespace

import pytest
import ray
from ray.exceptions import ActorUnavailableError

from ifckt_ray.runtime.ray import machines, relay, serving
from ifckt_ray.runtime.ray.jobs import Failure, JobQueue
from ifckt_ray.utils import UserError

INTERFACES = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "eth1": "192.0.2.11"}


@pytest.fixture(autouse=True)
def worker(monkeypatch):
    monkeypatch.setattr(machines, "get_node_ip_address", lambda: "192.0.2.11")


@pytest.mark.parametrize(("given", "used"), [({}, "eth1"), ({"GLOO_SOCKET_IFNAME": "ib0"}, "ib0")])
def test_gloo_uses_the_interface_of_the_nodes_address(monkeypatch, given, used):
    addresses = {name: [SimpleNamespace(address=address)] for name, address in INTERFACES.items()}
    monkeypatch.setattr(machines.psutil, "net_if_addrs", lambda: addresses)
    monkeypatch.setattr(os, "environ", dict(given))
    machines.use_rays_network()
    assert os.environ["GLOO_SOCKET_IFNAME"] == used


@pytest.mark.parametrize(
    ("driver", "message"), [("192.0.2.11", r"^No file\.$"), ("192.0.2.10", r"^On the worker at 192.0.2.11: No file")]
)
def test_an_error_names_a_machine_that_is_not_the_drivers(driver, message):
    with pytest.raises(UserError, match=message), machines.naming_this_machine(driver):
        raise UserError("No file.")


def test_a_worker_that_is_cut_off_or_given_up_ends_without_saving(monkeypatch):
    """A worker saves when `stopping` is true."""

    def unreachable(reference):
        raise ActorUnavailableError("No route.", None)

    jobs = JobQueue()
    queue = SimpleNamespace(is_dismissed=SimpleNamespace(remote=jobs.is_dismissed))
    messages = SimpleNamespace(stopping=SimpleNamespace(remote=lambda: True))
    workers = [relay.Relay(messages, confirm=partial(serving._confirm_job, group, queue)) for group in range(3)]
    monkeypatch.setattr(ray, "get", lambda answer: answer)
    jobs.fail(1, Failure("Its node was lost."))
    assert workers[0].stopping()
    with pytest.raises(RuntimeError, match="given up"):
        workers[1].stopping()
    monkeypatch.setattr(ray, "get", unreachable)
    with pytest.raises(ActorUnavailableError):
        workers[2].stopping()
