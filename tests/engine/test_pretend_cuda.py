"""The lines that run only on a GPU, through torch's own `torch.cuda`."""

import pytest
import torch

from ifckt_ray import UserError
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runtime.ray import serving
from ifckt_ray.runtime.ray.placement import Placement
from ifckt_ray.utils import Location
from tests.helpers import TRAINED, assignments
from tests.pretend_cuda import FULL, NO_KERNELS, OLD_DRIVER, pretend_cuda

ON_GPU = {"gpus_per_worker": 1, "train.precision": "auto"}


def test_doctor_adapt_tune_and_predict_run_on_a_gpu(ifckt, smoke, scenes, tmp_path):
    taught = smoke | ON_GPU | {"target_labels": scenes / "dusk", "output": tmp_path / "run"}
    commands = [
        ["doctor", *assignments(taught)],
        ["adapt", *assignments(taught)],
        ["tune", *assignments(smoke | ON_GPU | TRAINED | {"output": tmp_path / "search"})],
        ["predict", tmp_path / "run", scenes / "dusk/test"],
    ]
    for command in commands:
        with pretend_cuda(None) as cuda:
            outcome = ifckt(*command)
        assert outcome.status == 0 and cuda.convolutions[0], outcome.err
    assert {row["gpu_gib"] for row in RunFolder(Location.of(tmp_path / "run")).metrics()} == {0.5}


def test_a_ray_worker_takes_its_share_of_the_gpu_that_ray_gives_it(monkeypatch):
    monkeypatch.setattr(serving, "get_device", lambda: torch.device("cuda", 1))
    with pretend_cuda(NO_KERNELS, None), pytest.MonkeyPatch.context() as patch:
        shares = []
        patch.setattr(torch._C, "_cuda_setMemoryFraction", lambda *share: shares.append(share))
        assert serving._prepared_device(Placement(1, 1, 0.5, 2)) == torch.device("cuda", 1)
    assert shares == [(0.45, 1)]


@pytest.mark.parametrize(
    ("fault", "cure"),
    [(NO_KERNELS, "build of torch for this card"), (OLD_DRIVER, "driver for CUDA 13.0"), (FULL, "End what else uses")],
    ids=["no kernels", "old driver", "full"],
)
@pytest.mark.parametrize("runtime", ["local", "ray"])
def test_a_gpu_that_torch_cannot_use_is_refused_with_its_cure(adapt, tmp_path, runtime, fault, cure):
    with pretend_cuda(fault), pytest.raises(UserError, match=f"{cure}.*gpus_per_worker=0"):
        adapt({"runtime": runtime, "gpus_per_worker": 1})
    assert not (tmp_path / "run").exists()


def test_the_doctor_names_a_gpu_that_does_not_work_and_tries_the_step_on_one_that_does(ifckt, smoke, tmp_path):
    with pretend_cuda(NO_KERNELS, None):
        outcome = ifckt("doctor", *assignments(smoke | ON_GPU | {"output": tmp_path}))
    assert outcome.refusal() and "ok     fits a step on the GPU" in outcome.out
    assert "GPUs: 1. cuda:0: torch cannot compute on the GPU (CUDA error: no kernel image" in outcome.out


def test_the_pretence_refuses_what_a_gpu_refuses():
    with pretend_cuda(None):
        there = torch.ones(2).to("cuda") * 2
        assert there.device == torch.device("cuda", 0) and there.cpu().numpy().tolist() == [2, 2]
        with pytest.raises(TypeError, match="numpy"):
            there.numpy()
        with pytest.raises(RuntimeError, match="same device"):
            there + torch.ones(2)
