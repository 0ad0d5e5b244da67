"""Ray Tune around the ledger. A trial is a light driver, on this node, of one Ray Train run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import optuna
import ray
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from ifckt_ray.console import progress, say
from ifckt_ray.engine.job import Job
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
    remaining, searcher = ledger.remaining(), _Searcher(ledger)
    here = {f"node:{ray.util.get_node_ip_address()}": 0.001}
    say(f"Trials run {placement.runs} at a time, each on {placement.workers} workers.")
    with TemporaryDirectory() as scratch, environment(_SETTINGS), progress() as show, relay_to(show) as relay:
        if placement.runs > 1:
            ledger.train_common_stages(_trainer("All trials, ", placement, relay))

        def trial(config: dict[str, int]) -> dict[str, float]:
            number = config["number"]
            return {"score": ledger.run(number, _trainer(f"Trial {number}, ", placement, relay))}

        results = tune.Tuner(
            tune.with_resources(trial, tune.PlacementGroupFactory([here])),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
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
    due = searcher.started if searcher.out_of_time else remaining
    if remaining - ledger.remaining() < due:  # Tune takes Ctrl-C, stops its trials and returns
        raise KeyboardInterrupt


def _trainer(prefix: str, placement: Placement, relay: Relay) -> Callable[[Job], None]:
    from ifckt_ray.on_ray.train import train_on_ray

    return partial(train_on_ray, placement=placement, relay=replace(relay, prefix=prefix))


class _Searcher(OptunaSearch):
    """Ends the search when its hours are spent. Tune's own time budget would kill the trials that are running."""

    def __init__(self, ledger: Ledger) -> None:
        storage = optuna.storages.InMemoryStorage()
        sampler = ledger.study(storage).sampler
        super().__init__(ledger.propose, "score", "min", sampler=sampler, study_name=STUDY, storage=storage)
        self._ledger, self.started, self.out_of_time = ledger, 0, False

    def suggest(self, trial_id: str) -> Any:
        self.out_of_time = self.started > 0 and self._ledger.time_spent() >= 1
        if self.out_of_time:
            return self.FINISHED
        self.started += 1
        return super().suggest(trial_id)


class _Announcer(tune.Callback):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        announce(self._ledger, trial.config["number"])
