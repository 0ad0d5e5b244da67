"""One adaptation, from a config to a model."""

from ifckt_ray import preflight
from ifckt_ray.config import ConfigLike, load_config
from ifckt_ray.config.loading import REQUIRED
from ifckt_ray.console import say, warn
from ifckt_ray.errors import TrainingError
from ifckt_ray.report import write_report
from ifckt_ray.runs.folder import MODEL, RunFolder
from ifckt_ray.runs.lease import lease
from ifckt_ray.runs.results import RunResult
from ifckt_ray.runtime import open_runtime
from ifckt_ray.storage import Location


def run_adaptation(cfg: ConfigLike) -> RunResult:
    """Train a counter on `source` and adapt it to `target`. Called again, it resumes.

    The same counter without adaptation is saved in ``unadapted/``, with a warning if it scores better.
    `cfg` is a `Config`, a nested dict, or a YAML file's path or URI. Raises `UserError` for a mistake in it or
    in the data, and `TrainingError` if the model diverges or collapses. Ctrl-C and SIGTERM save first.
    """
    cfg = load_config(cfg, required=REQUIRED)
    inputs = preflight.check_paths(cfg)
    folder = RunFolder(Location.of(str(cfg.output)))
    with open_runtime(cfg) as runtime:
        cfg = preflight.settle(cfg, folder, runtime.has_gpus)
        preflight.check_recipes([cfg])
        runtime.check(cfg)
        with lease(folder.root, runtime.stop.ask):
            job = preflight.claim(cfg, inputs, folder)
            if folder.finished():
                say(f"{folder.root} holds this run, finished.")
            else:
                say(f"Training {cfg.method.variant} with the {cfg.preset} preset, into {folder.root}")
                runtime.train(job)
    write_report(folder)
    result = folder.result()
    if result.unadapted_wins:
        warn(f"Adapting did not help, by {result.evidence()}. The unadapted model is {folder.unadapted.root / MODEL}")
    if result.failure:
        raise TrainingError(f"{result.failure} See {folder.root}.")
    return result
