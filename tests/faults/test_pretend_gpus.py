"""Nodes that declare GPUs and have none."""

import json
import time
from functools import partial

import pytest
import ray
from ray.train.torch import TorchConfig, TorchTrainer

from ifckt_ray import run_search
from ifckt_ray.runtime.ray import train
from tests.helpers import assignments

pytestmark = [pytest.mark.ray, pytest.mark.slow]


def pretending(log):
    """For every Ray process: train on the CPU over gloo, and note the place."""

    def hook():
        import torch

        from ifckt_ray.engine import worker
        from ifckt_ray.runtime.ray import serving
        from ifckt_ray.teaching import SourceCounter

        def run_worker(job, rank, real=worker.run_worker):
            start = time.time()
            real(job, rank)
            place = ray.get_runtime_context().get_node_id(), ray.get_gpu_ids()
            with open(log, "a") as file:
                file.write((json.dumps([job.folder.root.name, *place, start, time.time()]) + "\n") * job.scored)

        serving.get_device, worker.run_worker = lambda: torch.device("cpu"), run_worker
        SourceCounter.load = lambda teacher, device, real=SourceCounter.load: real(teacher, torch.device("cpu"))

    return hook


def test_trials_and_their_workers_are_placed_as_planned(
    new_cluster, long, on_s3, s3, tmp_path, capsys, row, monkeypatch
):
    monkeypatch.setattr(train, "TorchTrainer", partial(TorchTrainer, torch_config=TorchConfig(backend="gloo")))
    two = new_cluster({"num_cpus": 0, "include_dashboard": False}, [{"num_cpus": 3, "num_gpus": 2}] * 2)
    settings = {"runtime": "ray", "output": s3, "workers": 2, "gpus_per_worker": 1, "search.shared_stages": False}
    with ray.init(runtime_env={"worker_process_setup_hook": pretending(str(tmp_path / "log"))}):
        run_search(long | on_s3 | settings)
    trials, nodes, gpus, starts, ends = zip(*sorted(map(json.loads, (tmp_path / "log").open())), strict=True)
    assert "2 at a time" in capsys.readouterr().err and trials == ("000", "000", "001", "001")
    assert nodes[0] == nodes[1] and nodes[2] == nodes[3] and set(nodes) == {node.node_id for node in two.nodes}
    assert len({(node, *own) for node, own in zip(nodes, gpus, strict=True)}) == 4 and max(starts) < min(ends)
    row("No fault: a head, and two nodes of two pretend GPUs", "Two trials at once, a node each, a GPU a worker")


def test_the_doctor_finds_the_node_whose_gpus_do_not_work(new_cluster, ifckt, smoke, on_s3, s3, row):
    new_cluster(nodes=[{"num_cpus": 2, "num_gpus": 16}])
    outcome = ifckt("doctor", *assignments(smoke | on_s3 | {"runtime": "ray", "output": s3, "workers": 3}))
    assert "2 of the checks failed" in outcome.refusal() and "FAILED resources: A run needs 3 workers" in outcome.out
    assert outcome.out.count("FAILED GPUs: Ray offers 16") == 1 and outcome.out.count("ok     writes the output") == 2
    row("`ifckt doctor` on too few CPUs, and GPUs that do not work", "Names both, and the node")
