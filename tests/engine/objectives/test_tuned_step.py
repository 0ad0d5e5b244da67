"""The step that trains, against the literal one."""

import pytest
import torch

from ifckt_ray.config import StageId
from ifckt_ray.engine.objectives.alignment import Alignment
from ifckt_ray.engine.state import TrainState
from ifckt_ray.model import graph
from tests import literal
from tests.helpers import TRAINED, batches_of, job_for, objective_for

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
RECIPES = [{}, {"method.repaired": False, "model.shortcut": False, "method.N": 4, "method.K": 2}, {"method.N": 1}]
RECIPES = [*(TRAINED | recipe for recipe in RECIPES), {}]


def prepared(settings, device):
    job = job_for(settings | {"train.batch_size": 3})
    state = TrainState(job.cfg, torch.device(device))
    with torch.no_grad():  # an idle graph passes no gradient on
        state.network.graph.merge.weight.normal_(std=0.3, generator=torch.Generator(device).manual_seed(0))
    batch = batches_of(job, 3)(0)
    return objective_for(job, StageId.ALIGNMENT, state), {
        name: torch.tensor(array, device=device) for name, array in batch.items()
    }


def terms_and_gradients(step, objective, batch):
    objective.zero_grad()
    terms = step(objective, batch, 0)
    sum(terms.values()).backward()
    return terms, {name: p.grad for name, p in objective.named_parameters() if p.requires_grad}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("recipe", RECIPES)
def test_in_float32_it_has_the_literal_terms_and_gradients(smoke, tmp_path, monkeypatch, recipe, device):
    monkeypatch.setattr(graph, "CELLS_PER_BLOCK", 100)  # several blocks, the last part full
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    objective, batch = prepared(smoke | recipe | {"output": tmp_path}, device)
    tuned, oracle = (terms_and_gradients(step, objective, batch) for step in (Alignment.forward, literal.stage_one))
    torch.testing.assert_close(tuned, oracle, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_in_bfloat16_it_stays_close_and_its_terms_are_float32(smoke, tmp_path, device):
    objective, batch = prepared(smoke | TRAINED | {"output": tmp_path}, device)
    objective.network.precision = torch.bfloat16
    (terms, gradients), (true_terms, true_gradients) = (
        terms_and_gradients(step, objective, batch) for step in (Alignment.forward, literal.stage_one)
    )
    torch.testing.assert_close(terms, true_terms, rtol=0.03, atol=3e-3)
    assert terms["density"] != true_terms["density"]
    for part in ("encoder", "specific", "invariant", "graph", "decoder"):
        names = [name for name in gradients if name.startswith(f"network.{part}")]
        both = (torch.cat([one[name].flatten() for name in names]) for one in (gradients, true_gradients))
        assert torch.cosine_similarity(*both, dim=0) > 0.98, part
