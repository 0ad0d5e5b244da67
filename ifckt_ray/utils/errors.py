"""The failures that the command line explains without a traceback."""

from collections.abc import Sequence


class IfcktError(Exception):
    """A failure whose message is written for the user."""

    exit_status = 1


class UserError(IfcktError):
    """A mistake in a config, a path or a data set. The message names the mistake, and how to fix it."""

    exit_status = 2


class PassingError(UserError):
    """A fault that may pass by itself, such as a lock or a full disk. A service starts again after its exit status."""

    exit_status = 1


class TrainingError(IfcktError):
    """Training gave no usable model: it diverged, collapsed or ran out of memory."""


NEW_SETTINGS = "(with --replace, or another output)"
"""The ending for advice to change a setting that affects the weights, since the folder cannot then be resumed."""
OUT_OF_MEMORY = (
    "A worker ran out of memory. Run the same command again with more memory or more workers, "
    f"or lower train.batch_size or data.crop {NEW_SETTINGS}."
)


def is_out_of_memory(failure: str | None) -> bool:
    """Return whether a failure is `OUT_OF_MEMORY`. Match only the first sentence: stored advice may differ."""
    return OUT_OF_MEMORY.partition(".")[0] in (failure or "")


def would_replace(problem: str, details: Sequence[str] = ()) -> UserError:
    """Return the error that refuses to replace what a command did not write from the same input."""
    return UserError(bullets(f"{problem} Choose another output, or add --replace to replace it.", details))


def bullets(heading: str, items: Sequence[str]) -> str:
    """Format a heading and a bulleted list as one message."""
    return "\n  - ".join([heading, *items])
