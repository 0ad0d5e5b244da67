"""The job queue and its client, without a cluster."""

from types import SimpleNamespace

import pytest

from ifckt_ray.runtime.ray import jobs
from ifckt_ray.runtime.ray.jobs import ATTEMPTS, Failure, JobClient, JobQueue
from ifckt_ray.runtime.ray.relay import Relay
from ifckt_ray.utils import IfcktError, Location


def test_a_group_that_ends_fails_its_own_job_alone():
    queue = JobQueue()
    first, second = queue.submit(b"first"), queue.submit(b"second")
    queue.join(0, "node")
    assert (queue.take(0), queue.status(first), queue.status(second)) == (b"first", "running", "waiting")
    queue.fail(0, Failure("killed"))
    assert queue.status(first) == Failure("killed", nodes={"node"}) and queue.take(0) is None
    assert queue.take(1) == b"second" and queue.demand() == 1
    queue.finish(1)
    third = queue.submit(b"third")
    queue.fail(1, Failure("killed while idle"))
    assert (queue.status(second), queue.status(third)) == ("done", "waiting")
    queue.fail(2, Failure("never started"))
    assert queue.status(third).text == "never started" and queue.demand() == 0


@pytest.mark.parametrize("nodes_die", [True, False])
def test_lost_nodes_are_waited_out_and_crashes_are_not(tmp_path, monkeypatch, nodes_die):
    """Ray notices each lost node only after the next attempt has begun."""
    attempts = []
    job = SimpleNamespace(needs_workers=lambda: len(attempts) < 9, folder=SimpleNamespace(root=Location.of(tmp_path)))

    def attempt(*arguments):
        attempts.append(str(len(attempts)))
        return Failure("It died.", nodes=frozenset(attempts[-1:]))

    monkeypatch.setattr(JobClient, "_attempt", attempt)
    monkeypatch.setattr(Relay, "stopping", lambda relay: False)
    monkeypatch.setattr(Relay, "warn", lambda relay, message: None)
    monkeypatch.setattr(
        jobs.ray, "nodes", lambda: [{"NodeID": one, "Alive": not nodes_die or one == attempts[-1]} for one in attempts]
    )
    if nodes_die:
        JobClient(None, Relay(None), "").train(job)
    else:
        with pytest.raises(IfcktError):
            JobClient(None, Relay(None), "").train(job)
    assert len(attempts) == (9 if nodes_die else ATTEMPTS)
