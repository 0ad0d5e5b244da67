"""Local paths and ``s3://`` URIs behind one interface. Every URI is resolved here, and nowhere else.

S3 is configured as for the AWS tools: a role, a profile, or ``AWS_ACCESS_KEY_ID`` and its companions, with
``AWS_ENDPOINT_URL`` for any other S3 server.
"""

from __future__ import annotations

import os
import posixpath
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ifckt_ray.errors import UserError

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
        if not separator:
            return cls(Path(os.path.abspath(os.path.expanduser(text))).as_posix())
        if scheme.lower() != "s3":
            raise UserError(f"{scheme}:// is not supported. Give a local path or an s3:// URI.")
        bucket = rest.partition("/")[0]
        if not bucket or ":" in bucket or "@" in bucket:
            raise UserError(
                "An S3 URI is s3://BUCKET/PREFIX. The endpoint goes in AWS_ENDPOINT_URL, "
                "and credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        return cls(_S3 + rest.rstrip("/"))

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
        """The same place, with every link on its path resolved."""
        return self if self.remote else Location(Path(os.path.realpath(self.uri)).as_posix())

    def above(self) -> list[Location]:
        """The folders on its path, nearest first, up to the file system's root or the bucket."""
        if not self.remote:
            return [Location(folder.as_posix()) for folder in Path(self.uri).parents]
        parts = self.uri.removeprefix(_S3).split("/")
        return [Location(_S3 + "/".join(parts[:length])) for length in range(len(parts) - 1, 0, -1)]

    def stamp(self) -> str:
        """Text that changes when the file does, found without reading it."""
        with self._explained():
            if self.remote:
                return str(_s3().info(self.uri)["ETag"])
            status = os.stat(self.uri)
            return f"{status.st_size} {status.st_mtime_ns}"

    def is_file(self) -> bool:
        with self._explained():
            if not self.remote:
                return os.path.isfile(self.uri)
            try:
                return bool(_s3().info(self.uri)["type"] == "file")
            except FileNotFoundError:
                return False

    def files(self, deep: bool = True) -> list[str]:
        """The sorted relative names of the files, by default at any depth; empty if the folder does not exist.

        Links to folders are not followed. For users' folders, see `data.listing`.
        """
        with self._explained():
            if self.remote:
                prefix = self.uri.removeprefix(_S3) + "/"
                keys = [key for key in _s3().find(self.uri, maxdepth=None if deep else 1) if key.startswith(prefix)]
                return sorted(key.removeprefix(prefix) for key in keys if not key.endswith("/"))
            if not os.path.isdir(self.uri):
                return []
            if not deep:
                return sorted(entry.name for entry in os.scandir(self.uri) if entry.is_file())
            return sorted(
                Path(folder, name).relative_to(self.uri).as_posix()
                for folder, _, names in os.walk(self.uri, onerror=_raise)
                for name in names
            )

    def read(self, limit: int | None = None) -> bytes:
        """The file's bytes, or the first `limit` of them."""
        with self._explained():
            if self.remote:
                return bytes(_s3().cat_file(self.uri, end=limit))
            with open(self.uri, "rb") as file:
                return file.read(limit)

    def read_text(self, limit: int | None = None) -> str:
        """The file as text; one of over `limit` bytes is refused unread."""
        content = self.read(None if limit is None else limit + 1)
        if limit is not None and len(content) > limit:
            raise UserError(f"{self} is over the limit of {limit:,} bytes.")
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise UserError(f"{self} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8').") from None

    @contextmanager
    def open(self, size: int | None = None, ahead: int = 0) -> Iterator[BinaryIO]:
        """Open to read. S3 is read far ahead; or, given the file's `size`, just `ahead` bytes beyond each read."""
        exact = {} if size is None else {"size": size, "cache_type": "readahead", "block_size": ahead}
        with self._explained(), _s3().open(self.uri, **exact) if self.remote else open(self.uri, "rb") as file:
            yield file

    def write(self, content: bytes | str) -> None:
        """Replace the file in one step: readers see the old content or the new, never a part."""
        data = as_bytes(content)
        with self._explained():
            if self.remote:
                _s3().pipe_file(self.uri, data)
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

    def append(self, content: str) -> None:
        """Add to a local file. S3 cannot."""
        with self._explained(), open(self.uri, "ab") as file:
            file.write(as_bytes(content))

    def remove(self) -> None:
        with self._explained(), suppress(FileNotFoundError):
            (_s3().rm_file if self.remote else os.remove)(self.uri)

    def reach(self) -> Location:
        """Fail within seconds, not after minutes of retries, on a wrong endpoint, bucket or secret."""
        if self.remote:
            from ifckt_ray import s3

            bucket, _, prefix = self.uri.removeprefix(_S3).partition("/")
            with self._explained():
                s3.impatient().call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)
        return self

    def check_writable(self) -> None:
        """Fail now, not after the work, if files cannot be put in this folder. Leaves nothing behind."""
        if self.reach().remote:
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

    @contextmanager
    def _explained(self) -> Iterator[None]:
        failures: tuple[type[Exception], ...] = (OSError,)
        if self.remote:
            from ifckt_ray import s3

            failures += s3.FAILURES
        try:
            yield
        except failures as error:
            raise UserError(f"{self}: {(self.remote and s3.cause(error)) or _cause(error)}") from None


def as_bytes(content: bytes | str) -> bytes:
    """As it is written to a file. A file's name within the text need not be valid Unicode."""
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def _raise(error: OSError) -> None:
    raise error


def _s3() -> Any:
    from ifckt_ray import s3  # s3fs takes a second to import

    return s3.patient()


def _cause(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "no such file. Check the path."
    return f"{getattr(error, 'strerror', None) or error}."
