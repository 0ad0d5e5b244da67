"""One adaptation, from a config to a model."""

from ifckt_ray import preflight
from ifckt_ray.config import ConfigLike, load_config
from ifckt_ray.config.loading import REQUIRED
from ifckt_ray.console import say, warn
from ifckt_ray.engine import candidates
from ifckt_ray.engine.choice import choose
from ifckt_ray.engine.job import Job
from ifckt_ray.errors import TrainingError
from ifckt_ray.report import write_report
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.lease import lease
from ifckt_ray.runs.results import RunResult
from ifckt_ray.runtime import open_runtime
from ifckt_ray.storage import Location


def run_adaptation(cfg: ConfigLike, *, replace: bool = False) -> RunResult:
    """Train a counter on `source`, adapt it to `target`, and hand out the better of it and the unadapted counter.

    Called again, it resumes. `cfg` is a `Config`, a nested dict, or a YAML file's path or URI. With `replace`, what
    else the output folder holds is replaced. Raises `UserError` for a mistake in the config or in the data, and
    `TrainingError` if neither model is usable. Ctrl-C, SIGTERM and a closed terminal save first.
    """
    cfg = load_config(cfg, required=REQUIRED)
    inputs = preflight.check_paths(cfg)
    folder = RunFolder(Location.of(str(cfg.output)))
    with open_runtime(cfg) as runtime:
        settled = preflight.settle(cfg, inputs, folder, runtime.has_gpus, replace)
        preflight.check_recipes([settled])
        runtime.check(settled)
        with lease(folder.root, runtime.stop.ask):
            job = preflight.claim(settled, inputs, folder, replace, preset_by_hardware=cfg.preset is None)
            jobs = [job, job.baseline(folder.unadapted)] if job.adapts and cfg.score.unadapted else [job]
            for one in jobs:
                _complete(one, folder, runtime.train)
            result = _hand_out(jobs, folder)
            write_report(folder)
    if result.failure:
        raise TrainingError(f"{result.failure} See {folder.root}.")
    if len(jobs) > 1 and (result.unadapted_wins or not result.unadapted_score):
        warn(result.verdict())
    return result


def _complete(job: Job, folder: RunFolder, train: candidates.Train) -> None:
    if folder.finished() and (folder.result().variant != "no-adapt") == job.adapts:
        candidates.recover(job, folder)
    candidates.forget_out_of_memory(job)
    candidates.forget_lost_model(job)
    if job.candidate.finished():
        say(f"{job.candidate.root} holds this model, trained.")
    else:
        say(f"Training {job.cfg.method.variant} with the {job.cfg.preset} preset, into {job.folder.root}")
    candidates.complete(job, train)


def _hand_out(jobs: list[Job], folder: RunFolder) -> RunResult:
    """Copy the winner to the top of the folder. While the scores stay the same, so does a model that is there."""
    by_kind = {job.adapts: job for job in jobs}
    choice = choose(by_kind.get(True), by_kind.get(False))
    if choice.winner and folder.finished() and candidates.holds_model(folder):
        stored = folder.result()
        scores = {stored.score, stored.adapted_score, stored.unadapted_score} - {None}
        if stored.winner and scores == {choice.adapted_score, choice.unadapted_score} - {None}:
            return stored
    own = jobs[0].candidate.result()
    result = (choice.winner.candidate.result() if choice.winner else own).model_copy(
        update=choice.fields() | own.model_dump(include={"steps", "reused_steps", "seconds"})
    )
    if choice.winner:
        folder.copy_model(choice.winner.candidate, result)
    else:
        folder.write_result(result)
        folder.model.remove()
    return folder.result()
