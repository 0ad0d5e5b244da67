"""Which device `predict` counts on with Ray. Ray Data is replaced by a loop in this process, whose GPU is pretended."""

from types import SimpleNamespace

import pytest
import ray.data

from ifckt_ray.runtime.ray import cluster
from ifckt_ray.runtime.ray.placement import Node
from tests.pretend_cuda import NO_KERNELS, pretend_cuda


@pytest.fixture
def predict(ifckt, finished, scenes, monkeypatch):
    def from_items(rows, **options):
        def flat_map(kind, fn_constructor_args, **options):
            actor = kind(*fn_constructor_args)
            return SimpleNamespace(iter_rows=lambda: (event for row in rows for event in actor(row)))

        return SimpleNamespace(flat_map=flat_map)

    monkeypatch.setattr(ray.data, "from_items", from_items)
    monkeypatch.setattr(ray, "is_initialized", lambda: True)
    monkeypatch.setattr(ray, "put", lambda job: job)
    monkeypatch.setattr(ray, "get", lambda job: job)
    monkeypatch.setattr(cluster, "possible_nodes", lambda: [Node(4, 1)])
    return lambda *options: ifckt("predict", finished.output, scenes / "dusk/test", "--runtime", "ray", *options)


@pytest.mark.parametrize(
    ("fault", "options", "used"),
    [(None, [], 0), (NO_KERNELS, [], None), (None, ["--device", "cpu"], None)],
    ids=["works", "no kernels", "cpu"],
)
def test_an_actor_counts_on_its_gpu_or_the_driver_says_once_why_not(predict, fault, options, used):
    with pretend_cuda(fault) as cuda:
        outcome = predict(*options)
    assert outcome.status == 0 and set(+cuda.convolutions) == {used}
    assert outcome.err.count("Counting on the CPU instead") == bool(fault)


@pytest.mark.parametrize(("device", "said"), [("cuda", "no kernel image"), ("cuda:0", "--runtime local")])
def test_a_named_device_that_an_actor_cannot_use_is_refused(predict, device, said):
    with pretend_cuda(NO_KERNELS):
        assert said in predict("--device", device).refusal()
