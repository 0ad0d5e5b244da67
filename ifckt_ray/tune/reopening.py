"""Taking up a used search folder, of which the user may have deleted parts, and which may now be judged otherwise."""

from ifckt_ray.console import number_of, say
from ifckt_ray.engine import candidates
from ifckt_ray.errors import would_replace
from ifckt_ray.runs.results import SearchResult, Trial
from ifckt_ray.tune.ledger import Ledger
from ifckt_ray.tune.records import Record
from ifckt_ray.tune.space import as_params


def reopen(ledger: Ledger, replace: bool) -> None:
    folder, baseline = ledger.folder, ledger.baseline()
    if folder.finished():
        _restore_trials(ledger, folder.result())
    elif folder.best.model.is_file() and not ledger.records.numbers() and not replace:
        raise would_replace(f"{folder.best.root} holds the winner of trials that are gone, with their result.json.")
    if baseline:
        candidates.forget_out_of_memory(baseline)
    claim = folder.claimed()
    for number, record in enumerate(ledger.records.all()):
        candidates.forget_out_of_memory(ledger.job(number))
        if claim and (record.scoring or claim.scoring()) != ledger.base.scoring:
            # Its scores on the way cannot be measured again, and would not compare with those of new trials.
            ledger.records.write(
                number, Record(params=record.params, parent=record.parent, scoring=ledger.base.scoring)
            )


def _restore_trials(ledger: Ledger, result: SearchResult) -> None:
    """Bring deleted trials back from ``result.json``, and the models that ``best/`` has kept."""
    best, baseline = ledger.folder.best, ledger.baseline()
    deleted = [trial for trial in result.trials if not ledger.records.holds(trial.number)]
    for trial in deleted:
        _restore(ledger, trial)
    if deleted:
        say(f"The folders of {number_of(len(deleted), 'trial')} are gone. Their scores and the best model are kept.")
    if best.finished() and best.result().score == result.score:  # else a command was cut short while it wrote best/
        if winner := (baseline if result.best_trial is None else ledger.job(result.best_trial)):
            candidates.recover(winner, best)
        if baseline and result.best_trial is not None and best.unadapted.finished():
            candidates.recover(baseline, best.unadapted)


def _restore(ledger: Ledger, trial: Trial) -> None:
    record = Record(params=as_params(trial.values), parent=trial.parent)
    ledger.records.write(trial.number, record)
    job, best = ledger.job(trial.number), ledger.folder.best
    result = job.result(trial.steps, trial.seconds, trial.score, trial.failure)
    scoring = best.result().scoring if best.finished() else job.scoring
    job.candidate.write_result(result.model_copy(update={"stopped": trial.stopped, "scoring": scoring}))
