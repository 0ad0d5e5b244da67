"""Each term of each stage moves exactly the parameters it should, in the right direction."""

import shutil
from dataclasses import replace
from functools import partial

import pytest
import torch

from ifckt_ray import Config
from ifckt_ray.config import StageId
from ifckt_ray.engine import objectives
from ifckt_ray.engine.objectives import Alignment, SourceOnly
from ifckt_ray.engine.objectives.enhancement import Distillation, most_confident
from ifckt_ray.engine.stages import schedule
from ifckt_ray.engine.state import TrainState
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.utils import Location, UserError
from tests.helpers import (
    TRAINED,
    batches_of,
    interrupt_at,
    job_for,
    metrics,
    objective_for,
    same_weights,
    taught_job,
    worker,
)

LOWERS, RAISES = -1, 1
FEATURES = ("network.encoder", "network.specific", "network.invariant")
COUNTER = (*FEATURES, "network.graph", "network.decoder")
MOVES = {
    "density": dict.fromkeys(COUNTER, LOWERS),
    "specific": dict.fromkeys(("network.encoder", "network.specific", "d1"), LOWERS),
    "invariant": {"network.encoder": RAISES, "network.invariant": RAISES, "d2": LOWERS},
    "mutual_information": dict.fromkeys(FEATURES, RAISES) | {"mine": LOWERS},
    "feature_bridge": dict.fromkeys((*FEATURES, "network.graph"), LOWERS),
    "density_bridge": dict.fromkeys(COUNTER, RAISES) | {"d_inv": LOWERS},
    "pseudo_label": dict.fromkeys(COUNTER, LOWERS),
    "pseudo_adversarial": dict.fromkeys(COUNTER, RAISES) | {"d_spe": LOWERS},
}


PRINTED = {"method.repaired": False, "method.distance": "squared", "model.shortcut": False}


@pytest.fixture(scope="module", params=[PRINTED, {}], ids=["printed", "repaired"])
def stage_two(smoke, tmp_path_factory, request):
    job = taught_job(
        smoke
        | TRAINED
        | request.param
        | {"train.batch_size": 8, "train.dropout": 0}
        | {"output": tmp_path_factory.mktemp("run")}
    )
    state = TrainState(job.cfg, torch.device("cpu"))
    objective = objective_for(job, StageId.ENHANCEMENT, state)
    with torch.no_grad():
        state.network.decoder[-2].bias += 0.5  # a student equal to its teacher has no pseudo-label gradient
        state.network.graph.merge.weight += 0.1  # an idle graph passes no gradient on
        for parameter in (*state.critics.bridge.parameters(), *state.critics.pseudo.parameters()):
            parameter *= 3  # untrained, these two hardly respond to their input
    every_target = batches_of(job, 8)(0)
    return objective, {name: torch.tensor(array) for name, array in every_target.items()}


def first_answer(function, memory, *arguments):
    """To a gradient, the weights are constants."""
    memory.append(function(*arguments))
    return memory[0]


@pytest.mark.parametrize("term", MOVES)
def test_a_step_down_a_terms_gradient(stage_two, term, monkeypatch):
    objective, batch = stage_two
    monkeypatch.setattr(objective, "cell_weights", partial(first_answer, objective.cell_weights, []))
    objective.zero_grad()
    before = objective(batch, 0)[term]
    before.backward()
    moved = {}
    for part in (*COUNTER, "d1", "d2", "mine", "d_inv", "d_spe"):
        parameters = [p for p in objective.get_submodule(part).parameters() if p.grad is not None and p.grad.any()]
        if not parameters:
            continue
        norm = torch.nn.utils.get_total_norm([p.grad for p in parameters])
        with torch.no_grad():
            saved = [p.clone() for p in parameters]
            for parameter in parameters:
                parameter -= 1e-3 * parameter.grad / norm
            moved[part] = int(torch.sign(objective(batch, 0)[term] - before))
            for parameter, value in zip(parameters, saved, strict=True):
                parameter.copy_(value)
    assert moved == MOVES[term]


def test_the_printed_teacher_is_not_trained(smoke, tmp_path):
    objective = objective_for(job_for(smoke | TRAINED | PRINTED | {"output": tmp_path}), StageId.ENHANCEMENT)
    teacher = list(objective.stage_one.parameters())
    assert not {*teacher} & {*objective.parameters()} and not any(p.requires_grad for p in teacher)


@pytest.mark.parametrize(("repaired", "total"), [(False, 143251), (True, 1 + 4325 + 400000)])
def test_each_gamma_weights_its_own_term_and_a_term_needs_a_weight(smoke, tmp_path, repaired, total):
    method = {"gamma0": 5, "gamma1": 2, "gamma2": 3, "gamma3": 4, "repaired": repaired, "ranking": False}
    objective = objective_for(job_for(smoke | {"method": method, "output": tmp_path}), StageId.ENHANCEMENT)
    names = ["density", "specific", "density_bridge", "feature_bridge", "pseudo_adversarial", "pseudo_label"]
    terms = {name: torch.tensor(10.0**power) for power, name in enumerate(names)}
    assert objective.total_loss(terms).item() == pytest.approx(total, abs=0.1)
    assert objective.weights["specific"] == objective.weights["invariant"] == objective.weights["mutual_information"]
    with pytest.raises(UserError, match="add unknown"):
        objective.total_loss(terms | {"unknown": torch.tensor(1.0)})


