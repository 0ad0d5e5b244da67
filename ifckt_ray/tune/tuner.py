"""Ray Tune around the ledger. A trial is a light driver, on this node, of one Ray Train run."""

from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import optuna
import ray
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from ifckt_ray.console import progress, say
from ifckt_ray.errors import IfcktError
from ifckt_ray.on_ray.cluster import environment
from ifckt_ray.on_ray.placement import Placement
from ifckt_ray.on_ray.relay import Relay, relay_to
from ifckt_ray.tune.ledger import STUDY, Ledger
from ifckt_ray.tune.outcome import announce

# Tune's own storage is scratch: its snapshots lag behind the trials, and the ledger does not.
_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # or Tune prints its scratch folder as the place of the results
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "86400",
}


def tune_on_ray(ledger: Ledger, placement: Placement) -> None:
    remaining, storage = ledger.remaining(), optuna.storages.InMemoryStorage()
    sampler = ledger.study(storage).sampler
    here = {f"node:{ray.util.get_node_ip_address()}": 0.001}
    say(f"Trials run {placement.runs} at a time, each on {placement.workers} workers.")
    with TemporaryDirectory() as scratch, environment(_SETTINGS), progress() as show, relay_to(show) as relay:

        def trial(config: dict[str, int]) -> dict[str, float]:
            return {"score": _run_trial(config["number"], ledger, placement, relay)}

        results = tune.Tuner(
            tune.with_resources(trial, tune.PlacementGroupFactory([here])),
            tune_config=tune.TuneConfig(
                search_alg=OptunaSearch(
                    ledger.propose, "score", "min", sampler=sampler, study_name=STUDY, storage=storage
                ),
                num_samples=remaining,
                max_concurrent_trials=placement.runs,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Announcer(ledger)],
                failure_config=tune.FailureConfig(fail_fast=True),
            ),
        ).fit()
    for error in results.errors:
        cause = getattr(error, "cause", None)
        raise (
            cause if isinstance(cause, IfcktError) else IfcktError(f"{error}\nRun the same command again to resume.")
        )
    if ledger.remaining():  # Tune takes Ctrl-C, stops its trials and returns
        raise KeyboardInterrupt


def _run_trial(number: int, ledger: Ledger, placement: Placement, relay: Relay) -> float:
    from ifckt_ray.on_ray.train import train_on_ray

    named = replace(relay, prefix=f"Trial {number}, ")
    return ledger.run(number, partial(train_on_ray, placement=placement, relay=named))


class _Announcer(tune.Callback):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        announce(self._ledger, trial.config["number"])
