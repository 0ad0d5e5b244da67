"""The search as an Optuna study, rebuilt from its folder: for the sampler, for Optuna's tools, and for importances."""

import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import optuna
from optuna.storages import BaseStorage
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState, create_trial

from ifckt_ray.runs.folder import STUDY_FILE
from ifckt_ray.runs.results import Trial
from ifckt_ray.tune.trials import TrialStore

STUDY = "ifckt"
MAX_RANDOM_TRIALS = 10
MIN_TRIALS_FOR_IMPORTANCE = 8


def _rebuild(store: TrialStore, outcome: Callable[[int], dict[str, Any]], **options: Any) -> optuna.Study:
    """Add each ended trial with its `outcome`, and enqueue each interrupted one, so that all keep their numbers."""
    study, ended = optuna.create_study(study_name=STUDY, direction="minimize", **options), store.ended()
    for number, record in enumerate(store.records.all()):
        if number in ended:
            distributions = store.space.distributions()
            study.add_trial(create_trial(params=record.params, distributions=distributions, **outcome(number)))
        else:
            study.enqueue_trial(record.params)
    return study


def sampling_study(store: TrialStore, storage: BaseStorage | None = None) -> optuna.Study:
    """Return the study that proposes trials. The first trial has the config's own values."""
    cfg, started = store.base.cfg, len(store.records.numbers())
    sampler = optuna.samplers.TPESampler(
        seed=cfg.seed + started,  # otherwise a resumed search would draw its first values again
        n_startup_trials=min(max(2, cfg.search.trials // 3), MAX_RANDOM_TRIALS),
        constant_liar=True,
    )
    study = _rebuild(store, lambda number: {"value": store.objective(number)}, storage=storage, sampler=sampler)
    if not started:
        study.enqueue_trial(store.space.first(cfg))
    return study


def write_study(store: TrialStore) -> None:
    """Write ``study.log``, with each trial's true state, for Optuna's plots and dashboard."""

    def outcome(number: int) -> dict[str, Any]:
        trial = store.trial(number)
        state = TrialState.FAIL if trial.failure else TrialState.PRUNED if trial.stopped else TrialState.COMPLETE
        value = store.objective(number) if state == TrialState.COMPLETE else None
        return {"state": state, "value": value, "user_attrs": trial.model_dump(exclude={"values", "score"})}

    with TemporaryDirectory() as scratch:
        file = Path(scratch, STUDY_FILE)
        _rebuild(store, outcome, storage=JournalStorage(JournalFileBackend(str(file))))
        (store.folder.root / STUDY_FILE).write(file.read_bytes())


def importance(store: TrialStore, trials: list[Trial]) -> dict[str, float]:
    """Return each key's PED-ANOVA importance: how much the best quarter of the trials cluster within its range."""
    scores = {trial.number: store.objective(trial.number) for trial in trials}
    if len(trials) < MIN_TRIALS_FOR_IMPORTANCE or len(set(scores.values())) < 2:
        return {}
    # Use each score's position in the order, which is finite even for a pruned or failed trial.
    study = _rebuild(store, lambda number: {"value": sum(other < scores[number] for other in scores.values())})
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)
