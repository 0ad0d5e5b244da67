"""The output of a search: a log line and a table row for each trial, then ``best/`` and ``result.json``."""

import math
from dataclasses import replace
from statistics import median

from ifckt_ray.engine import candidates
from ifckt_ray.engine.candidates import Train
from ifckt_ray.engine.choice import Choice, choose
from ifckt_ray.engine.job import Job
from ifckt_ray.report import write_interim_report, write_report
from ifckt_ray.runs.folder import CLAIM, RESULT, TRIALS, RunFolder
from ifckt_ray.runs.results import Score, SearchResult, Trial, best_of
from ifckt_ray.runs.tables import to_csv
from ifckt_ray.tune.study import importance, write_study
from ifckt_ray.tune.trials import TrialStore
from ifckt_ray.utils import TrainingError, bullets, log, number_of


def announce(store: TrialStore, number: int, at_once: int) -> None:
    """Say how a trial ended, which is the best so far, and how long the rest will take."""
    trial = store.trial(number)
    verdict = f"scored {trial.score.value:.3f}" if trial.score and not trial.failure else "failed"
    verdict = f"was stopped at {trial.stopped}," if trial.stopped else verdict
    log.info(f"Trial {number} {verdict} with {trial.describe()}. {trial.failure or ''}".rstrip())
    trials, left = write_tables(store), store.remaining()
    if left:
        write_interim_report(store.folder, trials, left)
    if (best := best_of(trials)) and best.score:
        seconds = median(one.seconds for one in trials[1:] or trials) * math.ceil(left / at_once)
        to_go = f" {number_of(left, 'trial')} to go, in about {number_of(seconds // 60 + 1, 'minute')}."
        log.info(f"The best so far is {best.score.value:.3f}, of trial {best.number}." + (to_go if left else ""))


def write_tables(store: TrialStore) -> list[Trial]:
    """Write ``trials.csv`` and ``study.log``, and return the trials that have ended."""
    trials = [store.trial(number) for number in store.ended()]
    parts = [name for name in Score.model_fields if name not in ("value", "made_of", "judge", "lagging")]
    facts = ["parent", "steps", "seconds", "stopped", "failure"]
    rows = []
    for trial in trials:
        score = trial.score.model_dump() if trial.score else {}
        outcome = ("failed", None) if trial.failure else ("stopped" if trial.stopped else "ok", score.get("value"))
        measured = [score.get(name) for name in parts] + [getattr(trial, name) for name in facts]
        rows.append([trial.number, *trial.values.values(), *outcome, *measured])
    header = ["trial", *store.space.dimensions, "status", "score", *parts, *facts]
    (store.folder.root / TRIALS).write(to_csv(header, rows))
    write_study(store)
    return trials


def conclude(store: TrialStore, train: Train) -> SearchResult:
    """Choose among the trials and the unadapted model, and copy the winner to ``best/``."""
    from ifckt_ray.engine.publishing import publish  # timm takes seconds to import

    folder, baseline = store.folder, store.baseline()
    if baseline:
        candidates.forget_lost_model(baseline)
        candidates.complete(baseline, train)
    number, choice = _choose(store)
    while choice.winner and not candidates.holds_model(choice.winner.candidate):
        candidates.forget_lost_model(choice.winner)
        candidates.complete(replace(choice.winner, hooks=store.base.hooks), train)
        number, choice = _choose(store)
    trials = write_tables(store)
    if choice.winner is None:
        reasons = [f"trial {trial.number}: {trial.failure}" for trial in trials if trial.failure]
        failure = bullets(f"Every trial in {folder.root} that ran on failed:", reasons)
        if folder.best.finished():  # an earlier command's winner is not valid any more
            folder.best.write_result(
                folder.best.result().without_choice().model_copy(update={"winner": None, "failure": failure})
            )
        write_interim_report(folder, trials, store.remaining())
        raise TrainingError(failure)
    best = next((trial for trial in trials if trial.number == number), None)
    won = choice.winner.candidate.result().model_copy(update=choice.fields())
    if baseline and best and baseline.usable_score():
        _copy_records(baseline, folder.best.unadapted)
        folder.best.unadapted.copy_model(baseline.candidate, baseline.candidate.result())
    else:
        folder.best.unadapted.clear()
    _copy_records(choice.winner, folder.best)
    publish(choice.winner, [*map(store.job, store.ended()), *filter(None, [baseline])], folder.best, won)
    write_report(folder.best)
    result = SearchResult(
        **folder.best.result().model_dump(include={*SearchResult.model_fields} - {"output", "model_path"}),
        output=str(folder.root),
        model_path=str(folder.best.model),
        best_trial=best.number if best else None,
        best_values=best.values if best else {},
        trials=trials,
        importance=importance(store, trials),
    )
    (folder.root / RESULT).write(result.to_json())
    write_report(folder)
    if result.trusted is False:
        log.warning(result.verdict())
    elif baseline and best is None:
        log.warning(f"No trial beat the unadapted model. {result.verdict()}")
    elif baseline and not result.unadapted_score:
        log.warning(result.verdict())
    return result


def _choose(store: TrialStore) -> tuple[int | None, Choice]:
    """Return the winning trial's number (or None) and the choice. Trials may be `no-adapt` too."""
    jobs: dict[int | None, Job] = {number: store.job(number) for number in store.ended()}
    if baseline := store.baseline():
        jobs[None] = baseline

    def best(adapts: bool) -> Job | None:
        alike = [job for job in jobs.values() if job.cfg.adapts == adapts]
        return min(alike, key=lambda job: score.value if (score := job.usable_score()) else math.inf, default=None)

    choice = choose(best(adapts=True), best(adapts=False))
    return next((number for number, job in jobs.items() if job is choice.winner), None), choice


def _copy_records(job: Job, copy: RunFolder) -> None:
    """Copy a candidate's claim, config and metrics. If its metrics were deleted, keep those of its copy."""
    same = copy.finished() and copy.result().score == job.candidate.result().score
    copy.remove_result()
    (copy.root / CLAIM).remove()
    copy.claim(job.cfg, job.data.contents)
    if (rows := job.folder.metrics()) or not same:
        copy.write_metrics(rows)
