"""Local paths and ``s3://`` URIs behind one interface. Every URI is resolved here, and nowhere else.

S3 is configured as for the AWS tools: a role, a profile, or ``AWS_ACCESS_KEY_ID`` and its companions, with
``AWS_ENDPOINT_URL`` for any other S3 server.
"""

from __future__ import annotations

import os
import posixpath
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import parse_qsl

from fsspec.implementations.local import LocalFileSystem

from ifckt_ray.utils.errors import UserError
from ifckt_ray.utils.urls import S3_FORM, check_not_address

PathLike = str | os.PathLike[str]

_S3 = "s3://"


@dataclass(frozen=True)
class Location:
    """A file or a folder. Names are always literal, never patterns, and failures raise `UserError`."""

    uri: str

    @classmethod
    def of(cls, given: PathLike) -> Location:
        text = os.fspath(given)
        scheme, separator, rest = text.partition("://")
        if not text:
            raise UserError("A path is empty. Give a local path or an s3:// URI.")
        check_not_address(text)
        if not separator:
            return cls(Path(os.path.abspath(os.path.expanduser(text))).as_posix())
        if scheme.lower() != "s3":
            raise UserError("A path cannot hold ://. Give a local path or an s3:// URI.")
        path, *query = re.split(r"\?(?=.*=)", rest, maxsplit=1)
        bucket = path.partition("/")[0]
        if not bucket or ":" in bucket or "@" in bucket:
            raise UserError(S3_FORM)
        if query:
            _check_query(query[0])
        return cls(_S3 + path.rstrip("/"))

    def __str__(self) -> str:
        return self.uri

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.uri.rstrip('/')}/{name}")

    @property
    def remote(self) -> bool:
        return self.uri.startswith(_S3)

    @property
    def name(self) -> str:
        return posixpath.basename(self.uri)

    @property
    def parent(self) -> Location:
        return Location(posixpath.dirname(self.uri))

    def real(self) -> Location:
        """Return this location with every symbolic link on its path resolved."""
        return self if self.remote else Location(Path(os.path.realpath(self.uri)).as_posix())

    def above(self) -> list[Location]:
        """List the parent folders, nearest first, up to the file system's root or the bucket."""
        if not self.remote:
            return [Location(folder.as_posix()) for folder in Path(self.uri).parents]
        parts = self.uri.removeprefix(_S3).split("/")
        return [Location(_S3 + "/".join(parts[:length])) for length in range(len(parts) - 1, 0, -1)]

    def stamp(self) -> str:
        """Return text that changes when the file does, without reading it."""
        with self._explained():
            return str(self._filesystem.ukey(self.uri))

    def is_file(self) -> bool:
        with self._explained(), suppress(FileNotFoundError, NotADirectoryError):
            return bool(self._filesystem.info(self.uri)["type"] == "file")
        return False

    def files(self, deep: bool = True) -> list[str]:
        """List the files' relative names, sorted, by default at any depth. For users' folders, see `find_files`."""
        prefix = self.uri.removeprefix(_S3).rstrip("/") + "/"
        with self._explained():
            paths = self._filesystem.find(self.uri, maxdepth=None if deep else 1)
        return sorted(path.removeprefix(prefix) for path in paths if path.startswith(prefix) and path[-1] != "/")

    def read(self, limit: int | None = None, start: int = 0) -> bytes:
        """Return the file's bytes from `start` on, or the first `limit` of those."""
        with self._explained():
            if self.remote:
                return bytes(self._filesystem.cat_file(self.uri, start=start or None, end=limit and start + limit))
            with open(self.uri, "rb") as file:
                if start:  # a pipe cannot seek
                    file.seek(start)
                return file.read(limit)

    def read_text(self, limit: int | None = None) -> str:
        """Return the file as UTF-8 text. Refuse a file of over `limit` bytes without reading all of it."""
        content = self.read(None if limit is None else limit + 1)
        if limit is not None and len(content) > limit:
            raise UserError(f"{self} is over the limit of {limit:,} bytes.")
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise UserError(f"{self} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8').") from None

    @contextmanager
    def open(self, size: int | None = None) -> Iterator[BinaryIO]:
        """Open for reading. S3 reads far ahead by default, but not if the file's `size` is given."""
        exact = {} if size is None else {"size": size, "cache_type": "none"}
        with self._explained(), self._filesystem.open(self.uri, **exact) as file:
            yield file

    def write(self, content: bytes | str) -> None:
        """Replace the file atomically: readers see the old content or the new, never a part."""
        data = as_bytes(content)
        with self._explained():
            if self.remote:
                self._filesystem.pipe_file(self.uri, data)
                return
            path = Path(self.uri)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
            try:
                with draft.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())  # or a power cut could leave the name without the content
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def upload(self, local: Location) -> None:
        """Replace a file on S3 with a local one, without holding all of it in memory."""
        with self._explained():
            self._filesystem.put_file(local.uri, self.uri)

    def append(self, content: bytes | str) -> None:
        """Append to a local file. S3 does not support appending."""
        with self._explained(), open(self.uri, "ab") as file:
            file.write(as_bytes(content))

    def remove(self) -> None:
        with self._explained(), suppress(FileNotFoundError):
            self._filesystem.rm_file(self.uri)

    def reachable(self) -> Location:
        """Check the S3 endpoint, bucket and credentials within seconds, without long retries. Return this location."""
        if self.remote:
            from ifckt_ray.utils import s3

            bucket, _, prefix = self.uri.removeprefix(_S3).partition("/")
            with self._explained():
                s3.fail_fast().call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)
        return self

    def check_writable(self) -> None:
        """Check that files can be written in this folder, so that a command fails early. Leave no file behind."""
        if self.reachable().remote:
            probe = self / f".{uuid.uuid4().hex}.tmp"
            probe.write(b"")
            probe.remove()
            return
        path = Path(self.uri)
        nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
        if not nearest.is_dir():
            raise UserError(f"Cannot write to {self}: {nearest} is not a folder. Choose another place.")
        if not os.access(nearest, os.W_OK):
            raise UserError(f"Cannot write to {self}: {nearest} is read-only. Choose another place.")

    @property
    def _filesystem(self) -> Any:
        if not self.remote:
            return LocalFileSystem()
        from ifckt_ray.utils import s3  # s3fs takes a second to import

        return s3.retrying()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        failures: tuple[type[Exception], ...] = (OSError,)
        if self.remote:
            from ifckt_ray.utils import s3

            failures += s3.FAILURES
        try:
            yield
        except failures as error:
            raise UserError(f"{self}: {(self.remote and s3.cause(error)) or _cause(error)}") from None


