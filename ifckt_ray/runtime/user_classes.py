"""Reads and checks the classes that a config names, before anything trains."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ifckt_ray.config import Config
from ifckt_ray.config.stages import OBJECTIVE_KEYS, steps_of
from ifckt_ray.engine.objectives.base import Objective
from ifckt_ray.engine.objectives.enhancement import Distillation
from ifckt_ray.evaluation.judge import Judge
from ifckt_ray.runs.user_code import UserClass, UserCode
from ifckt_ray.runs.user_modules import IMPORTER
from ifckt_ray.teaching.teacher import Teacher
from ifckt_ray.utils import UserError, log

_BASES: dict[str, type] = dict.fromkeys(OBJECTIVE_KEYS.values(), Objective)
_BASES |= {"teacher.extra": Teacher, "score.judge": Judge}


@contextmanager
def user_code(configs: Sequence[Config]) -> Iterator[UserCode]:
    """Yield the code of all the classes that a run, or any trial of a search, may use."""
    named = [(key, name, cfg) for cfg in configs for key in _BASES for name in _names(cfg, key)]
    classes = dict[str, UserClass]()
    try:
        for key, name, _ in named:
            with _naming(key):
                classes[name] = classes.get(name) or UserClass.read(name)
        code = UserCode(classes)
        for key, name, cfg in named:
            with _naming(key):
                _check(code.find(name), name, _BASES[key], cfg)
        _warn_of_idle_objectives(configs)
        yield code
    finally:
        IMPORTER.release()


def _names(cfg: Config, key: str) -> list[str]:
    value = cfg.flat()[key]
    return [value] if isinstance(value, str) else value or []


@contextmanager
def _naming(key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{key}: {error}") from error.__cause__


def _check(found: object, name: str, base: type, cfg: Config) -> None:
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{name} must be a subclass of ifckt_ray.{base.__name__}. docs/extending.md has an example.")
    if inspect.isabstract(found):
        raise UserError(f"{name} must define {', '.join(sorted(vars(found)['__abstractmethods__']))}.")
    if issubclass(found, Distillation) and not cfg.method.repaired:
        raise UserError(f"{name} learns the teachers' labels, and the printed recipe has none. Extend SelfTraining.")


def _warn_of_idle_objectives(configs: Sequence[Config]) -> None:
    for stage, key in OBJECTIVE_KEYS.items():
        users = [cfg for cfg in configs if _names(cfg, key)]
        if users and not any(steps_of(cfg)[stage] for cfg in users):
            log.warning(f"{key} is not used, since that stage has no steps here.")
