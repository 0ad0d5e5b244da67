"""Leases, which let only one command at a time write to an output folder, a data set or a table.

A command writes its own lease file before it looks for others. So if two start together, at most one continues,
and the storage needs no lock. A lease that is not renewed expires.
"""

import hashlib
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ifckt_ray.runs.formats import LEASE
from ifckt_ray.utils import Location, UserError, log

RENEWAL, LAPSE = 5.0, 45.0
"""The seconds between renewals, and the seconds after which a lease expires without one."""
PREFIX = ".lease-"


@contextmanager
def lease(folder: Location, on_loss: Callable[[UserError], None], file: str = "") -> Iterator[None]:
    """Hold a lease on the folder, or on one `file` in it. Call `on_loss` if another command takes it over."""
    scope = PREFIX + hashlib.sha256(os.fsencode(file)).hexdigest()[:8] + "-" if file else PREFIX
    own, ended, held = folder / f"{scope}{uuid.uuid4().hex}", threading.Event(), folder / file if file else folder

    def renew() -> None:
        while not ended.wait(RENEWAL):
            with suppress(UserError):  # if the storage stays down, the run finds out for itself
                if not own.is_file():
                    on_loss(UserError(f"Another command took over {held}, while this one was paused."))
                    return
                _write(own)

    _write(own)
    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        for name in folder.files(deep=False):
            if name.rpartition("-")[0] + "-" == scope and name != own.name:
                _wait_for_expiry(folder / name, held)
        yield
    finally:
        ended.set()
        renewing.join(RENEWAL)
        with suppress(UserError):
            own.reachable().remove()


def _write(file: Location) -> None:
    file.write(LEASE.dumps({"host": socket.gethostname(), "process": os.getpid(), "renewed": time.time()}))


def _read(file: Location) -> dict[str, Any] | None:
    try:
        return LEASE.read(file, dict)
    except UserError:
        if file.is_file():
            raise
        return None


def _wait_for_expiry(file: Location, held: Location) -> None:
    """Wait for another command's lease to expire, and remove it. Raise `UserError` if it is renewed instead."""
    if (first := _read(file)) and not _has_ended(first):
        holder = f"process {first['process']} on {first['host']}"
        # Bounded both ways, since two machines' clocks may differ.
        seconds = min(max(first["renewed"] + LAPSE - time.time(), 2 * RENEWAL), LAPSE)
        log.info(f"Waiting up to {seconds:.0f} seconds to see whether {holder} still uses {held}.")
        deadline = time.monotonic() + seconds
        while (latest := _read(file)) == first and time.monotonic() < deadline:
            time.sleep(RENEWAL / 5)
        if latest and latest != first:
            raise UserError(f"{held} is in use by {holder}. Stop that command, or choose another output.")
    file.remove()


def _has_ended(holder: dict[str, Any]) -> bool:
    """Return whether the holder's process is known to have ended. That can be checked only on this machine."""
    if holder["host"] == socket.gethostname() and os.name == "posix":
        try:
            os.kill(holder["process"], 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False
