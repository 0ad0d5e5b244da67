"""Runs a search's trials with Ray Tune, on warm groups of Ray Train workers."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ray import tune

from ifckt_ray.engine.job import Job
from ifckt_ray.runs.folder import owner_of
from ifckt_ray.runtime import Runtime
from ifckt_ray.runtime.ray.jobs import JobClient
from ifckt_ray.runtime.ray.runtime import RayRuntime
from ifckt_ray.runtime.ray.trials import Reporter, Values, run_trials
from ifckt_ray.tune.progress import announce
from ifckt_ray.tune.sampling import proposals
from ifckt_ray.tune.sharing import max_concurrent
from ifckt_ray.tune.trials import TrialStore, finish
from ifckt_ray.utils import log, number_of


def tune_on_ray(store: TrialStore, runtime: Runtime) -> None:
    assert isinstance(runtime, RayRuntime)
    cfg, numbers = store.base.cfg, proposals(store)
    placement = runtime.start(cfg, min(store.remaining(), max_concurrent(store.space, cfg)))

    def propose() -> Values | None:
        number = next(numbers, None)
        return None if number is None else {"trial": number} | store.values(number)

    with runtime.working(cfg) as jobs:
        log.info(f"Trials run {placement.runs} at a time, each on {number_of(placement.workers, 'worker')}.")
        if placement.runs > 1:
            store.train_common_stages(partial(jobs.train, prefix="All trials, "))
        callbacks, trial = [_Follower(store, placement.runs), *runtime.callbacks], partial(_trial, store, jobs)
        run_trials(store.folder.root.name, trial, propose, placement.runs, callbacks, runtime.stop)


def _trial(store: TrialStore, jobs: JobClient, values: Values) -> None:
    number = values["trial"]
    reporter = Reporter(store.job(number), lambda: store.records.read(number).scores())

    def train(job: Job) -> None:
        jobs.train(job, f"Trial {number}, ", reporter.progress)

    store.run(number, train)
    reporter.outcome()


def train_side_by_side(finalists: Sequence[Job], runtime: Runtime) -> None:
    """Train further runs of trials. To Tune and its callbacks, each is a trial with a name such as ``003-again``."""
    assert isinstance(runtime, RayRuntime)
    by_name = {"-".join(job.folder.root.uri.split("/")[-2:]): job for job in finalists}
    cfg, values = finalists[0].cfg, ({"trial": name} for name in by_name)
    at_once = runtime.start(cfg, len(finalists)).runs
    with runtime.working(cfg) as jobs:
        search, trial = owner_of(finalists[0].folder.root).name, partial(_further_run, by_name, jobs)
        run_trials(search, trial, lambda: next(values, None), at_once, runtime.callbacks, runtime.stop)


def _further_run(by_name: dict[str, Job], jobs: JobClient, values: Values) -> None:
    reporter = Reporter(job := by_name[values["trial"]])
    finish(job, partial(jobs.train, prefix=f"Trial {values['trial']}, ", meanwhile=reporter.progress))
    reporter.outcome()


class _Follower(tune.Callback):
    """Announces each trial that ends."""

    def __init__(self, store: TrialStore, at_once: int) -> None:
        self._store, self._at_once = store, at_once

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        if self._store.folder.trial(number := trial.config["trial"]).finished():
            announce(self._store, number, self._at_once)

    on_trial_error = on_trial_complete
