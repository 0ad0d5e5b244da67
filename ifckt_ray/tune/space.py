"""Search spaces: YAML that gives some config keys a range or a list of choices.

method.gamma1: {log_float: [0.01, 10]}
method.N: {int: [1, 4]}
method.variant: {choice: [ifckt, ifckt-plus]}
train.lr: {times: [0.3, 3]}
start: [{method.gamma1: 0.1, method.N: 2}]
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import product
from typing import Any, NamedTuple, Self

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.documents import flatten, read_document
from ifckt_ray.config.loading import DEFAULTS, find_problems, unknown_key
from ifckt_ray.config.schema import SETTINGS
from ifckt_ray.config.stages import steps_of
from ifckt_ray.utils import Location, PathLike, UserError, bullets
from ifckt_ray.utils.urls import check_not_address

SpaceLike = Mapping[str, Any] | PathLike | None
Params = dict[str, Any]
"""Values as Optuna stores them. It cannot store a list, so a list is JSON text."""

START = "start"
_LISTS, _RANGES = ("choice", "grid"), ("float", "log_float", "int", "log_int")
_KINDS = (*_LISTS, *_RANGES, "times")
_MEMORY = ("method.N", "method.K", "model.width", "data.crop")
"""The numbers with which a crop's memory grows."""


class Dimension(NamedTuple):
    kind: str
    values: list[Any]
    """Low, high and perhaps a step, or the choices."""

    @property
    def is_list(self) -> bool:
        return self.kind in _LISTS

    def around(self, key: str, own: Any) -> "Dimension":
        """Turn factors on the key's `own` value into a range. An end that the key cannot have falls back on `own`."""
        if self.kind != "times":
            return self
        if not own:
            return Dimension("choice", [own])
        whole = isinstance(own, int)
        ends = [max(1, round(factor * own)) if whole else float(f"{factor * own:.6g}") for factor in self.values]
        ends = sorted(own if find_problems({key: end}) else end for end in ends)
        return _dimension(key, "log_int" if whole else "log_float", ends)

    def including(self, own: Any) -> "Dimension":
        if self.holds(own) or (self.kind.startswith("log") and not own):
            return self
        return Dimension(
            self.kind, [own, *self.values] if self.is_list else [min(own, self.values[0]), max(own, self.values[1])]
        )

    def holds(self, value: Any) -> bool:
        return bool(self.nearest(value) == value)

    def distribution(self) -> BaseDistribution:
        if self.is_list:
            return CategoricalDistribution([_param(value) for value in self.values])
        kind: Any = IntDistribution if self.kind.endswith("int") else FloatDistribution
        return kind(*self.values[:2], log=self.kind.startswith("log"), step=self.step)

    @property
    def step(self) -> float | None:
        return self.values[2] if len(self.values) == 3 else 1 if self.kind.endswith("int") else None

    def points(self) -> float:
        """Return the number of different values, which is infinite for a range of floats without a step."""
        if self.is_list:
            return len(self.values)
        return round((self.values[1] - self.values[0]) / self.step) + 1 if self.step else math.inf

    def nearest(self, value: Any) -> Any:
        if self.is_list:
            return value if value in self.values else self.values[0]
        low, high = self.values[:2]
        within = min(max(value, low), high) if isinstance(value, int | float) else low
        if self.step:  # in decimals, as Optuna's grid has them
            within = Decimal(str(low)) + round((within - low) / self.step) * Decimal(str(self.step))
        return int(within) if self.kind.endswith("int") else float(within)

    def probes(self) -> list[Any]:
        """Return the values to validate for the whole dimension: every choice, or both ends and one value between."""
        if self.is_list:
            return self.values
        low, high = self.values[:2]
        return [low, min(low + self.step, high) if self.step else low + (high - low) / 2**0.5, high]


