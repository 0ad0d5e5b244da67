"""What a search writes after each trial: a line of the log, a row of its table, the study and the report."""

import math
from collections.abc import Sequence
from statistics import median

from ifckt_ray.report import write_interim_report
from ifckt_ray.runs.folder import TRIALS
from ifckt_ray.runs.results import Score, Trial, best_of
from ifckt_ray.runs.tables import to_csv
from ifckt_ray.tune.ranking import Ranking
from ifckt_ray.tune.study import write_study
from ifckt_ray.tune.trials import TrialStore
from ifckt_ray.utils import log, number_of


def announce(store: TrialStore, number: int, at_once: int) -> None:
    """Say how a trial ended, which is the best so far, and how long the rest will take."""
    trial = store.trial(number)
    verdict = f"scored {trial.score.value:.3f}" if trial.score and not trial.failure else "failed"
    verdict = f"was stopped at {trial.stopped}," if trial.stopped else verdict
    slow = f"It is too slow, at {1000 * (trial.seconds_per_frame or 0):.3g} ms a frame." if trial.too_slow else ""
    log.info(f"Trial {number} {verdict} with {trial.describe()}. {trial.failure or slow}".rstrip())
    trials, left = Ranking.of(store).trials, store.remaining()
    write_tables(store, trials)
    if left:
        write_interim_report(store.folder, trials, left)
    if (best := best_of(trials)) and best.score:
        seconds = median(one.seconds for one in trials[1:] or trials) * math.ceil(left / at_once)
        to_go = f" {number_of(left, 'trial')} to go, in about {number_of(seconds // 60 + 1, 'minute')}."
        log.info(f"The best so far is {best.score.value:.3f}, of trial {best.number}." + (to_go if left else ""))


def write_tables(store: TrialStore, trials: Sequence[Trial]) -> None:
    """Write ``trials.csv`` and ``study.log``."""
    parts = [name for name in Score.model_fields if name not in ("value", "made_of", "judge", "lagging")]
    facts = ["parent", "steps", "seconds", "stopped", "failure", "seconds_per_frame", "combined_score"]
    rows = []
    for trial in trials:
        score = trial.score.model_dump() if trial.score else {}
        outcome = ("failed", None) if trial.failure else ("stopped" if trial.stopped else "ok", score.get("value"))
        measured = [score.get(name) for name in parts] + [getattr(trial, name) for name in facts]
        rows.append([trial.number, *trial.values.values(), *outcome, *measured])
    header = ["trial", *store.space.dimensions, "status", "score", *parts, *facts]
    (store.folder.root / TRIALS).write(to_csv(header, rows))
    write_study(store)
