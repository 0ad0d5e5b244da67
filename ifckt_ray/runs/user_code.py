"""The classes that a config names as ``module:Class``. Their code travels with a job, and its digest is in keys."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from traceback import extract_tb
from typing import Any, NamedTuple

from ifckt_ray.runs.arrays import digest
from ifckt_ray.runs.code_version import statements
from ifckt_ray.runs.user_modules import IMPORTER, Source, read_modules
from ifckt_ray.utils import IfcktError, UserError
from ifckt_ray.utils.memory import lacks_memory


class UserClass(NamedTuple):
    sources: dict[str, Source]
    """Its module and the user's other modules which that imports, by name."""
    digest: str
    """Of their code, without comments and layout."""

    @classmethod
    def read(cls, name: str) -> "UserClass":
        module, _, own = name.partition(":")
        sources = read_modules(module)
        if module in sources and not any(own.encode() in source.text for source in sources.values()):
            raise UserError(f"{sources[module].path} has no class {own}.")
        return cls(sources, digest(*sorted((key, statements(one.text)) for key, one in sources.items()))[:16])


@dataclass(frozen=True)
class UserCode:
    classes: Mapping[str, UserClass] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.classes,)

    def sources(self) -> dict[str, Source]:
        return {module: source for one in self.classes.values() for module, source in one.sources.items()}

    def identity(self, name: str) -> str:
        """Return a text that differs for another class, and for this one after its code has changed."""
        return f"{name} {self.classes[name].digest}"

    def digests(self, names: Sequence[str]) -> dict[str, str]:
        """Return the digests of these classes, under their keys in a claim."""
        return {f"the code of {name}": self.classes[name].digest for name in names}

    def find(self, name: str) -> Any:
        """Import one of the classes."""
        module, _, own = name.partition(":")
        IMPORTER.serve(self.sources())
        with self.explained():
            imported = import_module(module)
        if not hasattr(imported, own):
            raise UserError(f"{imported.__file__} has no class {own}.")
        return getattr(imported, own)

    def import_all(self) -> None:
        for name in self.classes:
            self.find(name)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn an error within the user's code into a `UserError` that names the line. Trying again would not help."""
        try:
            yield
        except Exception as error:
            paths = {source.path for source in self.sources().values()}
            lines = [line for line in extract_tb(error.__traceback__) if line.filename in paths]
            if not lines or isinstance(error, IfcktError) or lacks_memory(error):
                raise
            cure = ". Install it on every machine that trains." if isinstance(error, ModuleNotFoundError) else ""
            place = f"{lines[-1].filename}, line {lines[-1].lineno}"
            raise UserError(f"{place}: {type(error).__name__}: {error}{cure}") from error


def _received(classes: Mapping[str, UserClass]) -> UserCode:
    """Make the modules importable as soon as they arrive, since the rest of a message may hold their objects."""
    code = UserCode(classes)
    IMPORTER.serve(code.sources())
    return code


NO_CODE = UserCode()