@dataclass(frozen=True)
class Space:
    dimensions: dict[str, Dimension]
    start: list[dict[str, Any]] = field(default_factory=list)
    """Values to try right after the config's own, which they keep for the keys that they leave out."""

    @classmethod
    def load(cls, given: Mapping[str, Any] | PathLike) -> Self:
        """Load a space from a nested dict or a YAML file."""
        name = "The search space" if isinstance(given, Mapping) else f"The search space {given}"
        dimensions, problems = {}, []
        document = dict(given if isinstance(given, Mapping) else read_document(Location.of(given)))
        start = document.pop(START, [])
        for entry, values in flatten(document).items():
            key, _, kind = (entry, "", "") if entry in DEFAULTS else entry.rpartition(".")
            try:
                if key in dimensions:
                    raise UserError(f"{key}: given twice; keep one")
                dimensions[key] = _dimension(key, kind, values) if key in DEFAULTS else _unknown(entry)
            except UserError as error:
                problems.append(str(error))
        if cls(dimensions).is_grid:
            endless = [key for key, dimension in dimensions.items() if dimension.points() == math.inf]
            problems += [f"{key}: beside a grid, write a grid too, or {{float: [low, high, step]}}" for key in endless]
        if problems or not dimensions or (problems := _start_problems(start, dimensions)):
            raise UserError(bullets(f"{name} has mistakes:", problems or ["it names no key to search"]))
        return cls(dimensions, [_typed(flatten(values)) for values in start])

    def around(self, cfg: Config) -> "Space":
        """Return the space with each `times` as a range around the config's own value."""
        own = cfg.flat()
        return replace(self, dimensions={key: one.around(key, own[key]) for key, one in self.dimensions.items()})

    def including(self, cfg: Config) -> "Space":
        """Return the space, widened so that it holds the config's own values. Its ranges must have no steps."""
        own = cfg.flat()
        return replace(self, dimensions={key: one.including(own[key]) for key, one in self.dimensions.items()})

    def document(self) -> dict[str, Any]:
        """Return the space in the form that `load` reads."""
        dimensions = {key: {kind: values} for key, (kind, values) in self.dimensions.items()}
        return dimensions | {START: self.start} if self.start else dimensions

    @property
    def is_grid(self) -> bool:
        """Whether every combination of values is tried, once."""
        return any(dimension.kind == "grid" for dimension in self.dimensions.values())

    def points(self) -> float:
        return math.prod(dimension.points() for dimension in self.dimensions.values())

    def trials(self, cfg: Config) -> int:
        return int(min(cfg.search.trials, self.points())) if self.is_grid else cfg.search.trials

    def distributions(self) -> dict[str, BaseDistribution]:
        return {key: dimension.distribution() for key, dimension in self.dimensions.items()}

    def first(self, cfg: Config) -> Params:
        """Return the first trial's values: the config's own, or the nearest within the space."""
        return self._nearest(cfg.flat())

    def starts(self, cfg: Config) -> list[Params]:
        """Return the values of the trials that follow the first, before any is drawn."""
        return [self._nearest(cfg.flat() | values) for values in self.start]

    def _nearest(self, settings: Mapping[str, Any]) -> Params:
        return {key: _param(dimension.nearest(settings[key])) for key, dimension in self.dimensions.items()}

    def first_steps(self, cfg: Config) -> dict[StageId, range]:
        return steps_of(self.configure(cfg, self.first(cfg)))

    def configure(self, cfg: Config, params: Params) -> Config:
        return cfg.changed(as_values(params))

    def largest(self, cfg: Config) -> Config:
        """Return the config whose step takes the most memory."""
        return cfg.changed({key: max(self.dimensions[key].probes()) for key in _MEMORY if key in self.dimensions})

    def extremes(self, cfg: Config) -> list[Config]:
        """Return configs to check in place of all trials. Only the encoder and its strides need checking together."""
        probes = {key: dimension.probes() for key, dimension in self.dimensions.items()}
        joint = {key: values for key, values in probes.items() if key.startswith("model.encoder")}
        changes = [dict(zip(joint, values, strict=True)) for values in product(*joint.values())]
        changes += [{key: value} for key, values in probes.items() for value in values]
        first = self.configure(cfg, self.first(cfg))
        return [first.changed(change) for change in changes]


def as_values(params: Params) -> dict[str, Any]:
    return {key: json.loads(value) if isinstance(DEFAULTS[key], list) else value for key, value in params.items()}


def as_params(values: Mapping[str, Any]) -> Params:
    return {key: _param(value) for key, value in values.items()}


def _param(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list) else value


def _start_problems(start: Any, dimensions: Mapping[str, Dimension]) -> list[str]:
    if not (isinstance(start, list) and all(isinstance(values, Mapping) for values in start)):
        return [f"{START}: write a list of trials, such as [{{method.N: 1}}, {{method.N: 2}}]"]
    problems = []
    for values in map(flatten, start):
        unsearched = [f"{key} is not searched; give it a range" for key in values if key not in dimensions]
        problems += [f"{START}: {problem}" for problem in unsearched or find_problems(values)]
    return problems


def _typed(values: dict[str, Any]) -> dict[str, Any]:
    settings = Config().changed(values).flat()
    return {key: settings[key] for key in values}


def _unknown(entry: str) -> Dimension:
    key, _, kind = entry.rpartition(".")
    raise UserError(unknown_key(key if kind in _KINDS and key else entry))


def _dimension(key: str, kind: str, values: Any) -> Dimension:
    if not SETTINGS[key].searchable:
        raise UserError(f"{key}: cannot be searched, since it must be the same in every trial")
    if kind not in _KINDS or not isinstance(values, list | tuple) or not values:
        raise UserError(
            f"{key}: write {{float: [low, high]}}, log_float, int, log_int or times, or {{choice: [a, b]}} or grid"
        )
    if kind == "times":
        if type(DEFAULTS[key]) not in (int, float):
            raise UserError(f"{key}: times is for a key that is a number. Write a choice, or a range")
        return Dimension(kind, _bounds(key, kind, values))
    dimension = Dimension(kind, list(values) if kind in _LISTS else _bounds(key, kind, values))
    for value in dimension.probes():
        if problems := find_problems({key: value}):
            raise UserError(problems[0])
    if kind in _RANGES:
        return dimension
    typed = [_typed({key: value})[key] for value in values]
    return Dimension(kind, [value for place, value in enumerate(typed) if value not in typed[:place]])


def _bounds(key: str, kind: str, values: Any) -> list[Any]:
    whole, logarithmic = kind.endswith("int"), kind.startswith(("log", "times"))
    try:
        numbers: list[Any] = TypeAdapter(list[int] if whole else list[FiniteFloat]).validate_python(values)
    except ValidationError:
        for value in values:
            check_not_address(str(value), key)
        numbers = []
    if len(numbers) not in ((2,) if logarithmic else (2, 3)):
        form = "[low, high]" if logarithmic else "[low, high], and perhaps a step"
        raise UserError(f"{key}: {kind} takes two {'whole ' * whole}numbers, {form}, not {values}")
    low, high, *step = numbers
    if low > high:
        raise UserError(f"{key}: low, {low:g}, is above high, {high:g}")
    if logarithmic and low <= 0:
        raise UserError(f"{key}: {kind} must start above 0; use {'int' if whole else 'float'} to include it")
    if step and (step[0] <= 0 or (Decimal(str(high)) - Decimal(str(low))) % Decimal(str(step[0]))):
        raise UserError(f"{key}: steps of {step[0]:g} do not lead from {low:g} to {high:g}. For values, write choice")
    return numbers
