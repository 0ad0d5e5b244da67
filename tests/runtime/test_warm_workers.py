"""One search on a head without CPUs and two nodes, seen by a callback of Ray Tune's."""

import os
import signal
import time
from collections import defaultdict
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import ray
from ray import tune
from ray._private.state import actors, available_resources_per_node
from ray.cluster_utils import Cluster
from ray.util import placement_group, placement_group_table, remove_placement_group

from ifckt_ray import run_adaptation, run_search
from ifckt_ray.runtime.ray.relay import Relay
from ifckt_ray.utils.signals import Stopped, StopRequest
from tests import services
from tests.faults.harness import until
from tests.helpers import run_program
from tests.tune.test_study import logged

pytestmark = pytest.mark.ray
RATES = [5e-4, 2e-3, 1e30, 3e-3]


def alive(kind=""):
    return [one for one in actors().values() if one["State"] == "ALIVE" and kind in one["ActorClassName"]]


class Watcher(tune.Callback):
    """Notes what each trial reports, and which worker trains it. It kills the idle worker after the third trial."""

    def __init__(self):
        self.results, self.ends, self.workers = defaultdict(list), [], []

    def on_trial_result(self, iteration, trials, trial, result, **info):
        self.results[trial.config["trial"]].append(result)

    def on_trial_complete(self, iteration, trials, trial, **info):
        self.ends.append((trial.config, trial.status))
        self.workers += [one["Pid"] for one in alive("RayTrainWorker")]
        if trial.config["trial"] == 2:
            os.kill(self.workers[-1], signal.SIGKILL)

    on_trial_error = on_trial_complete


@pytest.fixture(scope="module")
def head():
    run_program(services.RAY, "get-auth-token", "--generate")
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=2)
        with ray.init(cluster.address, log_to_driver=False):
            yield cluster.head_node.node_id
    finally:
        cluster.shutdown()


@pytest.fixture(scope="module")
def search(head, smoke, tmp_path_factory):
    settings = {"runtime": "ray", "search.trials": 4, "search.concurrent": 1, "search.early_stopping": False}
    output, watcher = tmp_path_factory.mktemp("warm"), Watcher()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ifckt_ray.tune.sampling.draw", lambda known, *rest: {"train.lr": RATES[len(known)]})
        result = run_search(smoke | settings, {"train.lr": {"choice": RATES}}, output=output, callbacks=[watcher])
    return SimpleNamespace(result=result, **vars(watcher))


def test_trials_share_one_worker_and_its_death_harms_no_later_one(search, finished):
    first, second, third, fourth = search.workers
    assert first == second == third != fourth and search.result.trials[0].score == finished.score
    assert [bool(trial.failure) for trial in search.result.trials] == [False, False, True, False]


def test_tune_and_optuna_see_real_values_losses_scores_and_states(search):
    assert [(values["train.lr"], status == "ERROR") for values, status in search.ends] == [(r, r > 1) for r in RATES]
    *rows, last = search.results[1]
    assert [row["step"] for row in rows] == [6, 8, 10, 12] and all(row["density"] > 0 for row in rows)
    assert (last["score"], last["state"]) == (search.result.trials[1].score.value, "complete")
    assert [trial.state.name for trial in logged(search.result.output)] == ["COMPLETE", "COMPLETE", "FAIL", "COMPLETE"]


def test_nothing_is_left_on_a_worker_node(search, head):
    until(lambda: {one["Address"]["NodeID"] for one in alive()} == {head})
    until(lambda: {group["state"] for group in placement_group_table().values()} == {"REMOVED"})
    whole = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["NodeID"] != head}
    deadline = time.monotonic() + 30  # for the object stores, whose use counts as a resource
    while (free := {node: available_resources_per_node()[node] for node in whole}) != whole:
        assert time.monotonic() < deadline, (free, whole)
        time.sleep(0.5)
    assert not alive("JobQueue") and not alive("TrainController")


def test_a_run_is_a_trial_to_its_callbacks(head, smoke, finished, tmp_path):
    watcher = Watcher()
    assert run_adaptation(smoke, runtime="ray", output=tmp_path, callbacks=[watcher]).score == finished.score
    assert (
        watcher.ends[0][0]["method.lambda"] == 0.74 and watcher.results["adapted"][-1]["score"] == finished.score.value
    )


def test_a_run_that_waits_for_a_node_stops_when_asked_and_leaves_no_request(head, smoke, tmp_path, monkeypatch):
    held = placement_group([{"CPU": 2}] * 2)
    assert held.wait(60)

    def pending():
        return any(group["state"] == "PENDING" for group in placement_group_table().values())

    monkeypatch.setattr(Relay, "stopping", lambda relay: pending())
    monkeypatch.setattr(StopRequest, "on_signals", lambda stop: nullcontext())
    with pytest.raises(Stopped):
        run_adaptation(smoke, runtime="ray", output=tmp_path)
    until(lambda: not pending())
    remove_placement_group(held)
