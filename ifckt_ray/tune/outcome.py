"""What a search tells and leaves: a line and a row for each trial, then ``best/`` and ``result.json``."""

from ifckt_ray.console import say, warn
from ifckt_ray.engine.job import Job
from ifckt_ray.errors import TrainingError, bullets
from ifckt_ray.report import write_report
from ifckt_ray.runs.folder import MODEL, RESULT, TRIALS
from ifckt_ray.runs.results import Score, SearchResult, Trial
from ifckt_ray.runs.tables import to_csv
from ifckt_ray.tune.ledger import Ledger
from ifckt_ray.tune.study import importance, write_study


def announce(ledger: Ledger, number: int) -> None:
    trial = ledger.trial(number)
    verdict = f"scored {trial.score.value:.3f}" if trial.score and not trial.failure else "failed"
    verdict = f"was stopped at {trial.stopped}," if trial.stopped else verdict
    say(f"Trial {number} {verdict} with {trial.describe()}. {trial.failure or ''}".rstrip())
    write_table(ledger)


def write_table(ledger: Ledger) -> list[Trial]:
    trials = [ledger.trial(number) for number in ledger.ended()]
    parts = [name for name in Score.model_fields if name not in ("value", "made_of")]
    facts = ["parent", "steps", "seconds", "stopped", "failure"]
    rows = []
    for trial in trials:
        score = trial.score.model_dump() if trial.score else {}
        outcome = ("failed", None) if trial.failure else ("stopped" if trial.stopped else "ok", score.get("value"))
        measured = [score.get(name) for name in parts] + [getattr(trial, name) for name in facts]
        rows.append([trial.number, *trial.values.values(), *outcome, *measured])
    header = ["trial", *ledger.space.dimensions, "status", "score", *parts, *facts]
    (ledger.folder.root / TRIALS).write(to_csv(header, rows))
    return trials


def conclude(ledger: Ledger) -> SearchResult:
    folder, trials = ledger.folder, write_table(ledger)
    unadapted = ledger.job(0).unadapted()
    # Of equals the first wins, so the unadapted model must be strictly better.
    candidates: list[tuple[Trial | None, Job]] = [(trial, ledger.job(trial.number)) for trial in trials]
    candidates += [(None, unadapted)] if unadapted else []
    usable = [(score, trial, job) for trial, job in candidates if (score := job.folder.usable_score())]
    if not usable:
        reasons = [f"trial {trial.number}: {trial.failure}" for trial in trials if trial.failure]
        raise TrainingError(bullets(f"Every trial in {folder.root} that ran on failed:", reasons))
    score, best, job = min(usable, key=lambda candidate: candidate[0].value)
    folder.best.replace_with(job.folder, unadapted.folder if unadapted and best else None)
    write_report(folder.best)
    result = SearchResult(
        output=str(folder.root),
        model_path=str(folder.best.root / MODEL),
        preset=str(job.cfg.preset),
        variant=job.cfg.method.variant,
        target_labels_used=job.target_validation is not None,
        unadapted_score=unadapted.folder.usable_score() if unadapted else None,
        unadapted_wins=best is None,
        best_trial=best.number if best else None,
        best_values=best.values if best else {},
        score=score,
        trials=trials,
        importance=importance(ledger, trials),
    )
    write_study(ledger, trials)
    (folder.root / RESULT).write(result.to_json())
    write_report(folder)
    if result.unadapted_wins:
        warn(f"No trial beat the unadapted model, by {result.evidence()}, so that model is the result.")
    return result
