import pytest

from ifckt_ray import Config, UserError
from ifckt_ray.runtime.ray.placement import Node, place, place_embedded

HEAD, GPU_NODE = Node(cpus=4, gpus=0), Node(cpus=16, gpus=4)


@pytest.mark.parametrize(
    ("settings", "nodes", "runs"),
    [
        ({"workers": 2, "gpus_per_worker": 0}, [Node(7, 0)], 2),
        ({"workers": 2, "gpus_per_worker": 1}, [HEAD, GPU_NODE, GPU_NODE], 4),
        ({"workers": 8, "gpus_per_worker": 1}, [HEAD, GPU_NODE, GPU_NODE], 1),
        ({"gpus_per_worker": 0.4}, [HEAD, GPU_NODE], 8),
        ({"gpus_per_worker": 1, "search": {"concurrent": 3}}, [GPU_NODE], 3),
    ],
)
def test_as_many_runs_as_fit(settings, nodes, runs):
    assert place(Config(**settings), nodes, runs=100).runs == runs


@pytest.mark.parametrize(
    ("settings", "nodes", "sums"),
    [
        ({"workers": 4}, [HEAD], r"4 workers x 1 CPU \+ 1 for Ray Data = 5 CPUs, and the cluster can have 4"),
        ({"workers": 5, "gpus_per_worker": 1}, [GPU_NODE], "= 5 GPUs, and the cluster can have 4"),
        ({"cpus_per_worker": 6}, [HEAD, HEAD], "room for 0"),
        ({"workers": 2, "gpus_per_worker": 0.5}, [GPU_NODE], "NCCL"),
    ],
)
def test_what_can_never_fit_is_refused_with_the_sums(settings, nodes, sums):
    with pytest.raises(UserError, match=sums):
        place(Config(**settings), nodes, runs=1)


@pytest.mark.parametrize(("workers", "threads", "declared"), [(1, 2, 3), (2, 1, 3), (4, 1, 5)])
def test_an_embedded_cluster_declares_the_cpus_it_needs(workers, threads, declared):
    placement, node = place_embedded(Config(preset="cpu", workers=workers), Node(2, 0), runs=5)
    assert (placement.cpus_per_worker, placement.runs, node.cpus) == (threads, 1, declared)
