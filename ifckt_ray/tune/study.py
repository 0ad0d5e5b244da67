"""The search as an Optuna study: what its sampler is told, and ``study.log`` for its dashboard and plots."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

import optuna
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from ifckt_ray.runs.folder import STUDY_FILE
from ifckt_ray.runs.results import Trial
from ifckt_ray.tune.trials import TrialStore

STUDY = "ifckt"


def as_optuna_trial(store: TrialStore, number: int, trial: Trial | None) -> FrozenTrial:
    """Return a trial as pruned, failed or complete. Without its outcome, `trial`, it is running."""
    record, state, value, facts = store.records.read(number), TrialState.RUNNING, None, {}
    if trial:
        state = TrialState.FAIL if trial.failure else TrialState.PRUNED if trial.stopped else TrialState.COMPLETE
        value = trial.objective if state == TrialState.COMPLETE else None
        facts = trial.model_dump(exclude={"values", "score", "combined_score"})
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


def write_study(store: TrialStore) -> None:
    """Write ``study.log`` anew, up to the first trial that has not ended.

    Its earlier lines keep their lengths, so a dashboard that follows the file reads on from where it stopped.
    """
    journal = _Journal([])
    study = optuna.create_study(storage=JournalStorage(journal), study_name=STUDY, direction="minimize")
    for number in takewhile(lambda number: store.folder.trial(number).finished(), store.records.numbers()):
        trial, started = as_optuna_trial(store, number, store.trial(number)), store.records.read(number).started
        trial.datetime_start = datetime.fromtimestamp(started or store.opened)
        trial.datetime_complete = trial.datetime_start + timedelta(seconds=trial.user_attrs["seconds"])
        study.add_trial(trial)
    lines = (json.dumps(entry | {"worker_id": STUDY}, separators=(",", ":")) + "\n" for entry in journal.entries)
    (store.folder.root / STUDY_FILE).write("".join(lines))
