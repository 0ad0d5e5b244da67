"""Reopens an existing search folder. The user may have deleted parts of it, or changed how models are scored."""

from ifckt_ray.engine import candidates
from ifckt_ray.report import write_interim_report
from ifckt_ray.runs.results import SearchResult, Trial, Verdict
from ifckt_ray.tune.records import Record
from ifckt_ray.tune.space import as_params
from ifckt_ray.tune.trials import TrialStore
from ifckt_ray.utils import log, number_of, would_replace


def reopen(store: TrialStore, replace: bool) -> None:
    folder, baseline = store.folder, store.baseline()
    if folder.finished():
        _restore_trials(store, folder.result())
    elif folder.best.model.is_file() and not store.records.numbers() and not replace:
        raise would_replace(f"{folder.best.root} holds the winner of trials that are gone, with their result.json.")
    if baseline:
        candidates.forget_out_of_memory(baseline)
    claim = folder.claimed()
    for number, record in enumerate(store.records.all()):
        candidates.forget_out_of_memory(store.job(number))
        if claim and (record.scoring or claim.scoring()) != store.base.scoring:
            # Drop its milestone scores: they cannot be measured again, and do not compare with those of new trials.
            store.records.write(number, record.model_copy(update={"milestones": {}, "scoring": store.base.scoring}))
    if store.remaining():  # the page of an earlier result must not stand for a search that goes on
        write_interim_report(folder, [store.trial(number) for number in store.ended()], store.remaining())


def _restore_trials(store: TrialStore, result: SearchResult) -> None:
    """Restore deleted trials from ``result.json``, and their models from ``best/`` where it holds them."""
    best, baseline = store.folder.best, store.baseline()
    deleted = [trial for trial in result.trials if not store.records.holds(trial.number)]
    for trial in deleted:
        _restore(store, trial, result.teachers)
    if deleted:
        log.info(
            f"The folders of {number_of(len(deleted), 'trial')} are gone. Their scores and the best model are kept."
        )
    if best.finished() and best.result().score == result.score:  # else a command was interrupted while it wrote best/
        if winner := (baseline if result.best_trial is None else store.job(result.best_trial)):
            candidates.recover(winner, best)
        if baseline and result.best_trial is not None and best.unadapted.finished():
            candidates.recover(baseline, best.unadapted)


def _restore(store: TrialStore, trial: Trial, teachers: Verdict | None) -> None:
    record = Record(params=as_params(trial.values), parent=trial.parent)
    store.records.write(trial.number, record)
    job, best = store.job(trial.number), store.folder.best
    scoring = best.result().scoring if best.finished() else job.scoring
    kept = {"stopped": trial.stopped, "scoring": scoring, "teachers": teachers}
    job.candidate.write_result(job.result(trial.steps, trial.seconds, trial.score, trial.failure, **kept))