class Toy(Distillation):
    """A new objective: a term, its weight, a critic, and state that must survive an interruption."""

    @classmethod
    def build_critics(cls, cfg):
        return {"toy": torch.nn.Linear(1, 1)}

    def __init__(self, state, *others):
        super().__init__(state, *others)
        self.toy, self.steps = state.critics.toy, self.saved_tensor("steps", lambda: torch.zeros(1))
        self.weights["toy"] = 0.5

    def forward(self, batch, step):
        return super().forward(batch, step) | {"toy": self.toy(self.steps.add_(1).clone()).square().sum()}


def test_a_new_objective_trains_resumes_and_changes_no_other_weight(adapt, finished, monkeypatch, tmp_path):
    shutil.copytree(f"{finished.output}/stages", tmp_path / "cache")
    settings = {"cache": tmp_path / "cache", "train.checkpoint_every": 2}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(objectives, "REPAIRED", objectives.REPAIRED._replace(objectives=(SourceOnly, Alignment, Toy)))
        with interrupt_at(monkeypatch, 11):
            adapt(settings)
        resumed, whole = adapt(settings), adapt({}, "whole")
    assert metrics(resumed) == metrics(whole) and "toy" in metrics(whole)[-1] and same_weights(whole, finished)
    assert Checkpoints(Location.of(whole.output)).newest(print)["critic_optimizer"]["toy.weight"]["step"] == 4


def test_a_checkpoint_holds_a_frozen_backbone_once(smoke, tmp_path):
    job = job_for(smoke | TRAINED | {"method.repaired": False, "output": tmp_path})
    state = TrainState(job.cfg, torch.device("cpu"))
    state.network.encoder.requires_grad_(False)
    state.step = 8
    objective_for(job, StageId.ENHANCEMENT, state)
    Checkpoints(job.folder.root).save(8, state.state_dict())
    saved = Checkpoints(job.folder.root).newest(print)
    networks = saved["network"], saved["objective"]["teacher"]
    copies = [
        len({one[name].data_ptr() for one in networks}) for name in ("encoder.backbone.bn1.weight", "decoder.0.weight")
    ]
    assert copies == [1, 2]


@pytest.mark.parametrize("preset", ["cpu", "gpu", "paper"])
def test_each_hyperparameter_changes_the_gradient_under_each_presets_method(smoke, tmp_path, preset):
    """On the smoke preset's small encoder."""
    recipe = {
        key: value
        for key, value in Config(preset=preset).flat().items()
        if key.startswith(("method.", "model.shortcut"))
    }
    job = taught_job(smoke | TRAINED | recipe | {"output": tmp_path, "train.batch_size": 8})  # every target image

    def gradient(changes):
        changed = replace(job, cfg=job.cfg.changed(changes))
        state = TrainState(changed.cfg, torch.device("cpu"))
        state.network.graph.merge.weight.data += 0.1  # an idle graph passes no gradient on
        objective = objective_for(changed, StageId.ENHANCEMENT, state)
        (batch,) = worker().batches(objective.batches(), range(1))
        objective.total_loss(objective(batch, 0)).backward()
        return state.network.invariant[0].weight.grad

    reference = gradient({})
    assert torch.equal(gradient({"train.log_every": 9}), reference)
    for key, value in {"gamma1": 10, "gamma2": 10, "gamma3": 10, "lambda": 0.3, "N": 2, "K": 2}.items():
        assert not torch.equal(gradient({f"method.{key}": value}), reference), key


def test_lambda_is_the_share_with_the_lowest_uncertainty():
    uncertainty = [0.4, 0.1, 0.3, 0.2]
    assert most_confident(uncertainty, 0.5).tolist() == [False, True, False, True]
    assert [int(most_confident(uncertainty, share).sum()) for share in (0, 0.74, 1)] == [0, 3, 4]


DECOUPLING = {"density", "specific", "invariant", "mutual_information"}
BRIDGED = DECOUPLING | {"feature_bridge", "density_bridge"}


@pytest.mark.parametrize(
    ("method", "steps", "terms"),
    [
        ({"variant": "no-adapt", "graphs": False}, 12, {"density"}),
        ({"variant": "ifckt", "graphs": False}, 8, DECOUPLING),
        ({"variant": "ifckt", "bridge": False}, 8, DECOUPLING),
        ({"variant": "ifckt"}, 8, BRIDGED),
        ({"ranking": False}, 12, BRIDGED | {"pseudo_label"}),
        ({}, 12, BRIDGED | {"pseudo_label", "pseudo_adversarial"}),
    ],
)
def test_the_rows_of_table_2(adapt, method, steps, terms):
    result = adapt({"method": method})
    active = {name for row in metrics(result) for name, value in row.items() if value}
    assert result.steps == steps and active - {"step", "stage", "gradient_norm"} == terms


def test_no_adapt_has_the_full_methods_steps_and_rates(smoke, tmp_path):
    cfg = job_for(smoke | {"output": tmp_path}).cfg
    full, baseline = schedule(cfg), schedule(cfg.changed({"method.variant": "no-adapt"}))
    rates = [[stage.rate(step) for stage in stages for step in stage.steps] for stages in (full, baseline)]
    assert rates[0] == rates[1] and len(rates[0]) == 12
    assert not any(stage.objective.reads_target for stage in baseline)
