"""One search on three hosts that share only S3. The test runs this module as a program, in a network of its own."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from ifckt_ray.data.synthetic import DAY, DUSK, write_scenes
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.utils import Location
from tests import services
from tests.faults import hosts
from tests.faults.harness import INTERVAL, LONG, STEPS, step
from tests.helpers import ROOT, ingested

pytestmark = [pytest.mark.ray, pytest.mark.slow]
BUCKET = f"s3://{services.BUCKET}"
MBITS, SHORT_CUT = 10, 10
LOST = "A worker was lost"

# `services.isolate` keeps Ray from looking for a route to the internet, but also from joining another machine.
# This is `ray`, allowed to join, and told its address in place of that look-up.
RAY_AT_ADDRESS = """
import sys
from ray._private import ray_constants, services
from ray.scripts.scripts import main
ray_constants.ENABLE_RAY_CLUSTER, address = True, sys.argv.pop(1)
services.node_ip_address_from_perspective = lambda other: address
main()
"""


class Cluster:
    """A worker takes two CPUs. So none fits on the head, and every run needs both of the other hosts."""

    def __init__(self, folder):
        names = ("head", "near", "far")
        self.head, *self.workers = (hosts.Host(name, f"192.0.2.{10 + n}", folder) for n, name in enumerate(names))
        options = "--head", "--port=6379", "--num-cpus=1", "--dashboard-host=127.0.0.1"
        self.nodes = {self.head: self._start(self.head, *options)}
        self.nodes[self.head].says("Ray runtime started")
        self.join(*self.workers)

    def _start(self, host, *options):
        ray = sys.executable, "-c", RAY_AT_ADDRESS, host.address
        own = f"--temp-dir={host.env['TMPDIR']}/ray", "--num-gpus=0", f"--object-store-memory={200 << 20}"
        return host.start(f"ray-{time.time():.0f}", *ray, "start", "--block", *own, *options)

    def join(self, *workers):
        for host in workers:
            self.nodes[host] = self._start(host, f"--address={self.head.address}:6379", "--num-cpus=2")
        for host in workers:
            self.nodes[host].says("Ray runtime started")

    def submit(self, name, settings, *options):
        settings = {"preset": "smoke", "workers": 2, "cpus_per_worker": 2, "output": f"{BUCKET}/{name}"} | settings
        Location(config := f"{BUCKET}/{name}.yaml").write(json.dumps(settings))
        environment = json.dumps({"env_vars": {"IFCKT_CONFIG": config}})
        submit = "job", "submit", "--address=http://127.0.0.1:8265", "--runtime-env-json", environment
        return self.head.start(name, services.RAY, *submit, "--", sys.executable, "-m", "ifckt_ray.tune", *options)

    def ranks(self):
        """Return the host of each rank of the newest group, from Ray Train's log."""
        logs = self.head.disk.glob("tmp/ray/session_2*/logs/train/*controller*")
        found = re.findall(r"ip=([\d.]+), pid=\d+\) world_rank", max(logs, key=os.path.getmtime).read_text())
        return [host for address in found for host in self.nodes if host.address == address]


