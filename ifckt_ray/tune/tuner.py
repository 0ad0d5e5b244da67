"""Runs a search's trials with Ray Tune. Each trial is a lightweight driver, on this node, of one Ray Train run."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import optuna
import ray
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from ifckt_ray.engine.job import Job
from ifckt_ray.runtime import Runtime
from ifckt_ray.runtime.ray.cluster import environment, this_node
from ifckt_ray.runtime.ray.placement import Placement
from ifckt_ray.runtime.ray.relay import Relay, relay_to
from ifckt_ray.runtime.ray.runtime import RayRuntime
from ifckt_ray.tune.outcome import announce
from ifckt_ray.tune.sharing import max_concurrent
from ifckt_ray.tune.study import STUDY, sampling_study
from ifckt_ray.tune.trials import TrialStore
from ifckt_ray.utils import IfcktError, log, number_of, progress
from ifckt_ray.utils.signals import Stopped, StopRequest

# Tune's own storage is temporary: its snapshots lag behind the trials, while `TrialStore` is always current.
_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # or Tune prints its scratch folder as the place of the results
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "86400",
}


def tune_on_ray(store: TrialStore, runtime: Runtime) -> None:
    assert isinstance(runtime, RayRuntime)
    placement = runtime.start(store.base.cfg, min(store.remaining(), max_concurrent(store.space, store.base.cfg)))
    store.score_again(runtime.train)
    with runtime.stop.on_signals():
        _fit(store, placement, runtime.stop)


def _fit(store: TrialStore, placement: Placement, stop: StopRequest) -> None:
    here = tune.PlacementGroupFactory(
        [{f"node:{ray.util.get_node_ip_address()}": 0.001}], bundle_label_selector=[this_node()]
    )
    log.info(f"Trials run {placement.runs} at a time, each on {number_of(placement.workers, 'worker')}.")
    with TemporaryDirectory() as scratch, environment(_SETTINGS), progress() as show, relay_to(show, stop) as relay:
        if placement.runs > 1:
            store.train_common_stages(_trainer("All trials, ", placement, relay))

        def trial(config: dict[str, int]) -> dict[str, float]:
            number = config["number"]
            with suppress(Stopped):  # an error would have Tune kill the others while they save
                return {"score": store.run(number, _trainer(f"Trial {number}, ", placement, relay))}
            return {"score": math.inf}

        results = tune.Tuner(
            tune.with_resources(trial, here),
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(store, stop),
                num_samples=store.remaining(),
                max_concurrent_trials=placement.runs,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Announcer(store)],
                failure_config=tune.FailureConfig(fail_fast=True),
            ),
        ).fit()
    for error in results.errors:
        cause = getattr(error, "cause", None)
        raise (
            cause if isinstance(cause, IfcktError) else IfcktError(f"{error}\nRun the same command again to resume.")
        )


def _trainer(prefix: str, placement: Placement, relay: Relay) -> Callable[[Job], None]:
    from ifckt_ray.runtime.ray.train import train_on_ray

    return partial(train_on_ray, placement=placement, relay=replace(relay, prefix=prefix))


class _Searcher(OptunaSearch):
    """Starts no trial after a stop request or `search.hours`. Tune's own time budget would kill running trials."""

    def __init__(self, store: TrialStore, stop: StopRequest) -> None:
        storage = optuna.storages.InMemoryStorage()
        sampler = sampling_study(store, storage).sampler
        super().__init__(store.propose, "score", "min", sampler=sampler, study_name=STUDY, storage=storage)
        self._store, self._stop, self._started = store, stop, False

    def suggest(self, trial_id: str) -> Any:
        if self._stop.asked() or (self._started and self._store.time_spent() >= 1):
            return self.FINISHED
        self._started = True
        return super().suggest(trial_id)


class _Announcer(tune.Callback):
    def __init__(self, store: TrialStore) -> None:
        self._store = store

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        if self._store.folder.trial(number := trial.config["number"]).finished():
            announce(self._store, number)
