"""Proposes trials. Each is drawn from a study that is rebuilt from the folder, so the sampler always knows all."""

import math
import time
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from ifckt_ray.config import Config, StageId
from ifckt_ray.tune import sharing
from ifckt_ray.tune.earlier import earlier_trials
from ifckt_ray.tune.ranking import Ranking
from ifckt_ray.tune.records import Record
from ifckt_ray.tune.space import Params, Space
from ifckt_ray.tune.study import as_optuna_trial
from ifckt_ray.tune.trials import TrialStore


def proposals(store: TrialStore) -> Iterator[int]:
    """Yield the trials to run: the interrupted ones, then new ones, each drawn and recorded when it is asked for.

    None but the first starts after `search.hours`.
    """
    started, ended = store.records.numbers(), store.ended()
    for number in range(max(store.budget, len(started))):
        if number in ended:
            continue
        if number not in started:
            store.records.write(number, _propose(store).model_copy(update={"started": time.time()}))
        yield number
        if store.time_spent() >= 1:
            return


def _propose(store: TrialStore) -> Record:
    cfg, space, records = store.base.cfg, store.space, store.records.all()
    record = Record(params=space.first(cfg), screening=store.screening, scoring=store.base.scoring)
    if not records:
        return record
    ranking = Ranking.of(store)
    final, ended = ranking.objectives(), {trial.number: trial for trial in ranking.trials}
    parent, inherited = sharing.choose_parent(records, final, space, cfg, store.time_spent()), {}
    if parent is not None:
        own = sharing.keys_by_stage(space, cfg)[StageId.ENHANCEMENT]
        inherited = {key: value for key, value in records[parent].params.items() if key not in own}
    known = [as_optuna_trial(store, number, ended.get(number)) for number in range(len(records))]
    defaults = next((score for score in final.values() if 0 < score < math.inf), 1)
    earlier = [] if space.is_grid else earlier_trials(cfg, space, defaults)
    untried = [params for params in space.starts(cfg) if all(params != one.params for one in records)]
    if untried and not earlier:  # an earlier search has tried them, and knows more
        return record.model_copy(update={"params": untried[0]})
    return record.model_copy(update={"params": draw(earlier + known, space, cfg, inherited), "parent": parent})


def draw(known: Sequence[FrozenTrial], space: Space, cfg: Config, fixed: Params) -> Params:
    """Return the next trial's values. The sampler sees running trials, and a pruned one's scores on the way."""
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        study = optuna.create_study(sampler=_sampler(space, cfg, len(known)))
    ignored = (TrialState.FAIL, TrialState.PRUNED) if cfg.search.sampler == "gp" else (TrialState.FAIL,)
    worst = max((trial.value for trial in known if trial.value is not None and trial.value < math.inf), default=0)
    for trial in known:
        if trial.state in ignored or trial.value == math.inf:  # the sampler should avoid these
            trial = optuna.trial.create_trial(
                params=trial.params, distributions=trial.distributions, value=2 * worst + 1
            )
        study.add_trial(trial)
    if fixed:
        study.enqueue_trial(fixed)
    return study.ask(space.distributions()).params


def _sampler(space: Space, cfg: Config, number: int) -> optuna.samplers.BaseSampler:
    seed = int(np.random.SeedSequence([cfg.seed, number]).generate_state(1)[0])
    if space.is_grid:
        return optuna.samplers.BruteForceSampler(seed)
    if cfg.search.sampler == "random" or number < sharing.random_trials(cfg):
        return optuna.samplers.RandomSampler(seed)
    # Optuna's own count of random trials is of ended ones, which keeps a parallel search random for most of its length.
    if cfg.search.sampler == "gp":
        return optuna.samplers.GPSampler(seed=seed, n_startup_trials=2)
    return optuna.samplers.TPESampler(seed=seed, n_startup_trials=2, constant_liar=True)
