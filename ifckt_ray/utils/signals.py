"""Stopping between two steps: on Ctrl-C, SIGTERM or a closed terminal, or when another command takes the folder."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ifckt_ray.utils import console

GRACE = 60
"""The timeout, in seconds, for workers to save. Workers that are still waiting for a node never answer."""
HANG_UP = getattr(signal, "SIGHUP", signal.SIGTERM)
"""What a closing terminal sends. Windows has no such signal."""


def ending_signals() -> list[signal.Signals]:
    """Return the signals that end a command as Ctrl-C does, except any that is ignored, as under ``nohup``."""
    return [number for number in {signal.SIGTERM, HANG_UP} if signal.getsignal(number) != signal.SIG_IGN]


@contextmanager
def hangup_blocked() -> Iterator[None]:
    """Block SIGHUP, so that processes started in the block survive a closed terminal and can still save."""
    with ExitStack() as undo:
        if hasattr(signal, "pthread_sigmask"):
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {HANG_UP})
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


class Stopped(Exception):
    """Raised to end training after a stop request. The trainer saves a checkpoint before it passes this on."""


class StopRequest:
    """Records that the driver wants training to save and stop, and why. The runtime passes it to the workers."""

    def __init__(self) -> None:
        self._reason: BaseException | None = None
        self._had_console = not console.is_lost()

    def ask(self, reason: BaseException) -> None:
        self._reason = self._reason or reason

    def asked(self) -> bool:
        if self._had_console and console.is_lost():
            self.ask(SystemExit(128 + HANG_UP))
        return self._reason is not None

    @contextmanager
    def on_signals(self, advice: str = "The same command resumes.") -> Iterator[None]:
        """Make a first signal request a stop, and a second one stop at once. Raise the reason after the block."""
        deadline = threading.Timer(GRACE, signal.raise_signal, [signal.SIGINT])

        def on_signal(number: int, frame: object) -> None:
            if self._reason and number == HANG_UP != signal.SIGTERM:  # both the terminal and its shell send one
                return
            if self._reason:
                raise self._reason
            self.ask(KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number))
            console.log.info(f"Saving, then stopping; Ctrl-C again stops at once. {advice}")
            deadline.start()

        with ExitStack() as undo, suppress(Stopped):
            undo.callback(deadline.cancel)
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, *ending_signals()):
                    undo.callback(signal.signal, number, signal.signal(number, on_signal) or signal.SIG_DFL)
            yield
        if self._reason:
            raise self._reason
