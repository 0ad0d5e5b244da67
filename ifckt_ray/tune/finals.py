"""Chooses among a search's trials: the leaders must show their lead again, or the defaults are kept.

The best of many trials is partly the luckiest. So the verdict rests on new runs: with another seed or, after
screening, at full length.
"""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile
from statistics import stdev
from typing import NamedTuple

from scipy import stats

from ifckt_ray.engine.job import Job
from ifckt_ray.runs.results import AgainstDefaults
from ifckt_ray.tune.ranking import Ranking
from ifckt_ray.tune.trials import TrialStore
from ifckt_ray.utils import log

TrainAll = Callable[[Sequence[Job]], None]
"""Trains those of the jobs that need it, side by side where there is room."""

DEFAULTS = 0
"""The trial that has the config's own values."""
CONFIDENCE = 0.9


class Finals(NamedTuple):
    chosen: int | None
    """The trial whose full-length model stands for the search; None if no trial gave one."""
    against_defaults: AgainstDefaults | None = None


def hold_finals(store: TrialStore, ranking: Ranking, train_all: TrainAll) -> Finals:
    """Choose among the trials that are of trial 0's kind: adapted, or `no-adapt`."""
    ranked = [number for number in ranking.best_first() if adapts(store, number) == adapts(store, DEFAULTS)]
    is_blind, holder = DEFAULTS in ranked and not ranking.can_judge, _chosen_before(store)
    ranked = _confirmed(store, ranking, ranked, holder, train_all) if not is_blind else ranked
    finalists = [DEFAULTS] if is_blind else [*dict.fromkeys(ranked[:1] + holder + _defaults_among(ranked))]
    usable = _trained_in_full(store, finalists, train_all)
    for number in ranked:  # values that held for a short run may fail in a long one
        usable = usable or _trained_in_full(store, [number], train_all)
    if store.screening < 1:
        usable.sort(key=lambda number: _value(store.full(number), ranking))
    if not usable or not all(store.job(number).usable_score() for number in (DEFAULTS, *usable)):
        return Finals(next(iter(usable), None))  # trial 0 has failed, or the trials' folders were deleted

    rivals = [number for number in usable if number != DEFAULTS]
    for number in rivals:
        verdict = _against_defaults(store, ranking, number)
        if DEFAULTS not in usable or (verdict.difference < -verdict.noise and not has_failed(store.again(number))):
            return Finals(number, verdict.model_copy(update={"kept_defaults": False}))
    verdict = _against_defaults(store, ranking, next((one for one in rivals + ranked if one != DEFAULTS), None))
    blind = {"remark": "The teachers cannot judge this camera, so no score counts."} if is_blind else {}
    return Finals(DEFAULTS, verdict.model_copy(update=blind))


def adapts(store: TrialStore, number: int) -> bool:
    return store.job(number).cfg.adapts


def has_failed(job: Job) -> bool:
    return job.candidate.finished() and job.candidate.result().failure is not None


def seed_gaps(store: TrialStore, ranking: Ranking) -> list[float]:
    """Return by how much the second seed changed each trial that has had one, at the level of the best of them.

    A seed moves a score in proportion to its size. Unscaled, ruinous defaults would hide behind their own noise.
    """
    pairs = [[_value(run(one.number), ranking) for run in (store.job, store.again)] for one in ranking.trials]
    pairs = [pair for pair in pairs if math.isfinite(sum(pair))]
    if any(min(pair) <= 0 for pair in pairs):  # a user's score may have any sign
        return [again - first for first, again in pairs]
    return [(again - first) * min(map(sum, pairs)) / (first + again) for first, again in pairs]


def _chosen_before(store: TrialStore) -> list[int]:
    """Return the trial that an earlier command chose, if there is one. A new leader must beat it too."""
    number = store.folder.result().chosen_trial if store.folder.finished() else None
    if number is None or store.trial(number).too_slow or not store.full(number).candidate.finished():
        return []
    return [number]


def _confirmed(
    store: TrialStore, ranking: Ranking, ranked: list[int], holder: list[int], train_all: TrainAll
) -> list[int]:
    """Train the leaders and the defaults with another seed, and put them in the order of both seeds together."""
    leaders = [*takewhile(lambda number: number != DEFAULTS, ranked)][: store.base.cfg.search.confirm]
    repeated = [*dict.fromkeys([*leaders, *(one for one in holder if one in ranked), *_defaults_among(ranked)])]
    if not leaders or len(repeated) < 2:
        return ranked
    log.info(f"Training {_named(repeated)} again, with another seed.")
    train_all([store.again(number) for number in repeated])
    both = {one: _value(store.job(one), ranking) + _value(store.again(one), ranking) for one in repeated}
    return sorted(both, key=lambda one: (both[one], one)) + [one for one in ranked if one not in both]


def _trained_in_full(store: TrialStore, numbers: list[int], train_all: TrainAll) -> list[int]:
    """Return those of the trials that give a usable model at full length."""
    if new := [number for number in numbers if not store.full(number).candidate.finished()]:
        log.info(f"Training {_named(new)} at full length.")
    train_all([store.full(number) for number in numbers])
    return [number for number in numbers if store.full(number).usable_score()]


def _against_defaults(store: TrialStore, ranking: Ranking, rival: int | None) -> AgainstDefaults:
    """Compare the two on the last kind of run in which both gave a model."""
    if rival is None:
        return AgainstDefaults(defaults_score=_value(store.job(DEFAULTS), ranking))
    runs = {"as trials": store.job, "with another seed": store.again}
    runs |= {"at full length": store.full} if store.screening < 1 else {}
    measured = [name for name, run in runs.items() if run(rival).usable_score() and run(DEFAULTS).usable_score()]
    failed = [
        f"{_named([number]).capitalize()} failed {name}."
        for name, run in runs.items()
        for number in (rival, DEFAULTS)
        if has_failed(run(number))
    ]
    theirs, defaults, gaps = runs[measured[-1]](rival), runs[measured[-1]](DEFAULTS), seed_gaps(store, ranking)
    # What a seed does to all trials alike cancels in a difference. So only the spread of the gaps is noise.
    frame_error, seed_error = ranking.frame_error(theirs, defaults), stdev(gaps) if len(gaps) > 1 else None
    of_seeds = 0 if seed_error is None else stats.t.ppf(CONFIDENCE, len(gaps) - 1) * seed_error
    return AgainstDefaults(
        trial=rival,
        difference=_value(theirs, ranking) - _value(defaults, ranking),
        noise=math.hypot(stats.norm.ppf(CONFIDENCE) * frame_error, of_seeds),
        defaults_score=_value(defaults, ranking),
        measured=measured[-1],
        frame_error=frame_error,
        seed_error=seed_error,
        remark=" ".join(failed),
    )


def _defaults_among(numbers: list[int]) -> list[int]:
    return [DEFAULTS] if DEFAULTS in numbers else []


def _value(job: Job, ranking: Ranking) -> float:
    return ranking.value(job.usable_score())


def _named(numbers: Sequence[int]) -> str:
    *others, last = ("the defaults" if number == DEFAULTS else f"trial {number}" for number in numbers)
    return f"{', '.join(others)} and {last}" if others else last
