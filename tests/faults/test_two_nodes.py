"""Faults on a cluster of two nodes, with data and output on SeaweedFS."""

import json
import os
import resource
import signal
import time

import pytest

from ifckt_ray.config import load_config
from ifckt_ray.runs import lease
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.runtime.claiming import claimed_job
from ifckt_ray.runtime.preflight import preflight
from ifckt_ray.tune.records import Record, Records
from ifckt_ray.tune.space import Space
from ifckt_ray.utils import Location
from ifckt_ray.utils.s3 import RETRY_SECONDS
from tests.faults.harness import INTERVAL, assert_unharmed, run_at, step

pytestmark = [pytest.mark.ray, pytest.mark.slow]


@pytest.fixture
def job(long, on_s3, s3):
    return long | on_s3 | {"runtime": "ray", "output": f"{s3}/out"}


def test_workers_killed_and_a_node_removed(new_cluster, drive, job, s3, row):
    two, job = new_cluster(), job | {"workers": 2}
    drive("adapt", job | {"output": f"{s3}/reference"}).ends()
    driver, repeated = drive("adapt", job), []
    for moment in (14, 34, 54, 74):
        driver.reaches(moment)
        if moment == 54:
            two.cluster.remove_node(two.nodes.pop(), allow_graceful=False)
            two.cluster.add_node(num_cpus=2)
        else:
            two.train_workers()[len(repeated) % 2].kill()
        driver.sees(lambda: driver.log.count("A worker was lost") > len(repeated))
        reached = step(job["output"])
        driver.sees(lambda: len(driver.resumptions()) > len(repeated))
        repeated.append(reached - driver.resumptions()[-1])
    driver.ends()
    assert max(repeated) <= INTERVAL
    assert_unharmed(job["output"], run_at(f"{s3}/reference"))
    row(
        "One of two workers killed in the warm-up, stage I and stage II, and their node removed, all in one run",
        f"It ended by itself, repeating at most {max(repeated)} steps each time; the uninterrupted weights and rows",
    )


def test_the_driver_killed_during_a_search(new_cluster, drive, job, row):
    new_cluster()
    job, folder = job | {"search.trials": 2}, SearchFolder(Location.of(job["output"]))
    first = drive("tune", job)
    first.reaches(1, "trials/000")
    assert "is in use by process" in drive("tune", job).ends(2)
    row("A second driver on a live folder", "Refused, naming the first")
    first.reaches(44, "trials/001")
    first.process.kill()  # and is not waited for, so that it seems alive, as it would from another machine
    killed, kept = time.monotonic(), (folder.trial(0).root / "result.json").read()
    values = Records(folder).read(1).params
    new_cluster()
    second = drive("tune", job | {"search.trials": 3})
    second.sees(lambda: "1 trial done, 2 to go" in second.log)
    lapsed = time.monotonic() - killed
    assert "Trial 0" not in second.ends() and second.resumptions()[0] >= 40 and lease.LAPSE - 10 < lapsed < 90
    assert (folder.trial(0).root / "result.json").read() == kept
    assert len(folder.result().trials) == 3 and folder.result().trials[1].values == values
    row(
        "The driver killed during a search; a new cluster, and a larger budget",
        f"Going on {lapsed:.0f} s later; the finished trial kept, the running one resumed, a third added",
    )


def test_s3_down(new_cluster, drive, job, s3_server, uninterrupted, row):
    new_cluster()
    driver = drive("adapt", job)
    driver.reaches(14)
    with s3_server.down():
        time.sleep(30)
    driver.reaches(44)
    assert not driver.resumptions()
    row("S3 killed, and started again after 30 seconds", "Carries on, without restarting a worker")
    with s3_server.down():
        since = time.monotonic()
        assert "does not answer" in driver.ends(2).splitlines()[-1]
        waited = time.monotonic() - since
    assert RETRY_SECONDS < waited < 2 * RETRY_SECONDS
    assert "resuming after step" in drive("adapt", job).ends()
    assert_unharmed(job["output"], uninterrupted)
    row("S3 down for good", f"Stops after {waited:.0f} s, naming the endpoint; later resumes to the same weights")


def test_trials_that_diverge_or_run_out_of_memory(new_cluster, drive, job, tmp_path, row):
    for process in new_cluster().processes():
        process.rlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    (tmp_path / "space").write_text(
        json.dumps({"train.lr": {"choice": [1e-3, 1e30]}, "data.crop": {"choice": [64, 4096]}})
    )
    folder = SearchFolder(Location.of(job["output"]))
    short = {f"train.{stage}_steps": 2 for stage in ("warmup", "stage1", "stage2")}
    space = Space.load(tmp_path / "space").document()
    with preflight(load_config(job | short | {"runtime": "local"}), SearchFolder) as plan, claimed_job(plan, space):
        pass  # records in a folder that no search has claimed would be someone else's files
    for number, values in enumerate([(1e30, 64), (1e-3, 4096), (1e-3, 64)]):
        Records(folder).write(number, Record(params=dict(zip(("train.lr", "data.crop"), values, strict=True))))
    drive("tune", job | short | {"search.trials": 3}, "--space", tmp_path / "space").ends()
    diverged, starved, sound = folder.result().trials
    assert "diverged" in diverged.failure and "out of memory" in starved.failure
    assert not sound.failure and folder.result().best_trial == 2
    row("A trial that diverges, and one over a 4 GiB memory limit", "Both recorded as failed; the third wins")


def saved_step(run):
    return Checkpoints(Location.of(run)).newest(print)["step"]


def test_sigterm_during_a_search(new_cluster, drive, job, row):
    new_cluster(nodes=[{"num_cpus": 3}])
    driver = drive("tune", job | {"search.trials": 3, "train.checkpoint_every": 1000, "train.stage1_steps": 1000})
    runs = [f"trials/00{number}" for number in range(2)]
    for run in runs:
        driver.reaches(35, run)
    driver.process.terminate()
    driver.ends(143)
    assert all(saved_step(f"{job['output']}/{run}") == step(f"{job['output']}/{run}") < 1030 for run in runs)
    assert not [name for name in Location.of(job["output"]).files() if name.startswith((".lease", "trials/002/run"))]
    row("SIGTERM during a search", "Both running trials saved at their step, no other started; status 143")


@pytest.mark.parametrize(("number", "name"), [(signal.SIGINT, "Ctrl-C"), (signal.SIGHUP, "A closed terminal")])
def test_the_terminal_stops_an_embedded_cluster(drive, job, row, number, name):
    driver = drive("adapt", job | {"workers": 2, "train.checkpoint_every": 1000, "train.warmup_steps": 1000})
    driver.reaches(5)
    os.killpg(driver.process.pid, number)
    driver.ends(128 + number)
    assert saved_step(job["output"]) == step(job["output"]) < 1000
    row(f"{name}, two workers on an embedded cluster", f"Saved at that step; status {128 + number}")
