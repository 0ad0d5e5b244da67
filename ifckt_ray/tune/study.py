"""The search as an Optuna study: ``study.log`` for Optuna's dashboard and plots, and each key's importance."""

import json
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import optuna
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from ifckt_ray.runs.folder import STUDY_FILE
from ifckt_ray.runs.formats import MALFORMED
from ifckt_ray.runs.results import Trial
from ifckt_ray.tune.trials import TrialStore

STUDY = "ifckt"
MIN_TRIALS_FOR_IMPORTANCE = 8


def as_optuna_trial(store: TrialStore, number: int) -> FrozenTrial:
    """Return a trial as the folder has it now: running, pruned, failed or complete."""
    record, state, value, facts = store.records.read(number), TrialState.RUNNING, None, {}
    if store.folder.trial(number).finished():
        trial = store.trial(number)
        state = TrialState.FAIL if trial.failure else TrialState.PRUNED if trial.stopped else TrialState.COMPLETE
        value = store.objective(number) if state == TrialState.COMPLETE else None
        facts = trial.model_dump(exclude={"values", "score"})
    return create_trial(
        state=state,
        value=value,
        params=record.params,
        distributions=store.space.distributions(),
        intermediate_values=record.scores(),
        user_attrs=facts,
    )


@dataclass
class _Journal(BaseJournalBackend):
    """Optuna's journal, in memory. As a file, it is one entry a line."""

    entries: list[dict[str, Any]]

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return self.entries[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.entries += logs


class StudyLog:
    """Keeps ``study.log`` level with the folder. The file is replaced by a longer one, since S3 cannot append."""

    def __init__(self, store: TrialStore) -> None:
        self._store, self._file = store, store.folder.root / STUDY_FILE
        with suppress(*MALFORMED):  # a damaged one loses only its times
            self._open(self._file.read() if self._file.is_file() else b"")
            return
        self._open(b"")

    def update(self, number: int) -> None:
        """Log that a trial has started, has a new score, or has ended."""
        for missing in range(len(self._logged()), number + 1):  # trials may start out of order
            self._storage.create_new_trial(self._study, self._timed(missing, None))
        trial = as_optuna_trial(self._store, number)
        identity = self._storage.get_trial_id_from_study_id_trial_number(self._study, number)
        if not (logged := self._storage.get_trial(identity)).state.is_finished():
            for step in trial.intermediate_values.keys() - logged.intermediate_values.keys():
                self._storage.set_trial_intermediate_value(identity, step, trial.intermediate_values[step])
            for name, fact in trial.user_attrs.items():
                self._storage.set_trial_user_attr(identity, name, fact)
            if trial.state.is_finished():
                self._storage.set_trial_state_values(identity, trial.state, trial.values)
        self._save()

    def update_all(self) -> None:
        """Optuna cannot change an ended trial. So if one was scored or tried again, write the log anew."""
        logged, numbers = self._logged(), self._store.records.numbers()
        now = [as_optuna_trial(self._store, number) for number in numbers]
        pairs = zip(logged, now, strict=False)
        if len(logged) > len(now) or any(
            old.params != new.params or (old.state.is_finished() and (old.state, old.values) != (new.state, new.values))
            for old, new in pairs
        ):
            self._open(b"")
            for number, old in zip(numbers, logged, strict=False):
                self._storage.create_new_trial(self._study, self._timed(number, old))
        for number in numbers:
            self.update(number)

    def _timed(self, number: int, old: FrozenTrial | None) -> FrozenTrial:
        """Return a trial with the times that were logged before or, failing that, at least its length."""
        trial = as_optuna_trial(self._store, number)
        if trial.datetime_complete and old and old.datetime_complete:
            trial.datetime_start, trial.datetime_complete = old.datetime_start, old.datetime_complete
        elif trial.datetime_complete:
            trial.datetime_start = trial.datetime_complete - timedelta(seconds=trial.user_attrs["seconds"])
        return trial

    def _open(self, content: bytes) -> None:
        self._journal = _Journal([json.loads(line) for line in content.splitlines()])
        self._saved, self._storage = len(self._journal.entries), JournalStorage(self._journal)
        if not content:
            optuna.create_study(storage=self._storage, study_name=STUDY, direction="minimize")
        self._study = self._storage.get_study_id_from_name(STUDY)

    def _logged(self) -> list[FrozenTrial]:
        return self._storage.get_all_trials(self._study, deepcopy=False)

    def _save(self) -> None:
        if len(entries := self._journal.entries) != self._saved:
            self._file.write("".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries))
            self._saved = len(entries)


def importance(store: TrialStore, trials: list[Trial]) -> dict[str, float]:
    """Return each key's PED-ANOVA importance: how much the best quarter of the trials cluster within its range."""
    scores = {trial.number: store.objective(trial.number) for trial in trials}
    if len(trials) < MIN_TRIALS_FOR_IMPORTANCE or len(set(scores.values())) < 2:
        return {}
    study, distributions = optuna.create_study(), store.space.distributions()
    for number, score in scores.items():
        place = sum(other < score for other in scores.values())  # finite even for a pruned or failed trial
        study.add_trial(
            create_trial(params=store.records.read(number).params, distributions=distributions, value=place)
        )
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)
