"""The end of a search: the choice of its model, ``best/`` and ``result.json``."""

from statistics import stdev
from typing import Any

from ifckt_ray.engine import candidates
from ifckt_ray.engine.choice import Choice, choose
from ifckt_ray.engine.job import Job
from ifckt_ray.report import write_interim_report, write_report
from ifckt_ray.runs.folder import CLAIM, RESULT, RunFolder
from ifckt_ray.runs.results import SearchResult, Trial
from ifckt_ray.tune import effects
from ifckt_ray.tune.finals import DEFAULTS, Finals, TrainAll, adapts, hold_finals, seed_gaps
from ifckt_ray.tune.progress import write_tables
from ifckt_ray.tune.ranking import Ranking
from ifckt_ray.tune.trials import TrialStore
from ifckt_ray.utils import TrainingError, bullets, log


def conclude(store: TrialStore, train_all: TrainAll) -> SearchResult:
    """Choose among the trials and the unadapted model, and copy the winner to ``best/``."""
    folder, baseline = store.folder, store.baseline()
    if baseline:
        candidates.forget_lost_model(baseline)
        train_all([baseline])
    while True:
        ranking = Ranking.of(store)
        earlier = _result_that_holds(store, ranking, train_all)
        finals = _finals_of(earlier) if earlier else hold_finals(store, ranking, train_all)
        number, choice = _choose(store, ranking, finals, train_all)
        if choice.winner is None or candidates.holds_model(choice.winner.candidate):
            break
        candidates.forget_lost_model(choice.winner)
        train_all([choice.winner])
    write_tables(store, ranking.trials)
    if choice.winner is None:
        raise _without_winner(store, ranking.trials)
    _publish(store, choice.winner, choice, number)
    search = store.base.cfg.search
    result = SearchResult(
        **folder.best.result().model_dump(include={*SearchResult.model_fields} - {"output", "model_path"}),
        output=str(folder.root),
        model_path=str(folder.best.model),
        best_trial=number,
        best_values={} if number is None else store.values(number),
        trials=ranking.trials,
        chosen_trial=finals.chosen,
        against_defaults=finals.against_defaults,
        screening=store.screening,
        confirm=earlier.confirm if earlier else search.confirm,
        max_ms=search.max_ms,
        **_findings(store, ranking) | (earlier.model_dump(include={"mattered", "minutes"}) if earlier else {}),
    )
    (folder.root / RESULT).write(result.to_json())
    write_report(folder)
    if result.trusted is False:
        log.warning(result.verdict())
    elif baseline and number is None:
        log.warning(f"No trial beat the unadapted model. {result.verdict()}")
    elif baseline and not result.unadapted_score:
        log.warning(result.verdict())
    return result


def _result_that_holds(store: TrialStore, ranking: Ranking, train_all: TrainAll) -> SearchResult | None:
    """Return the stored result if nothing that decided it has changed. The runs that it rests on may be deleted."""
    if not store.folder.finished():
        return None
    result, search = store.folder.result(), store.base.cfg.search
    before, now = ([(one.score, one.failure) for one in trials] for trials in (result.trials, ranking.trials))
    if before != now or result.max_ms != search.max_ms or result.confirm not in (None, search.confirm):
        return None
    runs = [run(one.number) for one in ranking.trials for run in (store.again, store.full)]
    further = [job for job in runs if job.folder.root.name in ("again", "full") and job.folder.claimed()]
    train_all([job for job in further if job.candidate.finished()])  # `score.guard` may have changed
    return result if all(job.usable_score() for job in further) else None


def _finals_of(result: SearchResult) -> Finals:
    if result.chosen_trial is None and (leader := result.leader()):  # an earlier release took the lowest score
        return Finals(leader.number)
    return Finals(result.chosen_trial, result.against_defaults)


