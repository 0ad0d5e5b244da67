"""A finished search as an Optuna study, for Optuna's own plots, dashboard and importances."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from ifckt_ray.runs.folder import STUDY_FILE
from ifckt_ray.runs.results import Trial
from ifckt_ray.tune.ledger import STUDY, Ledger

FEWEST_FOR_IMPORTANCE = 8


def write_study(ledger: Ledger, trials: list[Trial]) -> None:
    with TemporaryDirectory() as scratch:
        file = Path(scratch, STUDY_FILE)
        study = optuna.create_study(storage=JournalStorage(JournalFileBackend(str(file))), study_name=STUDY)
        study.add_trials([_frozen(ledger, trial) for trial in trials])
        (ledger.folder.root / STUDY_FILE).write(file.read_bytes())


def importance(ledger: Ledger, trials: list[Trial]) -> dict[str, float]:
    """By PED-ANOVA: how far the best quarter of the trials keep to a part of each key's range. They sum to 1."""
    scores = [ledger.objective(trial.number) for trial in trials]
    if len(trials) < FEWEST_FOR_IMPORTANCE or len(set(scores)) < 2:
        return {}
    study, distributions = optuna.create_study(), ledger.space.distributions()
    for trial, score in zip(trials, scores, strict=True):
        rank = sum(other < score for other in scores)  # finite, also for a trial that was stopped or failed
        study.add_trial(
            create_trial(params=ledger.records.read(trial.number).params, distributions=distributions, value=rank)
        )
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _frozen(ledger: Ledger, trial: Trial) -> FrozenTrial:
    state = TrialState.FAIL if trial.failure else TrialState.PRUNED if trial.stopped else TrialState.COMPLETE
    return create_trial(
        state=state,
        value=ledger.objective(trial.number) if state == TrialState.COMPLETE else None,
        params=ledger.records.read(trial.number).params,
        distributions=ledger.space.distributions(),
        user_attrs=trial.model_dump(include={"number", "parent", "steps", "seconds", "stopped", "failure"}),
    )
