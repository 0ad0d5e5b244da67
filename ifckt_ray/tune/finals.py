"""Chooses among a search's trials: the leaders must show their lead again, or the defaults are kept.

The best of many trials is partly the luckiest. So the verdict rests on runs that took no part in finding it: with
another seed or, after screening, at full length.
"""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile
from statistics import NormalDist
from typing import NamedTuple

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
    defaults = [DEFAULTS] if DEFAULTS in ranked else []
    leaders = [*takewhile(lambda number: number != DEFAULTS, ranked)][: max(1, store.base.cfg.search.confirm)]
    if leaders and store.base.cfg.search.confirm and len(leaders + defaults) > 1:
        log.info(f"Training {_named(leaders + defaults)} again, with another seed.")
        train_all([store.again(number) for number in leaders + defaults])
        both = {one: _value(store.job(one), ranking) + _value(store.again(one), ranking) for one in leaders + defaults}
        ranked = sorted(defaults + leaders, key=both.__getitem__) + [one for one in ranked if one not in both]
    finalists = [*dict.fromkeys(ranked[:1] + defaults)]
    if store.screening < 1 and finalists:
        log.info(f"Training {_named(finalists)} at full length.")
    train_all([store.full(number) for number in finalists])
    usable = [number for number in finalists if store.full(number).usable_score()]
    for number in ranked if not usable else ():  # what held for a short run may fail in a long one
        train_all([store.full(number)])
        if store.full(number).usable_score():
            usable = [number]
            break
    if not usable or not store.job(DEFAULTS).usable_score():
        return Finals(next(iter(usable), None))
    compared = _against_defaults(store, ranking, next((one for one in ranked if one != DEFAULTS), None))
    keeps = DEFAULTS in usable and (usable[0] == DEFAULTS or compared.difference >= -compared.noise)
    return Finals(DEFAULTS if keeps else usable[0], compared.model_copy(update={"kept_defaults": keeps}))


def adapts(store: TrialStore, number: int) -> bool:
    return store.job(number).cfg.adapts


def seed_deviation(store: TrialStore, ranking: Ranking) -> float | None:
    """Return the standard deviation of a trial's value over seeds, from the trials that have had two."""
    gaps = [_value(store.job(one.number), ranking) - _value(store.again(one.number), ranking) for one in ranking.trials]
    squares = [gap**2 for gap in gaps if math.isfinite(gap)]
    return math.sqrt(sum(squares) / len(squares) / 2) if squares else None


def _against_defaults(store: TrialStore, ranking: Ranking, rival: int | None) -> AgainstDefaults:
    """Compare the two on the last kind of run that both have."""
    runs = {"as trials": store.job, "with another seed": store.again}
    runs |= {"at full length": store.full} if store.screening < 1 else {}
    if rival is None:
        return AgainstDefaults(defaults_score=_value(store.job(DEFAULTS), ranking))
    measured = [name for name, run in runs.items() if run(rival).usable_score() and run(DEFAULTS).usable_score()][-1]
    theirs, defaults = runs[measured](rival), runs[measured](DEFAULTS)
    deviation, frame_error = seed_deviation(store, ranking), ranking.frame_error(theirs, defaults)
    seed_error = deviation and math.sqrt(2) * deviation
    return AgainstDefaults(
        trial=rival,
        difference=_value(theirs, ranking) - _value(defaults, ranking),
        noise=NormalDist().inv_cdf(CONFIDENCE) * math.hypot(frame_error, seed_error or 0),
        defaults_score=_value(defaults, ranking),
        measured=measured,
        frame_error=frame_error,
        seed_error=seed_error,
    )


def _value(job: Job, ranking: Ranking) -> float:
    return ranking.value(job.usable_score())


def _named(numbers: Sequence[int]) -> str:
    *others, last = ("the defaults" if number == DEFAULTS else f"trial {number}" for number in numbers)
    return f"{', '.join(others)} and {last}" if others else last