def _choose(store: TrialStore, ranking: Ranking, finals: Finals, train_all: TrainAll) -> tuple[int | None, Choice]:
    """Return the winning trial's number (or None) and the choice. Trials may be `no-adapt` too."""
    kind = adapts(store, DEFAULTS if finals.chosen is None else finals.chosen)
    of_other_kind = [number for number in ranking.best_first() if adapts(store, number) != kind][:1]
    jobs: dict[int | None, Job] = {one: store.full(one) for one in (finals.chosen, *of_other_kind) if one is not None}
    train_all([*jobs.values()])
    if finals.chosen is None and store.trial(DEFAULTS).failure:  # it gives the reason why there is no such model
        jobs[DEFAULTS] = store.job(DEFAULTS)
    if (baseline := store.baseline()) and not store.is_too_slow(baseline.candidate.result().seconds_per_frame):
        jobs[None] = baseline

    def best(adapted: bool) -> Job | None:
        alike = [job for job in jobs.values() if job.cfg.adapts == adapted]
        return min(alike, key=lambda job: ranking.value(job.usable_score()), default=None)

    choice = choose(best(adapted=True), best(adapted=False))
    if baseline and choice.winner and best(adapted=False) is None:
        choice = choice._replace(reason="Nothing shows whether adapting helped. The unadapted model is too slow.")
    return next((number for number, job in jobs.items() if job is choice.winner), None), choice


def _without_winner(store: TrialStore, trials: list[Trial]) -> TrainingError:
    folder, limit = store.folder, store.base.cfg.search.max_ms
    results = {trial.number: store.full(trial.number).candidate for trial in trials}
    failures = {number: run.result().failure for number, run in results.items() if run.finished()}
    failures |= {trial.number: trial.failure for trial in trials if trial.failure}
    reasons = [f"trial {number}: {failure}" for number, failure in sorted(failures.items()) if failure]
    failure = bullets(f"Every trial in {folder.root} that ran on failed:", reasons)
    if slow := [1000 * trial.seconds_per_frame for trial in trials if trial.too_slow and trial.seconds_per_frame]:
        cure = "Raise search.max_ms or search.trials, or search with preset=edge."
        failure = f"No model counts a frame within {limit:g} ms. The fastest takes {min(slow):.3g} ms. {cure}"
        failure = bullets(f"{failure} These trials failed:", reasons) if reasons else failure
    if folder.best.finished():  # an earlier command's winner is not valid any more
        stored = folder.best.result().without_choice()
        folder.best.write_result(stored.model_copy(update={"winner": None, "failure": failure}))
    write_interim_report(folder, trials, store.remaining())
    return TrainingError(failure)


def _publish(store: TrialStore, winner: Job, choice: Choice, number: int | None) -> None:
    from ifckt_ray.engine.publishing import publish  # timm takes seconds to import

    best, baseline = store.folder.best, store.baseline()
    won = winner.candidate.result().model_copy(update=choice.fields())
    if number is not None:  # the time that `search.max_ms` was applied to
        won = won.model_copy(
            update={"seconds_per_frame": store.trial(number).seconds_per_frame or won.seconds_per_frame}
        )
    if baseline and number is not None and baseline.usable_score():
        _copy_records(baseline, best.unadapted)
        best.unadapted.copy_model(baseline.candidate, baseline.candidate.result())
    else:
        best.unadapted.clear()
    _copy_records(winner, best)
    publish(winner, [*map(store.full, store.ended()), *filter(None, [baseline])], best, won)
    write_report(best)


def _findings(store: TrialStore, ranking: Ranking) -> dict[str, Any]:
    """Return the fields of the result that say what mattered, and what it cost."""
    params = [store.records.read(trial.number).params for trial in ranking.trials]
    # A trial that is too slow still shows what its values do to the score, if it was trained.
    scores = [ranking.value(None if trial.failure else trial.score) for trial in ranking.trials]
    known = [place for place, trial in enumerate(ranking.trials) if trial.score or not trial.too_slow]
    params, scores = [params[place] for place in known], [scores[place] for place in known]
    gaps = seed_gaps(store, ranking)
    runs = {run(trial.number).candidate for trial in ranking.trials for run in (store.job, store.again, store.full)}
    return {
        "importance": effects.importance(store.space, params, scores),
        "mattered": effects.mattered(store.space, params, scores, stdev(gaps) / 2**0.5 if len(gaps) > 1 else 0),
        "minutes": round(sum(run.result().seconds for run in runs if run.finished()) / 60, 2),
    }


def _copy_records(job: Job, copy: RunFolder) -> None:
    """Copy a candidate's claim, config and metrics. If its metrics were deleted, keep those of its copy."""
    same = copy.finished() and copy.result().score == job.candidate.result().score
    copy.remove_result()
    (copy.root / CLAIM).remove()
    copy.claim(job.cfg, job.data.contents)
    if (rows := job.folder.metrics()) or not same:
        copy.write_metrics(rows)
