"""Messages and progress, on standard error: bars on a terminal, plain lines in a log.

Both follow the level of the ``ifckt_ray`` logger, which is INFO unless the user sets it.
"""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TextIO, cast

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

SECONDS_BETWEEN_LINES = 20


class _StandardError:
    """Forwards to the current `sys.stderr`. Once its terminal or pipe has closed, drops text without raising."""

    lost = False

    def write(self, text: str) -> None:
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except OSError:
            self.lost = True
            with open(os.devnull, "w") as nowhere:  # so that libraries which print do not fail either
                os.dup2(nowhere.fileno(), sys.stderr.fileno())

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


_stream = _StandardError()
_console = Console(file=cast(TextIO, _stream), markup=False, emoji=False, highlight=False, soft_wrap=True)


class _Handler(logging.Handler):
    """Prints above the progress bars. It stays silent if the program's own logging prints to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        if not any(getattr(handler, "stream", None) is sys.stderr for handler in logging.root.handlers):
            prefix, style = _LEVELS.get(record.levelno, ("", None))
            _console.print(prefix + record.getMessage(), style=style)


_LEVELS = {logging.WARNING: ("Warning: ", "yellow"), logging.ERROR: ("Error: ", "red")}
log = logging.getLogger("ifckt_ray")
log.addHandler(_Handler())
log.setLevel(log.level or logging.INFO)


def is_lost() -> bool:
    """Return whether the terminal or pipe that receives the messages has closed."""
    return _stream.lost


class Update(NamedTuple):
    """A progress update for one task."""

    task: str
    done: int
    total: int | None
    """None while it is not known."""
    note: str = ""
    minor: bool = False
    """If true, the end of the task is logged only at the DEBUG level."""


Show = Callable[[Update], None]


def number_of(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


@contextmanager
def progress() -> Iterator[Show]:
    """Display updates for any number of tasks, which may interleave."""
    if not sys.stderr.isatty() or not log.isEnabledFor(logging.INFO):
        yield _Lines()
        return
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=_console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bars:
        yield _Bars(bars)


def _log(update: Update) -> None:
    level = logging.DEBUG if update.minor and update.done == update.total else logging.INFO
    log.log(
        level, f"{update.task}: {update.done}/{'?' if update.total is None else update.total}  {update.note}".rstrip()
    )


class _Lines:
    """Shows progress as log lines: one every `SECONDS_BETWEEN_LINES` for each task, and one when it ends.

    A row of short tasks gets a line as often as one long task would.
    """

    def __init__(self) -> None:
        self._last_line: dict[str, float] = {}
        self._last_shown = time.monotonic()

    def __call__(self, update: Update) -> None:
        now = time.monotonic()
        due = now - min(self._last_line.setdefault(update.task, now), self._last_shown) >= SECONDS_BETWEEN_LINES
        if due or (update.done == update.total and not update.minor):
            self._last_line[update.task] = self._last_shown = now
            _log(update._replace(minor=False))
        elif update.done == update.total:
            _log(update)
        if update.done == update.total:
            del self._last_line[update.task]


class _Bars:
    """Shows a bar for each running task, and replaces it with a log line when the task ends."""

    def __init__(self, bars: Progress) -> None:
        self._bars = bars
        self._running: dict[str, TaskID] = {}

    def __call__(self, update: Update) -> None:
        if update.task not in self._running:
            self._running[update.task] = self._bars.add_task(update.task, total=update.total, note="")
        self._bars.update(self._running[update.task], completed=update.done, total=update.total, note=update.note)
        if update.done == update.total:
            self._bars.remove_task(self._running.pop(update.task))
            _log(update)
