"""Identifies the code that computes a stored array, so that a change to it can never meet a stale array."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterator
from functools import cache
from types import ModuleType

_COMPUTING = tuple(f"ifckt_ray.{layer}." for layer in ("data", "model", "inference", "engine", "teaching"))
"""The layers that compute arrays. The others only store them, or hold settings, which keys name by their values."""


def code_version(module: str) -> list[object]:
    """Describe a module and the computing modules that it imports: their code, their constants and their libraries."""
    code, constants = _code_and_constants(module)
    return [code, *(getattr(owner, name) for owner, name in constants)]


@cache
def _code_and_constants(module: str) -> tuple[str, list[tuple[ModuleType, str]]]:
    """Return a digest of the code, and where its numbers are. A script may change those while it runs."""
    hashed, constants, modules = hashlib.sha256(), [], [sys.modules[module]]
    for one in modules:  # the list grows
        imported = sorted(set(_imports(one)))
        libraries = [getattr(sys.modules[name.partition(".")[0]], "__version__", None) for name in imported]
        hashed.update(repr((statements(inspect.getsource(one)), [*filter(None, libraries)])).encode())
        constants += [(one, name) for name, value in vars(one).items() if name.isupper() and _is_numeric(value)]
        own = [sys.modules[name] for name in imported if name.startswith(_COMPUTING)]
        modules += [other for other in own if other not in modules]
    return hashed.hexdigest(), constants


def _imports(module: ModuleType) -> Iterator[str]:
    for value in vars(module).values():
        if inspect.ismodule(value):
            yield value.__name__
        elif callable(value) and (home := inspect.getmodule(value)):
            yield home.__name__


def statements(source: str | bytes) -> str:
    """Return a module's code without its comments and docstrings, which decide nothing."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant(None)
    return "\n".join(line for line in ast.unparse(tree).splitlines() if line.strip() not in ("", "None"))


def _is_numeric(value: object) -> bool:
    return all(map(_is_numeric, value)) if isinstance(value, tuple) else isinstance(value, int | float)