def read_ranges(ranges: Sequence[tuple[Location, int, int]]) -> list[bytes]:
    """Return the bytes from a start to a stop of each of these files on S3. The requests run at the same time."""
    if not ranges:
        return []
    files, starts, stops = zip(*ranges, strict=True)
    with files[0]._explained():
        answers: list[bytes] = files[0]._filesystem.cat_ranges([file.uri for file in files], starts, stops)
    for file, answer in zip(files, answers, strict=True):
        if isinstance(answer, BaseException):
            with file._explained():
                raise answer
    return answers


def _check_query(query: str) -> None:
    """Accept a query of the kind that Ray's and Arrow's URIs have only if it names the server that is in use."""
    options = dict(parse_qsl(query, keep_blank_values=True))
    options.pop("region", None)  # S3 redirects to the bucket's own
    scheme, wanted = options.pop("scheme", "https"), options.pop("endpoint_override", "")
    if wanted and "://" not in wanted:
        wanted = f"{scheme}://{wanted}"
    in_use = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
    if options or (wanted and wanted.rstrip("/") != in_use.rstrip("/")):
        raise UserError(f"{S3_FORM} Set those, and leave out the ? and what follows it.")


def as_bytes(content: bytes | str) -> bytes:
    """Encode content for writing. Escape invalid Unicode, which a file name within the text may contain."""
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def as_text(text: str) -> str:
    """Return text that any program takes, as `as_bytes` would write it."""
    return text if text.isascii() else as_bytes(text).decode()


def from_text(path: str) -> str:
    """Undo `as_text` for a path that has bytes which are not UTF-8."""
    return re.sub(r"\\u(dc[0-9a-f]{2})", lambda found: chr(int(found[1], 16)), path)


def _cause(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "no such file. Check the path."
    return f"{getattr(error, 'strerror', None) or error}."
