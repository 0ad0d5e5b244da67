"""One search, from a config and a space to the best model."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import optuna
import yaml

from ifckt_ray.config import ConfigLike
from ifckt_ray.engine.job import Job, SearchHooks
from ifckt_ray.runs.folder import SPACE, SearchFolder
from ifckt_ray.runs.results import SearchResult
from ifckt_ray.runtime import Runtime
from ifckt_ray.runtime.claiming import claimed_job
from ifckt_ray.runtime.continuing import open_config
from ifckt_ray.runtime.preflight import preflight
from ifckt_ray.teaching.labelling import label_target
from ifckt_ray.tune.default_spaces import space_of_search
from ifckt_ray.tune.outcome import conclude
from ifckt_ray.tune.progress import announce
from ifckt_ray.tune.reopening import reopen
from ifckt_ray.tune.sampling import proposals
from ifckt_ray.tune.sharing import max_concurrent
from ifckt_ray.tune.space import SpaceLike
from ifckt_ray.tune.trials import TrialStore, finish
from ifckt_ray.utils import log, number_of


def run_search(
    cfg: ConfigLike | None = None,
    space: SpaceLike = None,
    *,
    replace: bool = False,
    callbacks: Sequence[Any] = (),
    **settings: Any,
) -> SearchResult:
    """Adapt `search.trials` times and keep the best model: a trial's, the defaults' or the unadapted one.

    `cfg`, `replace`, `callbacks` and `settings` are as for `run_adaptation`. `space` is a dict or a YAML file's path or
    URI; by default, one that suits the recipe. Called again, it resumes; with more trials, it continues. Raises
    `TrainingError` if no model is usable.
    """
    config = open_config({} if cfg is None else cfg, changes=settings)
    space_of = partial(space_of_search, space, replace)
    with (
        preflight(config, SearchFolder, replace, lambda cfg: space_of(cfg).extremes(cfg), callbacks=callbacks) as plan,
        claimed_job(plan, (searched := space_of(plan.cfg)).document()) as job,
        _optuna_quiet(),
    ):
        base = dataclasses.replace(job, hooks=SearchHooks(largest=searched.largest(job.cfg)))
        store = TrialStore(base, plan.folder, searched)
        reopen(store, replace)
        # All trials have the teachers of the search's own config, so that one judge compares them.
        for_training = job.cfg.method.repaired or "method.repaired" in searched.dimensions
        labels = cache(partial(label_target, base, plan.runtime, for_training))

        def train(one: Job) -> None:
            """A finished search needs the labels only if a model must be scored or trained again."""
            plan.runtime.train(dataclasses.replace(one, pseudo_labels=labels()))

        def train_all(jobs: Sequence[Job]) -> None:
            new = [dataclasses.replace(one, pseudo_labels=labels()) for one in jobs if not one.candidate.finished()]
            if len(new) > 1 and job.cfg.runtime == "ray":
                from ifckt_ray.tune.tuner import train_side_by_side

                train_side_by_side(new, plan.runtime)
            for one in jobs:
                finish(one, train)

        _announce(store)
        if remaining := store.remaining():
            plan.runtime.start(job.cfg, min(remaining, max_concurrent(searched, job.cfg)))
            store = TrialStore(dataclasses.replace(base, pseudo_labels=labels()), plan.folder, searched, store.opened)
        store.score_again(train)
        if remaining:
            _run_trials(store, plan.runtime)
        return conclude(store, train_all)


def _announce(store: TrialStore) -> None:
    cfg, root, done = store.base.cfg, store.folder.root, number_of(len(store.ended()), "trial")
    (root / SPACE).write(yaml.safe_dump(store.space.document(), sort_keys=False, default_flow_style=None))
    log.info(f"Searching in {root}, {cfg.preset} preset: {done} done, {store.remaining()} to go.")
    if store.screening != cfg.search.screening:
        log.info(f"This search keeps search.screening={store.screening:g}, with which it began.")
    if store.space.is_grid and (points := store.space.points()) > cfg.search.trials:
        log.warning(f"The grid has {points} points, and {cfg.search.trials} will be tried. Set search.trials={points}.")


def _run_trials(store: TrialStore, runtime: Runtime) -> None:
    if store.base.cfg.runtime == "ray":
        from ifckt_ray.tune.tuner import tune_on_ray

        tune_on_ray(store, runtime)
    else:
        for number in proposals(store):
            log.info(f"Trial {number} starts.")
            store.run(number, runtime.train)
            announce(store, number, at_once=1)
    if remaining := store.remaining():
        log.info(f"search.hours is spent, with {number_of(remaining, 'trial')} to go. The same command again goes on.")


@contextmanager
def _optuna_quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
