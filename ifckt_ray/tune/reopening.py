"""Reopens an existing search folder. The user may have deleted parts of it, or changed how models are scored."""

import math
from typing import Any

from ifckt_ray.engine import candidates
from ifckt_ray.engine.job import Job
from ifckt_ray.report import write_interim_report
from ifckt_ray.runs.results import SearchResult, Trial
from ifckt_ray.tune.records import Record
from ifckt_ray.tune.space import as_params
from ifckt_ray.tune.trials import TrialStore
from ifckt_ray.utils import UserError, log, number_of, would_replace


def reopen(store: TrialStore, replace: bool) -> None:
    folder, baseline = store.folder, store.baseline()
    if folder.finished():
        if store.base.cfg.search.max_ms and any(
            one.score and not one.seconds_per_frame for one in map(store.trial, store.ended())
        ):
            raise UserError(
                f"search.max_ms: the release that began {folder.root} did not time its trials. "
                "Give that folder in the config's place, with a new output."
            )
        _restore_trials(store, folder.result())
    elif folder.best.model.is_file() and not store.records.numbers() and not replace:
        raise would_replace(f"{folder.best.root} holds the winner of trials that are gone, with their result.json.")
    if baseline:
        candidates.forget_out_of_memory(baseline)
    claim = folder.claimed()
    for number, record in enumerate(store.records.all()):
        for job in (store.job(number), store.again(number), store.full(number)):
            candidates.forget_out_of_memory(job)
        _forget_if_fast_enough(store.job(number))
        if claim and (record.scoring or claim.scoring()) != store.base.scoring:
            # Drop its milestone scores: they cannot be measured again, and do not compare with those of new trials.
            store.records.write(number, record.model_copy(update={"milestones": {}, "scoring": store.base.scoring}))
    if store.remaining():  # the page of an earlier result must not stand for a search that goes on
        write_interim_report(folder, [store.trial(number) for number in store.ended()], store.remaining())


def _forget_if_fast_enough(job: Job) -> None:
    """A trial that was too slow to be trained is trained once `search.max_ms` allows it."""
    result = job.candidate.result() if job.candidate.finished() else None
    if result and result.stopped and (result.seconds_per_frame or math.inf) < (job.hooks.slowest or math.inf):
        job.candidate.remove_result()


def _restore_trials(store: TrialStore, result: SearchResult) -> None:
    """Restore deleted trials from ``result.json``, and their models from ``best/`` where it holds them."""
    best, baseline = store.folder.best, store.baseline()
    deleted = [trial for trial in result.trials if not store.records.holds(trial.number)]
    for trial in deleted:
        _restore(store, trial, result)
    if deleted:
        log.info(
            f"The folders of {number_of(len(deleted), 'trial')} are gone. Their scores and the best model are kept."
        )
    if best.finished() and best.result().score == result.score:  # else a command was interrupted while it wrote best/
        if winner := (baseline if result.best_trial is None else store.full(result.best_trial)):
            candidates.recover(winner, best)
        if baseline and result.best_trial is not None and best.unadapted.finished():
            candidates.recover(baseline, best.unadapted)


def _restore(store: TrialStore, trial: Trial, result: SearchResult) -> None:
    record = Record(params=as_params(trial.values), parent=trial.parent, screening=result.screening)
    store.records.write(trial.number, record)
    job, best = store.job(trial.number), store.folder.best
    scoring = best.result().scoring if best.finished() else job.scoring
    kept: dict[str, Any] = {"stopped": trial.stopped, "scoring": scoring, "teachers": result.teachers}
    kept |= {"seconds_per_frame": trial.seconds_per_frame}
    job.candidate.write_result(job.result(trial.steps, trial.seconds, trial.score, trial.failure, **kept))
