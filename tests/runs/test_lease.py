import json
import threading
import time

import pytest

from ifckt_ray import UserError
from ifckt_ray.engine import loop
from ifckt_ray.runs import lease
from ifckt_ray.runs.formats import LEASE
from ifckt_ray.utils import Location
from tests.helpers import same_weights


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL", 0.3)
    monkeypatch.setattr(lease, "LAPSE", 2)


def test_a_live_folder_is_refused_and_left_alone(adapt, finished, tmp_path):
    with lease.lease(Location.of(tmp_path / "run"), print):
        with pytest.raises(UserError, match="is in use by process"):
            adapt()
        assert len(Location.of(tmp_path / "run").files()) == 1
    assert same_weights(adapt(), finished) and not list(tmp_path.glob("run/.lease*"))


@pytest.mark.parametrize("skew", [-3600, 0, 3600])
def test_a_dead_machines_lease_lapses_whatever_its_clock(tmp_path, skew):
    theirs = tmp_path / ".lease-theirs"
    theirs.write_text(json.dumps(LEASE.stamp({"host": "another", "process": 1, "renewed": time.time() + skew})))
    with lease.lease(Location.of(tmp_path), print):
        assert not theirs.exists()


def test_of_commands_that_start_together_at_most_one_goes_on(tmp_path):
    start, decided, went_on = threading.Barrier(4), threading.Barrier(4), []

    def command():
        start.wait()
        try:
            with lease.lease(Location.of(tmp_path), print):
                went_on.append(True)
                decided.wait()
        except UserError:
            decided.wait()

    threads = [threading.Thread(target=command) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert len(went_on) <= 1 and not decided.broken


def test_a_run_that_loses_its_lease_stops(adapt, tmp_path, monkeypatch):
    optimizer_step = loop.optimizer_step

    def evicted(*arguments):
        for file in tmp_path.glob("run/.lease*"):
            file.unlink()
        return optimizer_step(*arguments)

    monkeypatch.setattr(loop, "optimizer_step", evicted)
    with pytest.raises(UserError, match="Another command took over"):
        adapt({"train.warmup_steps": 5000})
