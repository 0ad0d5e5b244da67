from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import ClassVar, Self

from ifckt_ray.inference.readings import Event, PredictOptions, Readings
from ifckt_ray.utils import UserError, log


class Sink(ABC):
    """An output of ``ifckt predict``. Only `write` is required."""

    options: ClassVar[tuple[str, ...]] = ()
    """The fields of `PredictOptions` that ask for it. With none, it is always used."""

    def __init__(self, readings: Readings) -> None:
        self.readings, self.held = readings, ExitStack()

    @classmethod
    def is_wanted(cls, options: PredictOptions) -> bool:
        return not cls.options or any(getattr(options, name) not in (None, False) for name in cls.options)

    def open(self) -> None:  # noqa: B027
        """Check that the output may be written. What it enters in `held` is left after `close`."""

    @abstractmethod
    def write(self, event: Event) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Finish the output. This is called however the command ends."""

    def __enter__(self) -> Self:
        with self.held:
            self.open()
            self.held = self.held.pop_all()
        return self

    def __exit__(self, kind: object, first: BaseException | None, traceback: object) -> None:
        with self.held:
            try:
                self.close()
            except UserError as error:
                if not isinstance(first, Exception):
                    raise
                log.warning(str(error))  # the first error stays the one that the command reports
