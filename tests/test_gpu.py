import pytest
import torch

from ifckt_ray import load_counter
from tests.helpers import picture

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_a_gpu_trains_what_the_cpu_trains(adapt, finished, precision):
    result = adapt({"gpus_per_worker": 1, "train.precision": precision})
    assert result.score.target_mean_count == pytest.approx(finished.score.target_mean_count, rel=0.1)


def test_a_gpu_counts_what_the_cpu_counts(finished):
    on_gpu, on_cpu = (load_counter(finished.output, device).count(picture()) for device in ("cuda", "cpu"))
    assert on_gpu == pytest.approx(on_cpu, rel=1e-2)


@pytest.mark.ray
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="NCCL needs two CUDA devices")
def test_two_workers_over_nccl(adapt, finished):
    result = adapt({"runtime": "ray", "workers": 2, "gpus_per_worker": 1})
    assert result.score.target_mean_count == pytest.approx(finished.score.target_mean_count, rel=0.1)
