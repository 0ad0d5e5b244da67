"""Checkpoints in a run folder: tensors and plain values only, so opening one runs no code."""

import io
import pickle
import re
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ifckt_ray.runs.formats import CHECKPOINT, Format
from ifckt_ray.utils import Location, UserError

UNREADABLE = (RuntimeError, pickle.UnpicklingError, EOFError, ValueError, OSError, LookupError)
"""The errors that `torch.load` raises on a truncated file, or on one that torch did not write."""


def load_tensors(content: bytes) -> Any:
    import torch  # not for those who only list checkpoints

    return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)


def write_state(file: Location, kind: Format, state: dict[str, Any]) -> None:
    import torch

    buffer = io.BytesIO()
    torch.save(kind.stamp(state), buffer)
    file.write(buffer.getvalue())


def read_state(file: Location, kind: Format, warn: Callable[[str], None]) -> dict[str, Any] | None:
    """Read a checkpoint or a cached stage. If the file is damaged, warn and return None."""
    content = file.read()
    with suppress(*UNREADABLE, zipfile.BadZipFile, zlib.error):
        if zipfile.ZipFile(io.BytesIO(content)).testzip() is None:  # torch writes checksums, but reads none
            return kind.unstamp(load_tensors(content), file)
    warn(f"{file} is damaged and was passed over.")
    return None


@dataclass(frozen=True)
class Checkpoints:
    run: Location

    def files(self) -> list[Location]:
        """List the checkpoint files, newest first."""
        folder = self.run / "checkpoints"
        return [folder / name for name in reversed(folder.files()) if re.fullmatch(r"step-\d+\.pt", name)]

    def newest_step(self) -> int:
        return max(map(_step_of, self.files()), default=0)

    def save(self, step: int, state: dict[str, Any]) -> None:
        file = self.run / f"checkpoints/step-{step:09d}.pt"
        write_state(file, CHECKPOINT, state)
        for old in [other for other in self.files() if other.name < file.name][1:]:
            old.remove()

    def remove(self) -> None:
        for file in self.files():
            file.remove()

    def set_aside(self, stage: range) -> bool:
        """Move away the checkpoints that an earlier recipe left within a stage. Return whether there were any."""
        within = [file for file in self.files() if _step_of(file) in stage[1:]]
        earlier = [
            file for file in within if (read_state(file, CHECKPOINT, lambda _: None) or {}).get("earlier_recipe")
        ]
        for file in earlier:
            (file.parent / "earlier" / file.name).write(file.read())
            file.remove()
        return bool(earlier)

    def newest(self, warn: Callable[[str], None]) -> dict[str, Any] | None:
        """Return the newest state that can be read, or None if there is no checkpoint yet."""
        files = self.files()
        for file in files:
            if (state := read_state(file, CHECKPOINT, warn)) is not None:
                return state
        if files:
            raise UserError(f"Every checkpoint of {self.run} is damaged. Delete them to train from the start.")
        return None


def _step_of(file: Location) -> int:
    return int(file.name[len("step-") : -len(".pt")])
