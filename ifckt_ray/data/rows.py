"""Reads single rows of shards. On S3 a row is one ranged request, once its shard's footer is known."""

import io
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from cachetools import LRUCache, cached

from ifckt_ray.utils import Location, UserError
from ifckt_ray.utils.storage import read_ranges

ROW_CACHE_BYTES = 256 << 20
"""The size of each process's cache of rows from S3."""
FOOTER_CACHE_ROWS = 1 << 17
"""A footer's memory grows with its rows, and a shard of large images has few."""


class Row(NamedTuple):
    """Some columns of one row. A shard is named after its content, so a cached row is never stale."""

    file: Location
    size: int
    number: int
    columns: tuple[str, ...]


remembered = LRUCache[Row, pa.Table](ROW_CACHE_BYTES, pa.Table.get_total_buffer_size)
_lock = threading.Lock()


def read_row(row: Row) -> pa.Table:
    if row.file.remote:
        return fetch_rows([row])[row]
    start, stop = _span(row)
    return _parsed(row, row.file.read(stop - start, start))


def fetch_rows(rows: Iterable[Row]) -> dict[Row, pa.Table]:
    """Read rows from S3 through the cache. The requests go out together, so their delays do not add up."""
    with _lock:
        tables = {row: remembered.get(row) for row in rows}
    missing = [row for row, table in tables.items() if table is None]
    for row, content in zip(missing, read_ranges([(row.file, *_span(row)) for row in missing]), strict=True):
        tables[row] = table = _parsed(row, content)
        with _lock:
            if table.get_total_buffer_size() <= ROW_CACHE_BYTES:
                remembered[row] = table
    return tables


@cached(LRUCache(FOOTER_CACHE_ROWS, lambda footer: footer.num_rows), lock=threading.Lock())
def footer_of(file: Location, size: int) -> pq.FileMetaData:
    with file.open(size) as handle, _damage_named(file):
        return pq.read_metadata(handle)


def _span(row: Row) -> tuple[int, int]:
    """Return where the row's columns start and stop in the file."""
    footer = footer_of(row.file, row.size)
    every = map(footer.row_group(row.number).column, range(footer.num_columns))
    chunks = [chunk for chunk in every if chunk.path_in_schema.partition(".")[0] in row.columns]
    return chunks[0].data_page_offset, chunks[-1].data_page_offset + chunks[-1].total_compressed_size


def _parsed(row: Row, content: bytes) -> pa.Table:
    """Arrow gets the bytes, and not the opened file, for which s3fs would first ask for its ETag."""
    excerpt, footer = _Excerpt(content, _span(row)[0]), footer_of(row.file, row.size)
    with _damage_named(row.file):
        shard = pq.ParquetFile(excerpt, metadata=footer, pre_buffer=False, page_checksum_verification=True)
        return shard.read_row_group(row.number, row.columns, use_threads=False)


class _Excerpt(io.BytesIO):
    """Some of a file's bytes, at the positions that they have in the file."""

    def __init__(self, content: bytes, start: int) -> None:
        super().__init__(content)
        self._start = start

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        return super().seek(position - (self._start if whence == io.SEEK_SET else 0), whence) + self._start

    def tell(self) -> int:
        return super().tell() + self._start


@contextmanager
def _damage_named(file: Location) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and (error.errno or error.__cause__):
            raise  # the storage failed, not the file
        raise UserError(f"{file} is damaged ({error}). Ingest the data set again.") from None
