"""One search, from a config and a space to the best model."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import optuna
import yaml

from ifckt_ray.config import ConfigLike
from ifckt_ray.engine.job import Job, Milestone
from ifckt_ray.runs.folder import SPACE, SearchFolder
from ifckt_ray.runs.results import SearchResult
from ifckt_ray.runtime import Runtime
from ifckt_ray.runtime.claiming import claimed_job
from ifckt_ray.runtime.continuing import open_config
from ifckt_ray.runtime.preflight import preflight
from ifckt_ray.tune.outcome import announce, conclude
from ifckt_ray.tune.reopening import reopen
from ifckt_ray.tune.sampling import proposals
from ifckt_ray.tune.space import Space, SpaceLike
from ifckt_ray.tune.study import StudyLog
from ifckt_ray.tune.trials import TrialStore
from ifckt_ray.utils import log, number_of


def run_search(
    cfg: ConfigLike | None = None,
    space: SpaceLike = None,
    *,
    replace: bool = False,
    callbacks: Sequence[Any] = (),
    **settings: Any,
) -> SearchResult:
    """Adapt `search.trials` times and keep the model with the best score, which may be the unadapted one.

    `cfg`, `replace`, `callbacks` and `settings` are as for `run_adaptation`. `space` is a dict or a YAML file's path or
    URI; by default, γ1, γ2, γ3, λ, N and K. Called again, it resumes; with more trials, it continues. Raises
    `TrainingError` if no model is usable.
    """
    config = open_config({} if cfg is None else cfg, changes=settings)
    searched = Space.of_search(space, config, replace)
    with (
        preflight(config, SearchFolder, replace, searched.extremes, callbacks=callbacks) as plan,
        claimed_job(plan, searched.document()) as job,
        _optuna_quiet(),
    ):
        store = TrialStore(dataclasses.replace(job, largest=searched.largest(job.cfg)), plan.folder, searched)
        reopen(store, replace)
        _run_trials(store, plan.runtime)
        return conclude(store, plan.runtime.train)


def _run_trials(store: TrialStore, runtime: Runtime) -> None:
    cfg, root, remaining = store.base.cfg, store.folder.root, store.remaining()
    (root / SPACE).write(yaml.safe_dump(store.space.document(), sort_keys=False, default_flow_style=None))
    log.info(
        f"Searching in {root}, {cfg.preset} preset: {number_of(len(store.ended()), 'trial')} done, {remaining} to go."
    )
    if store.space.is_grid and (points := store.space.points()) > cfg.search.trials:
        log.warning(f"The grid has {points} points, and {cfg.search.trials} will be tried. Set search.trials={points}.")
    if remaining and cfg.runtime == "ray":
        from ifckt_ray.tune.tuner import tune_on_ray

        tune_on_ray(store, runtime)
    else:
        store.score_again(runtime.train)
        _search_locally(store, runtime)
    if remaining := store.remaining():
        log.info(f"search.hours is spent, with {number_of(remaining, 'trial')} to go. The same command again goes on.")


def _search_locally(store: TrialStore, runtime: Runtime) -> None:
    study = StudyLog(store)
    study.update_all()
    for number in proposals(store):
        log.info(f"Trial {number} starts.")
        study.update(number)
        store.run(number, partial(_train_and_log, runtime, partial(study.update, number)))
        study.update(number)
        announce(store, number, at_once=1)


def _train_and_log(runtime: Runtime, update_study: Callable[[], None], job: Job) -> None:
    def should_continue(milestone: Milestone, score: float | None) -> bool:
        goes_on = not job.should_continue or job.should_continue(milestone, score)
        update_study()
        return goes_on

    runtime.train(dataclasses.replace(job, should_continue=should_continue))


@contextmanager
def _optuna_quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
