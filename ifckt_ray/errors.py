"""The failures that the command line explains without a traceback."""

from collections.abc import Sequence


class IfcktError(Exception):
    """A failure whose message is written for the user."""

    exit_status = 1


class UserError(IfcktError):
    """A mistake in a config, a path or a data set. The message names it, and the cure."""

    exit_status = 2


class TrainingError(IfcktError):
    """Training gave no usable model: it diverged, collapsed or ran out of memory."""


def bullets(heading: str, items: Sequence[str]) -> str:
    """One message out of many problems."""
    return "\n  - ".join([heading, *items])
