"""Fitting any GPU, as far as that can be shown without one."""

import pytest
import torch
from torch._subclasses import FakeTensorMode

from ifckt_ray import Config, UserError
from ifckt_ray.config import StageId
from ifckt_ray.engine import memory, state
from ifckt_ray.inference.engines.density import Density
from ifckt_ray.model.network import Network
from ifckt_ray.model.spec import Spec
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.tune.space import Space
from ifckt_ray.utils import Location
from tests.helpers import TRAINED, batches_of, job_for, metrics, objective_for, same_weights, weights, worker

SGD = {"train.optimizer": "sgd"}
"""Adam would turn the rounding of a gradient that is nearly zero into a whole step."""


@pytest.mark.parametrize("recipe", [TRAINED, {}], ids=["trained", "frozen"])
def test_a_batch_in_uneven_parts_trains_what_the_whole_batch_trains(adapt, recipe):
    whole, in_parts = adapt(recipe | SGD), adapt(recipe | SGD | {"train.micro_batch": 3}, "parts")
    rows = ([row | {"stage": 0} for row in metrics(result)] for result in (in_parts, whole))
    torch.testing.assert_close(*rows, rtol=1e-3, atol=1e-5)
    torch.testing.assert_close(weights(in_parts), weights(whole), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(("room", "crops"), [(7, 7), (6, 4), (3, 2), (1, 1), (0, None)])
def test_a_step_is_halved_until_it_fits_and_learns_nothing_meanwhile(smoke, tmp_path, room, crops):
    job = job_for(smoke | {"output": tmp_path, "train.batch_size": 7, "train.dropout": 0.1})
    objective, batch = objective_for(job, StageId.ALIGNMENT), next(worker().batches(batches_of(job, 7), range(1)))

    def limit(module, arguments):
        if len(arguments[0]["source_images"]) > room:
            raise torch.OutOfMemoryError

    objective.register_forward_pre_hook(limit)
    if crops:
        assert memory.crops_that_fit(objective, batch, 7, step=0) == crops
    else:
        with pytest.raises(torch.OutOfMemoryError):
            memory.crops_that_fit(objective, batch, 7, 0)
    assert objective.slots == range(7) and all(p.grad is None for p in objective.parameters())


def test_the_largest_step_of_a_space_is_tried_and_named_if_it_cannot_fit(monkeypatch):
    space = Space.load({"method.N": {"int": [1, 4]}, "data.crop": {"choice": [96, 32]}, "seed": {"int": [0, 9]}})
    largest = space.largest(Config(preset="smoke"))
    memory.check_largest_step(largest, torch.device("cpu"))

    def full(*arguments):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Network, "relate_and_bridge", full)
    with pytest.raises(UserError, match=r"data.crop=96, model.width=8, method.N=4 and method.K=3"):
        memory.check_largest_step(largest, torch.device("cpu"))


@pytest.mark.parametrize("views", [12, None], ids=["stored", "afresh"])
@pytest.mark.parametrize(("precision", "within"), [(torch.float16, 0.01), (torch.bfloat16, 0.03)], ids=str)
@pytest.mark.long
def test_a_run_in_half_precision_counts_like_one_in_float32(adapt, monkeypatch, scenes, precision, within, views):
    recipe = {"data.views": views, "target_labels": scenes / "dusk"}
    exact = adapt(recipe)
    monkeypatch.setattr(state, "training_precision", lambda *asked: precision)
    half = adapt(recipe | {"train.precision": "auto"}, "half")
    assert half.score.target_mean_count == pytest.approx(exact.score.target_mean_count, rel=within)
    assert not same_weights(half, exact)


def test_without_bfloat16_only_a_frozen_encoder_computes_in_float16():
    seen = {}
    network = Network(Spec.of(Config(preset="smoke")))
    network.precision = torch.float16
    for name, module in {"encoder": network.encoder.parts[0].backbone.patch_embed, "head": network.invariant}.items():
        module.register_forward_hook(lambda module, given, output, name=name: seen.update({name: output.dtype}))
    network(torch.zeros(1, 64, 64, 3, dtype=torch.uint8))
    assert seen == {"encoder": torch.float16, "head": torch.float32}


@pytest.mark.parametrize("recipe", [TRAINED, {}], ids=["trained", "frozen"])
def test_counting_stays_on_the_gpu_and_never_rounds_to_tf32(recipe):
    backends, seen = (torch.backends.cudnn.conv, torch.backends.cuda.matmul), []
    spec, before = Spec.of(Config(preset="smoke").changed(recipe)), [one.fp32_precision for one in backends]
    network = Network(spec).eval()
    network.decoder.register_forward_hook(lambda *call: seen.append([one.fp32_precision for one in backends]))
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        tensors = dict(network.named_parameters()) | dict(network.named_buffers())
        on_gpu = {
            f"network.{name}": torch.empty(one.shape, dtype=one.dtype, device="cuda") for name, one in tensors.items()
        }
        image = torch.empty(1, 70, 90, 3, dtype=torch.uint8, device="cuda")
        density = torch.func.functional_call(Density(network), on_gpu, image)
    assert density.device.type == "cuda" and seen == [["ieee", "ieee"]]
    assert [one.fp32_precision for one in backends] == before


def test_every_row_says_how_fast_training_went_and_how_long_it_waited_for_data(finished):
    rows = RunFolder(Location.of(finished.output)).metrics()
    assert all(row["crops_per_second"] > 0 and 0 <= row["data_wait"] <= 1 for row in rows)
    assert any(row["data_wait"] for row in rows)
