"""One search, from a config and a space to the best model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import optuna
import yaml

from ifckt_ray import preflight
from ifckt_ray.config import ConfigLike, load_config
from ifckt_ray.config.loading import REQUIRED
from ifckt_ray.console import number_of, say
from ifckt_ray.engine.candidates import complete
from ifckt_ray.runs.folder import SPACE, SearchFolder
from ifckt_ray.runs.lease import lease
from ifckt_ray.runs.results import SearchResult
from ifckt_ray.runtime import LocalRuntime, open_runtime
from ifckt_ray.storage import Location
from ifckt_ray.tune.ledger import Ledger
from ifckt_ray.tune.outcome import announce, conclude
from ifckt_ray.tune.reopening import reopen
from ifckt_ray.tune.sharing import most_at_once
from ifckt_ray.tune.space import Space, SpaceLike

if TYPE_CHECKING:
    from ifckt_ray.on_ray.runtime import RayRuntime


def run_search(cfg: ConfigLike, space: SpaceLike = None, *, replace: bool = False) -> SearchResult:
    """Adapt `search.trials` times and keep the model with the best score, which may be the unadapted one.

    `cfg` and `replace` are as for `run_adaptation`. `space` is a dict or a YAML file's path or URI; by default, γ1,
    γ2, γ3, λ, N and K. Called again, it resumes; with more trials, it goes on. Raises `TrainingError` if no model is
    usable.
    """
    cfg, searched = load_config(cfg, required=REQUIRED), Space.load(space)
    inputs = preflight.check_paths(cfg)
    folder = SearchFolder(Location.of(str(cfg.output)))
    with open_runtime(cfg) as runtime, _optuna_quiet():
        settled = preflight.settle(cfg, inputs, folder, runtime.has_gpus, replace)
        preflight.check_recipes(searched.extremes(settled))
        runtime.check(settled)
        with lease(folder.root, runtime.stop.ask):
            job = preflight.claim(settled, inputs, folder, replace, cfg.preset is None, searched.document())
            ledger = Ledger(job, folder, searched)
            reopen(ledger, replace)
            _run_trials(ledger, runtime)
            return conclude(ledger, runtime.train)


def _run_trials(ledger: Ledger, runtime: "LocalRuntime | RayRuntime") -> None:
    cfg, root, remaining = ledger.base.cfg, ledger.folder.root, ledger.remaining()
    (root / SPACE).write(yaml.safe_dump(ledger.space.document(), sort_keys=False, default_flow_style=None))
    say(f"Searching in {root}, {cfg.preset} preset: {number_of(len(ledger.ended()), 'trial')} done, {remaining} to go.")
    placement = None
    if remaining and not isinstance(runtime, LocalRuntime):
        placement = runtime.start(cfg, min(remaining, most_at_once(ledger.space, cfg)))
    for number in ledger.ended():  # the sampler must see them scored as the new trials will be
        complete(ledger.job(number), runtime.train)
    if isinstance(runtime, LocalRuntime):
        _search_locally(ledger, runtime)
    elif placement:
        from ifckt_ray.tune.tuner import tune_on_ray

        with runtime.stop.heeded():
            tune_on_ray(ledger, placement, runtime.stop)
    if remaining := ledger.remaining():
        say(f"search.hours is spent, with {number_of(remaining, 'trial')} to go. The same command again goes on.")


def _search_locally(ledger: Ledger, runtime: LocalRuntime) -> None:
    study = ledger.study(optuna.storages.InMemoryStorage())
    for _ in range(ledger.remaining()):
        trial = study.ask()
        ledger.propose(trial)
        say(f"Trial {trial.number} starts.")
        study.tell(trial, ledger.run(trial.number, runtime.train))
        announce(ledger, trial.number)
        if ledger.time_spent() >= 1:
            return


@contextmanager
def _optuna_quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
