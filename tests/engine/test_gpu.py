from dataclasses import replace

import pytest
import torch

from ifckt_ray import load_counter
from ifckt_ray.config import StageId
from ifckt_ray.engine import loop
from ifckt_ray.engine.loop import Trainer
from tests.helpers import TRAINED, batches_of, film, objective_for, picture, taught_job, worker

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_a_gpu_trains_what_the_cpu_trains(adapt, finished, precision):
    result = adapt({"gpus_per_worker": 1, "train.precision": precision})
    assert result.score.target_mean_count == pytest.approx(finished.score.target_mean_count, rel=0.1)


@pytest.mark.parametrize("recipe", [TRAINED, {"data.views": None}], ids=["trained", "frozen"])
def test_a_step_never_waits_for_the_gpu(smoke, tmp_path, recipe):
    job = taught_job(smoke | recipe | {"output": tmp_path, "train.precision": "auto"})
    place = replace(worker(), device=torch.device("cuda"))
    state = Trainer(job, place).state
    objective = objective_for(job, StageId.ENHANCEMENT, state, place)
    try:
        for step, batch in enumerate(place.batches(batches_of(job, 4), range(3))):
            norm = loop.optimizer_step(state, objective.total_loss(objective(batch, step)), 1e-3, 1, job.cfg)
            torch.cuda.set_sync_debug_mode("error")  # from the second step on: the first sets things up
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert norm.isfinite()


def test_a_gpu_counts_what_the_cpu_counts(finished):
    on_gpu, on_cpu = (load_counter(finished.output, device).count(picture()) for device in ("cuda", "cpu"))
    assert on_gpu == pytest.approx(on_cpu, rel=1e-3)


@pytest.mark.ray
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="NCCL needs two CUDA devices")
def test_two_workers_over_nccl(adapt, finished):
    result = adapt({"runtime": "ray", "workers": 2, "gpus_per_worker": 1})
    assert result.score.target_mean_count == pytest.approx(finished.score.target_mean_count, rel=0.1)


def test_a_gpu_counts_a_video_in_batches_as_the_cpu_does(finished, tmp_path):
    file = film(tmp_path / "a.mp4", range(0, 40_000, 1000))
    on_gpu, on_cpu = (load_counter(finished.output, device) for device in ("cuda", "cpu"))
    counts = [[row["count"] for row in counter.predict(file)] for counter in (on_gpu, on_cpu)]
    assert on_gpu.threads > 1 and counts[0] == pytest.approx(counts[1], rel=1e-3)
