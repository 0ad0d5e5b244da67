"""`--dry-run`. Its clock here counts work: a second for each step, and for each frame that a teacher sees."""

import pytest

from ifckt_ray.runtime.cost import ledger, training
from ifckt_ray.teaching.source_counter import SourceCounter
from tests.helpers import FROM_SCRATCH, assignments, contents, interrupt_at

LONGER = {"train.warmup_steps": 9, "train.stage1_steps": 5, "train.stage2_steps": 7, "train.checkpoint_every": 100}
STAGES = ("warm-up", "stage I", "stage II")


@pytest.fixture
def looks(monkeypatch):
    seen, look = [], SourceCounter.look
    monkeypatch.setattr(SourceCounter, "look", lambda *given: seen.append(1) or look(*given))
    return seen


@pytest.fixture
def estimate(ifckt, smoke, tmp_path, monkeypatch, steps, looks):
    """Return the estimate, and the seconds of its parts."""
    monkeypatch.setattr(ledger, "CLOCK", lambda: len(steps) + len(looks))
    monkeypatch.setattr(training, "MOST_STEPS", 2)

    def estimate(changes, command="adapt", *more):
        cost = ifckt(
            command, *more, "--dry-run", "--json", *assignments(smoke | {"output": tmp_path / "run"} | changes)
        ).json()
        return cost, {part["name"]: round(60 * part["minutes"]) for part in cost["parts"]}

    return estimate


def test_it_foretells_the_teachers_and_both_models_from_a_few_steps(estimate, adapt, steps, looks, scenes, tmp_path):
    settings = FROM_SCRATCH | LONGER | {"score.unadapted": True, "target": scenes / "dusk", "data.views": 16}
    cost, seconds = estimate(settings)
    rehearsed = len(steps), len(looks)
    assert not (tmp_path / "run").exists() and cost["memory_gb"] > 0.1
    steps.clear(), looks.clear()
    adapt(settings)
    trained = [seconds[name] for name in ("training the teachers", *STAGES, "the unadapted model")]
    assert trained == [2 * 9, 9, 5, 7, 5 + 7] and sum(trained) == len(steps) > 3 * rehearsed[0]
    assert seconds["labelling"] == len(looks) > rehearsed[1]
    assert cost["disk_gb"] == pytest.approx(sum(map(len, contents(tmp_path / "run").values())) / 1e9, rel=0.3)


def test_what_is_cached_or_done_costs_nothing_and_stays_as_it_is(estimate, adapt, ifckt, smoke, tmp_path):
    settings = {"cache": tmp_path / "cache", "train.checkpoint_every": 1}
    with pytest.MonkeyPatch.context() as patch, interrupt_at(patch, 9):
        adapt(settings)
    before = contents(tmp_path)
    for output, left in (("run", 3), ("other", 4)):
        seconds = estimate(settings | {"output": tmp_path / output})[1]
        assert [seconds.get(name, 0) for name in ("training the teachers", "labelling", *STAGES)] == [0, 0, 0, 0, left]
    assert contents(tmp_path) == before
    adapt(settings)
    assert "finished" in ifckt("adapt", "--dry-run", *assignments(smoke | settings | {"output": tmp_path / "run"})).out


def test_a_search_pays_for_its_screened_trials_and_its_finals(estimate, tmp_path):
    search = {"search.trials": 5, "search.screening": 0.5, "search.confirm": 2, "search.early_stopping": False}
    (space := tmp_path / "space.yaml").write_text("train.lr: {log_float: [1e-4, 1e-3]}")
    plan, seconds = estimate(search | {"score.unadapted": True}, "tune", "--space", space)
    assert [seconds[name] for name in STAGES] == [2 * 4, *[(5 + 3) * 2 + 2 * 4] * 2]
    assert sum(seconds[name] for name in (*STAGES, "the unadapted model")) == plan["most_steps"]


def test_workers_gpus_cannot_be_timed_on_a_machine_without_one(estimate, monkeypatch):
    monkeypatch.setattr("ifckt_ray.runtime.local.LocalRuntime.check", lambda *_: None)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    cost, _ = estimate({"gpus_per_worker": 1})
    assert cost["minutes"] is None and "this machine has none" in cost["note"]
