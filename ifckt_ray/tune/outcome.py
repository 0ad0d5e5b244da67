"""What a search tells and leaves: a line and a row for each trial, then ``best/`` and ``result.json``."""

from ifckt_ray.console import say
from ifckt_ray.errors import TrainingError, bullets
from ifckt_ray.report import write_report
from ifckt_ray.runs.folder import MODEL, RESULT, TRIALS
from ifckt_ray.runs.results import Score, SearchResult, Trial
from ifckt_ray.runs.tables import to_csv
from ifckt_ray.tune.ledger import Ledger


def announce(ledger: Ledger, number: int) -> None:
    trial = ledger.trial(number)
    verdict = f"scored {trial.score.value:.3f}" if trial.score and not trial.failure else "failed"
    say(f"Trial {number} {verdict} with {trial.describe()}. {trial.failure or ''}".rstrip())
    write_table(ledger)


def write_table(ledger: Ledger) -> list[Trial]:
    trials = [ledger.trial(number) for number in ledger.ended()]
    parts = [name for name in Score.model_fields if name != "value"]
    rows = []
    for trial in trials:
        score = trial.score.model_dump() if trial.score else {}
        outcome = ("failed", None) if trial.failure else ("ok", score["value"])
        measured = [score.get(name) for name in parts]
        rows.append([trial.number, *trial.values.values(), *outcome, *measured, trial.seconds, trial.failure])
    header = ["trial", *ledger.space.dimensions, "status", "score", *parts, "seconds", "failure"]
    (ledger.folder.root / TRIALS).write(to_csv(header, rows))
    return trials


def conclude(ledger: Ledger) -> SearchResult:
    folder, trials = ledger.folder, write_table(ledger)
    usable = [(trial.score, trial) for trial in trials if trial.score and not trial.failure]
    if not usable:
        reasons = [f"trial {trial.number}: {trial.failure}" for trial in trials]
        raise TrainingError(bullets(f"Every trial in {folder.root} failed:", reasons))
    score, best = min(usable, key=lambda pair: pair[0].value)
    job = ledger.job(best.number)
    folder.best.replace_with(job.folder, job.cfg)
    write_report(folder.best)
    result = SearchResult(
        output=str(folder.root),
        model_path=str(folder.best.root / MODEL),
        preset=str(job.cfg.preset),
        variant=job.cfg.method.variant,
        best_trial=best.number,
        best_values=best.values,
        score=score,
        trials=trials,
    )
    (folder.root / RESULT).write(result.to_json())
    write_report(folder)
    return result
