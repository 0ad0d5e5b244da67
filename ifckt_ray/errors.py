"""The failures that the command line explains without a traceback."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class IfcktError(Exception):
    """A failure whose message is written for the user."""

    exit_status = 1


class UserError(IfcktError):
    """A mistake in a config, a path or a data set. The message names it, and the cure."""

    exit_status = 2


class TrainingError(IfcktError):
    """Training gave no usable model: it diverged, collapsed or ran out of memory."""


OUT_OF_MEMORY = "A worker ran out of memory. Add workers, or lower train.batch_size or data.crop."


def bullets(heading: str, items: Sequence[str]) -> str:
    """One message out of many problems."""
    return "\n  - ".join([heading, *items])


@contextmanager
def needs_extra(extra: str, reason: str) -> Iterator[None]:
    """Around the imports of an optional part."""
    try:
        yield
    except ImportError as error:
        raise UserError(f"{reason} ({error}). In the clone, run: pip install '.[{extra}]'") from None
