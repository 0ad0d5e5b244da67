"""Stopping between two steps: on Ctrl-C, on SIGTERM, or because another command has taken the folder."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ifckt_ray.console import say

GRACE = 60
"""Seconds that workers get to save. Those that are still waiting for a node never answer."""


class Stopped(Exception):
    """Training has saved and ended, as it was asked to."""


class Stop:
    """The driver's wish, which its runtime passes on to the workers."""

    def __init__(self) -> None:
        self._reason: BaseException | None = None

    def ask(self, reason: BaseException) -> None:
        self._reason = self._reason or reason

    def asked(self) -> bool:
        return self._reason is not None

    @contextmanager
    def heeded(self) -> Iterator[None]:
        """Around training. A first signal asks it to stop and a second ends it at once; then the reason is raised."""
        impatience = threading.Timer(GRACE, signal.raise_signal, [signal.SIGINT])

        def on_signal(number: int, frame: object) -> None:
            if self._reason:
                raise self._reason
            self.ask(KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number))
            say("Saving, then stopping; Ctrl-C again stops at once. The same command resumes.")
            impatience.start()

        with ExitStack() as undo, suppress(Stopped):
            undo.callback(impatience.cancel)
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    undo.callback(signal.signal, number, signal.signal(number, on_signal) or signal.SIG_DFL)
            yield
        if self._reason:
            raise self._reason