def search_on_three_hosts(folder):
    """Cause the faults, and return what was measured. Leave a copy of the search in `folder`."""
    cluster = Cluster(folder)
    head, (_, far) = cluster.head, cluster.workers
    far.slow_down(f"{MBITS}mbit")
    write_scenes(Location.of(folder / "day"), DAY, {"train": 12}, seed=1)
    write_scenes(Location.of(head.disk / "home/dusk"), DUSK, {"train": 8}, seed=2)  # raw, so the driver ingests it
    data = {"source": ingested(folder / "day", f"{BUCKET}/day"), "target": str(head.home / "dusk")}
    Location(space := f"{BUCKET}/space.yaml").write(json.dumps({"method.lambda": {"log_float": [0.5, 0.9]}}))
    job = cluster.submit("search", data | LONG | {"search.trials": 2, "score.unadapted": False}, "--space", space)
    trial, seen = f"{BUCKET}/search/trials/000", {}

    job.sees(lambda: step(trial) >= 14)
    writer, other = cluster.ranks()
    assert {writer, other} == {*cluster.workers}
    other.cut_off()
    time.sleep(SHORT_CUT)
    other.reconnect()
    since, reached = time.monotonic(), step(trial)
    job.sees(lambda: step(trial) > reached + 1)
    seen["paused"] = time.monotonic() - since

    job.sees(lambda: step(trial) >= 44)
    seen["restarted"], since = LOST in job.log, time.monotonic()
    writer.cut_off()
    job.says(LOST)
    seen["noticed"], reached = time.monotonic() - since, step(trial)
    writer.reconnect()
    cluster.nodes[writer].process.wait(400)  # Ray never takes a lost node back, so that ends itself
    cluster.join(writer)
    job.sees(job.resumptions)
    seen["repeated"] = reached - job.resumptions()[-1]
    job.ends()
    seen["link"] = far.received()
    for name in Location(f"{BUCKET}/search").files():
        Location.of(folder / "search" / name).write(Location(f"{BUCKET}/search/{name}").read())

    ingested(folder / "day", head.disk / "home/day")  # workers read shards where they are
    refused = cluster.submit("refused", data | {"source": str(head.home / "day"), "workers": 1})
    return seen | {"refusal": refused.ends(1)}


def main(folder):
    services.isolate(folder)
    hosts.start_switch()
    os.environ["AWS_ENDPOINT_URL"] = os.environ["AWS_ENDPOINT_URL"].replace("127.0.0.1", hosts.SWITCH)
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=os.urandom(16).hex(), OMP_WAIT_POLICY="passive")
    (folder / "s3").mkdir()
    with services.S3Server(folder / "s3", "-s3.ip.bind=0.0.0.0"):
        (folder / "seen.json").write_text(json.dumps(search_on_three_hosts(folder)))


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    if reason := hosts.obstacle() if shutil.which("weed") else "no SeaweedFS on the PATH":
        pytest.skip(reason)
    folder = Path.home() / "n"  # a short name, since Ray's sockets are below it
    folder.symlink_to(tmp_path_factory.mktemp("hosts"))
    subprocess.run([*hosts.OWN_NETWORK, sys.executable, "-m", __name__, folder], cwd=ROOT, timeout=1800, check=True)
    return SimpleNamespace(search=folder / "search", **json.loads((folder / "seen.json").read_text()))


def test_each_trial_ends_once_and_the_model_counts(seen, scenes, ifckt, row):
    folder = SearchFolder(Location.of(seen.search))
    assert [(trial.number, trial.failure) for trial in folder.result().trials] == [(0, None), (1, None)]
    assert [one["step"] for one in folder.trial(0).metrics()] == list(range(1, STEPS + 1))
    errors = ifckt("evaluate", seen.search, scenes / "dusk", "--json").json()
    assert errors["images"] == 3 and math.isfinite(errors["mae"])
    assert seen.link["overlimits"] > 0  # so packets did wait for the slow cable
    row(
        f"Three hosts: a submitted search, each trial on two hosts, one of them behind {MBITS} Mbit/s",
        "With the next two faults in its first trial: both trials ended, each step once, and the model counts",
    )


def test_a_short_cut_is_waited_out(seen, row):
    assert not seen.restarted
    row(
        f"Three hosts: one cut off for {SHORT_CUT} seconds",
        f"The same workers go on, {seen.paused:.0f} s after its return",
    )


def test_a_lost_host_is_waited_for(seen, row):
    assert 0 <= seen.repeated <= INTERVAL
    row(
        "Three hosts: the one that saves cut off until Ray gives it up; it returns, and Ray is started on it again",
        f"Noticed after {seen.noticed:.0f} s; the search waited for it, and repeated {seen.repeated} steps",
    )


def test_data_that_only_the_head_has(seen, row):
    assert re.search(r"On the worker at 192\.0\.2\.1[12]: \S+/head/home/day/.* s3:// or a shared disk", seen.refusal)
    row("Three hosts: a data set on the head's disk alone", "Stops, and names the worker, the file and the cure")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
