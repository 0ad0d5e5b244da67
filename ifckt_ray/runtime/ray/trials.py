"""Runs jobs as Ray Tune's trials, so that its callbacks see them. A trial is a light client of the job queue."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ray
from ray import cloudpickle, tune

from ifckt_ray.engine import candidates
from ifckt_ray.engine.job import Job
from ifckt_ray.runtime.ray.cluster import environment
from ifckt_ray.runtime.ray.jobs import JobClient
from ifckt_ray.runtime.ray.visits import this_node
from ifckt_ray.utils import IfcktError, TrainingError
from ifckt_ray.utils.signals import Stopped, StopRequest

# Tune's own storage is temporary: its snapshots lag behind the trials, while the output folder is always current.
_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # or Tune prints its scratch folder as the place of the results
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "86400",
}
SECONDS_BETWEEN_REPORTS = 2
Values = dict[str, Any]


class _Searcher(tune.search.Searcher):
    """Gives Tune the values that `propose` returns, until that returns None or a stop is asked for."""

    def __init__(self, propose: Callable[[], Values | None], stop: StopRequest) -> None:
        super().__init__()
        self._propose, self._stop = propose, stop

    def suggest(self, trial_id: str) -> Any:
        return (None if self._stop.asked() else self._propose()) or self.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Keep nothing: the output folder holds every result."""

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its searcher for a restore of its own, which is never used."""
        return {}


def run_trials(
    name: str,
    trial: Callable[[Values], None],
    propose: Callable[[], Values | None],
    at_once: int,
    callbacks: Sequence[Any],
    stop: StopRequest,
) -> None:
    """Run `trial` on the values that are proposed. After an error that is no `TrainingError`, the others save."""

    def quietly(values: Values) -> None:
        try:
            trial(values)
        except Stopped:
            tune.report({"state": "interrupted"})

    here = tune.PlacementGroupFactory(
        [{f"node:{ray.util.get_node_ip_address()}": 0.001}], bundle_label_selector=[this_node()]
    )
    with ExitStack() as held:
        held.enter_context(environment(_SETTINGS))
        chatter = logging.getLogger("ray.tune")  # it prints a traceback for each failed trial
        held.callback(chatter.setLevel, chatter.level)
        chatter.setLevel(logging.CRITICAL)
        tune.Tuner(
            tune.with_resources(quietly, here),
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(propose, stop),
                num_samples=-1,
                max_concurrent_trials=at_once,
                reuse_actors=True,
                trial_name_creator=lambda one: f"{name}-{one.config['trial']}",
                trial_dirname_creator=lambda one: one.trial_id,
            ),
            run_config=tune.RunConfig(
                name="ifckt",
                storage_path=held.enter_context(TemporaryDirectory()),
                verbose=0,
                callbacks=[_StopOnError(stop), *callbacks],
            ),
        ).fit()


def train_as_trial(job: Job, jobs: JobClient, callbacks: Sequence[Any], stop: StopRequest) -> None:
    """Train one job as a search of one trial, whose values are the method's settings."""

    def trial(values: Values) -> None:
        reporter = Reporter(job)
        candidates.complete(job, partial(jobs.train, meanwhile=reporter.progress))
        reporter.outcome()

    method = {key: value for key, value in job.cfg.flat().items() if key.startswith("method.")}
    values = iter([{"trial": job.candidate.root.name} | method])
    run_trials(job.candidate.root.parent.name, trial, lambda: next(values, None), 1, callbacks, stop)


class _StopOnError(tune.Callback):
    """Asks the other trials to save and stop. Tune's own `fail_fast` would kill them unsaved."""

    def __init__(self, stop: StopRequest) -> None:
        self._stop = stop

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        file = trial.pickled_error_file  # Tune writes it only for an exception, and not for a process that died
        error = cloudpickle.loads(Path(file).read_bytes()) if file else Path(trial.error_file).read_text("utf-8")
        cause = getattr(error, "cause", None)
        if not isinstance(cause, TrainingError):
            resumable = IfcktError(f"{error}\nRun the same command again to resume.")
            self._stop.ask(cause if isinstance(cause, IfcktError) else resumable)


@dataclass
class Reporter:
    """Within a trial, reports a job's new rows of metrics and its scores on the way, and then its outcome."""

    job: Job
    scores: Callable[[], Mapping[int, float]] = dict
    """Returns the scores so far, by step."""
    _reported: int = 0
    _scored: set[int] = field(default_factory=set)
    _read: float = 0

    def progress(self) -> None:
        if time.monotonic() - self._read >= SECONDS_BETWEEN_REPORTS:
            with suppress(IfcktError):  # the workers report a failed storage
                self._report_rows()
            self._read = time.monotonic()

    def outcome(self) -> None:
        """Report the end. A failure is raised, which is how Tune and its callbacks learn of one."""
        result = self.job.candidate.result()
        self._report_rows()
        if result.failure:
            raise TrainingError(result.failure)
        score = {"score": result.score.value} if result.score else {}
        tune.report(score | {"state": "pruned" if result.stopped else "complete", "timesteps_total": result.steps})

    def _report_rows(self) -> None:
        rows = {row["step"]: row for row in self.job.folder.metrics() if row["seconds"]}  # not those of reused stages
        for step in sorted(step for step in rows if step > self._reported):
            tune.report(rows[step] | {"timesteps_total": step})
            self._reported = step
        for step, score in self.scores().items():
            if step not in self._scored:
                tune.report({"score": score, "timesteps_total": step})
                self._scored.add(step)
