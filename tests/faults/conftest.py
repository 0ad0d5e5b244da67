"""Each test here causes a fault, requires an outcome, and says in a row of ``docs/faults.md`` what it saw."""

import multiprocessing
from pathlib import Path

import pytest
from ray.cluster_utils import Cluster

from ifckt_ray import run_adaptation
from tests import services
from tests.faults.harness import LONG, Driver, TwoNodes
from tests.helpers import ingested, run_program

PAGE = Path(__file__).parents[2] / "docs/faults.md"


@pytest.fixture
def row(request):
    """Replaces the row of this fault, or adds it."""

    def write(fault, outcome):
        if request.config.getoption("--fault-table"):
            lines, start = PAGE.read_text("utf-8").splitlines(), f"| {fault} | "
            place = next((n for n, line in enumerate(lines) if line.startswith(start)), len(lines))
            lines[place : place + 1] = [f"{start}{outcome} | {'' if 'slow' in request.keywords else 'yes '}|"]
            PAGE.write_text("\n".join(lines) + "\n", "utf-8")

    return write


@pytest.fixture(scope="session")
def long(smoke):
    """No teacher is lent, so a fault can also meet their training and the labelling stage."""
    return {key: value for key, value in smoke.items() if key != "reuse"} | LONG


@pytest.fixture(scope="session")
def uninterrupted(long, tmp_path_factory):
    return run_adaptation(long | {"output": tmp_path_factory.mktemp("uninterrupted")})


@pytest.fixture(scope="session")
def forks():
    """Processes that have their imports behind them, so that they start at once."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["tests.faults.harness", "torch._dynamo", "ifckt_ray.adaptation", "ifckt_ray.report.plots"]
    )
    return context


@pytest.fixture(scope="session")
def on_s3(s3_server, scenes):
    """The paths of `smoke`'s data in the bucket."""
    sets = {"source": "day", "target": "dusk"}
    return {key: ingested(scenes / name, f"s3://{services.BUCKET}/faults/{name}") for key, name in sets.items()}


@pytest.fixture
def new_cluster(monkeypatch):
    """Each call ends the cluster before, and starts one that shares no file with it."""
    run_program(services.RAY, "get-auth-token", "--generate")
    started = []

    def start(head=None, nodes=({"num_cpus": 2},)):
        while started:
            started.pop().cluster.shutdown()
        cluster = Cluster(initialize_head=True, head_node_args=head or {"num_cpus": 1, "include_dashboard": False})
        started.append(TwoNodes(cluster, [cluster.add_node(**node) for node in nodes]))
        monkeypatch.setenv("RAY_ADDRESS", cluster.address)
        return started[0]

    yield start
    while started:
        started.pop().cluster.shutdown()


@pytest.fixture
def drive(tmp_path):
    """Start the command line in a process of its own."""
    drivers = []

    def start(command, settings, *options):
        drivers.append(Driver(tmp_path / f"driver-{len(drivers)}", command, settings, options))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.process.kill()
        driver.process.wait()
