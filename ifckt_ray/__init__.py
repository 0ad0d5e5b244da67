"""Adapt a crowd counter to your own cameras without labelling them: IF-CKT on Ray.

The names in ``__all__`` are the Python interface; everything in the submodules is private. Each is imported
on first use, so ``import ifckt_ray`` loads neither torch nor Ray.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ifckt_ray.adaptation import run_adaptation as run_adaptation
    from ifckt_ray.commands.calibrate import calibrate as calibrate
    from ifckt_ray.commands.evaluate import compare as compare
    from ifckt_ray.commands.evaluate import evaluate as evaluate
    from ifckt_ray.config import Config as Config
    from ifckt_ray.engine.objectives.alignment import Alignment as Alignment
    from ifckt_ray.engine.objectives.base import Objective as Objective
    from ifckt_ray.engine.objectives.enhancement import Distillation as Distillation
    from ifckt_ray.engine.objectives.enhancement import SelfTraining as SelfTraining
    from ifckt_ray.engine.objectives.source_only import SourceOnly as SourceOnly
    from ifckt_ray.evaluation.judge import Judge as Judge
    from ifckt_ray.evaluation.judge import JudgedFrame as JudgedFrame
    from ifckt_ray.inference.counter import Counter as Counter
    from ifckt_ray.inference.counter import load_counter as load_counter
    from ifckt_ray.runs.results import RunResult as RunResult
    from ifckt_ray.runs.results import SearchResult as SearchResult
    from ifckt_ray.teaching.teacher import CameraFrames as CameraFrames
    from ifckt_ray.teaching.teacher import Sighting as Sighting
    from ifckt_ray.teaching.teacher import Teacher as Teacher
    from ifckt_ray.tune.search import run_search as run_search
    from ifckt_ray.utils.errors import TrainingError as TrainingError
    from ifckt_ray.utils.errors import UserError as UserError

_HOMES = {
    "Config": "config",
    "Counter": "inference.counter",
    "RunResult": "runs.results",
    "SearchResult": "runs.results",
    "TrainingError": "utils",
    "UserError": "utils",
    "calibrate": "commands.calibrate",
    "compare": "commands.evaluate",
    "evaluate": "commands.evaluate",
    "load_counter": "inference.counter",
    "run_adaptation": "adaptation",
    "run_search": "tune.search",
    # For users' own classes: see docs/extending.md.
    "Alignment": "engine.objectives.alignment",
    "CameraFrames": "teaching.teacher",
    "Distillation": "engine.objectives.enhancement",
    "Judge": "evaluation.judge",
    "JudgedFrame": "evaluation.judge",
    "Objective": "engine.objectives.base",
    "SelfTraining": "engine.objectives.enhancement",
    "Sighting": "teaching.teacher",
    "SourceOnly": "engine.objectives.source_only",
    "Teacher": "teaching.teacher",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
