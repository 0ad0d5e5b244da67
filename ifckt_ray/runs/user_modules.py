"""Reads a user's Python modules without running them, and imports them from that text in any process.

A worker so runs the very code that the driver has read, whatever its own disk holds.
"""

import ast
import sys
from collections.abc import Iterator, Mapping
from importlib import invalidate_caches
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ifckt_ray.utils import UserError

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


class Source(NamedTuple):
    path: str
    text: bytes


def read_modules(name: str) -> dict[str, Source]:
    """Read a module, and those that it imports from its own package or from anywhere but the installed libraries."""
    invalidate_caches()
    package, found, waiting = name.partition(".")[0], dict[str, Source](), [name]
    if package == "__main__" or package in sys.stdlib_module_names:
        raise UserError(f"{package} is a name of Python's own. Put the class in a file with another name.")
    if _spec(name) is None:
        raise UserError(f"there is no module {name} in the working folder, on PYTHONPATH, or installed.")
    for module in waiting:  # the list grows
        top = module.partition(".")[0]
        if module in found or top in ("ifckt_ray", "__main__", *sys.stdlib_module_names):
            continue
        if (top == package or not _is_library(top)) and (source := _source(module)):
            found[module] = source
            waiting += filter(None, [module.rpartition(".")[0], *_imports(module, source)])
    return found


def _spec(name: str) -> ModuleSpec | None:
    """Find a module as Python does, and else in the working folder. No package around it is imported."""
    parent, _, own = name.rpartition(".")
    if not parent:
        return find_spec(name) or PathFinder.find_spec(name, [str(Path.cwd())])
    folders = (package := _spec(parent)) and package.submodule_search_locations
    return PathFinder.find_spec(own, list(folders)) if folders else None


def _path(name: str) -> Path | None:
    """Return a module's file. A package without ``__init__.py`` gets the path that this file would have."""
    if (spec := _spec(name)) is None:
        return None
    if spec.origin:
        return Path(spec.origin)
    return next((Path(folder, "__init__.py") for folder in spec.submodule_search_locations or ()), None)


def _is_library(name: str) -> bool:
    return (path := _path(name)) is None or bool(_LIBRARY_FOLDERS & set(path.parts))


def _source(name: str) -> Source | None:
    if (path := _path(name)) is None or path.suffix != ".py":
        return None
    return Source(str(path), path.read_bytes() if path.is_file() else b"")


def _imports(name: str, source: Source) -> Iterator[str]:
    """Yield all that may be a module among the names that a module imports, also within its functions."""
    try:
        tree = ast.parse(source.text, source.path)
    except (SyntaxError, ValueError) as error:
        raise UserError(f"{source.path} is not valid Python: {error}.") from None
    package = name if Path(source.path).stem == "__init__" else name.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(package):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))


class _Importer(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    """Imports one set of modules from their text."""

    def __init__(self) -> None:
        self._sources: Mapping[str, Source] = {}
        self._hidden: dict[str, ModuleType] = {}

    def serve(self, sources: Mapping[str, Source]) -> None:
        """Hide the program's own imports of these modules, since their files may have been edited afterwards."""
        if sources and sources != self._sources:
            self.release()
            self._sources = sources
            self._hidden = {name: sys.modules.pop(name) for name in sources if name in sys.modules}
            sys.meta_path.insert(0, self)

    def release(self) -> None:
        """Put the program's imports back as they were."""
        if self._sources:
            sys.meta_path.remove(self)
            for name in self._sources:
                sys.modules.pop(name, None)
            sys.modules.update(self._hidden)
            self._sources, self._hidden = {}, {}

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_loader(fullname, self) if fullname in self._sources else None

    def get_filename(self, fullname: str) -> str:
        return self._sources[fullname].path

    def get_data(self, path: str) -> bytes:
        texts = dict(self._sources.values())
        return texts[path] if path in texts else Path(path).read_bytes()


IMPORTER = _Importer()
