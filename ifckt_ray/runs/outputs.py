"""The rule for files that users name as outputs: a command replaces only what it wrote from the same input.

Each file contains a mark that identifies its command and input. A table cannot, so it has a separate receipt file.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable

from ifckt_ray.utils import Location, UserError, would_replace
from ifckt_ray.utils.urls import SCHEMES

HISTORY_ID = b"IFCK"
"""The application id in the header of an SQLite file that ``predict --db`` wrote."""
_LIVE_ROW = re.compile(rf'(^|[,;\t])"?({"|".join(SCHEMES)})://[^\s"]*"?[,;\t] ?"?\d'.encode(), re.MULTILINE)


def mark_of(command: str, *inputs: object) -> str:
    """Return the text by which a command recognises its own output. It is a hash, so it reveals no paths."""
    return f"ifckt {command} {hashlib.sha256(json.dumps(inputs, default=str).encode()).hexdigest()[:32]}"


def carries(file: Location, mark: str) -> bool:
    return mark.encode() in file.read()


def receipt_of(table: Location) -> Location:
    return table.parent / f".{table.name}.receipt"


def has_live_rows(content: bytes) -> bool:
    """Return whether a file, in UTF-8 or UTF-16, has a row with a stream's URL and a count."""
    return bool(_LIVE_ROW.search(content.replace(b"\0", b"")))


def is_history(file: Location) -> bool:
    return file.is_file() and (header := file.read(limit=72)).startswith(b"SQLite") and header[68:] == HISTORY_ID


def check_place(
    file: Location, inputs: Iterable[Location] = (), keeps_live_rows: bool = False, is_for_history: bool = False
) -> None:
    """Refuse an output that even ``--replace`` cannot write: a folder, a device, an input, or a store of live rows."""
    file.parent.check_writable()
    if not file.remote and os.path.exists(file.uri) and not file.is_file():
        raise UserError(f"{file} is a folder or a device. Give the name of a file.")
    if file.is_file() and file.real() in map(Location.real, inputs):
        raise UserError(f"{file} is one of this command's inputs. Choose another output.")
    if not is_for_history and (
        is_history(file) or (not keeps_live_rows and file.is_file() and has_live_rows(file.read()))
    ):
        raise UserError(f"{file} holds the counts of live cameras, which cannot be made again. Choose another output.")


def check_output(file: Location, mark: str, replace: bool, inputs: Iterable[Location] = ()) -> None:
    check_place(file, inputs)
    if not replace and file.is_file() and file.read(limit=1) and not carries(file, mark):
        raise not_ours(file)


def not_ours(file: Location, others: int = 0) -> UserError:
    more = f" The same goes for {others:,} more." if others else ""
    return would_replace(f"{file} exists, and this command did not write it from the same input.{more}")
