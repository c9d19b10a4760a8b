"""Asks the Bloom filters in a Parquet file about batches of keys."""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bloomx._engine.evaluator import Evaluator
from bloomx._errors import KeyTypeWarning, warn
from bloomx._files.locate import locate
from bloomx._threads import map_blocks
from bloomx._types import Counts, FilePath, Keys, Mask, Section
from bloomx.interop._parquet.file import read_filters
from bloomx.interop._parquet.kernel import UNRELATED, ValueKernel, probe
from bloomx.interop._parquet.keys import with_parquet_values

# A piece of a batch visits each filter in turn, so that both stay in the cache.
_PIECE_KEYS = 1 << 16
_PROBES_WORTH_THREADS = 1 << 21


class ParquetFilters:
    """The Bloom filters of one column of a Parquet file, one for each row group.

    ``path`` may also be a URL, or a seekable binary file, which is left open. ``column`` is a name,
    or a dotted path to a nested leaf such as ``"tags.list.element"``. The filters are read into
    memory at once, and a damaged one is a FormatError. Keys are converted to the column's type;
    whenever that leaves doubt, the answer is "maybe". Needs the ``arrow`` extra.

    >>> import pyarrow as pa, pyarrow.parquet as pq
    >>> pq.write_table(pa.table({"id": [5, 7]}), "t.parquet", bloom_filter_options={"id": True})
    >>> 7 in bloomx.interop.ParquetFilters("t.parquet", "id")
    True
    """

    def __init__(self, path: FilePath | BinaryIO, column: str) -> None:
        if not isinstance(column, str):
            raise TypeError(f"column must be a name, not {type(column).__name__}")
        with locate(path, use="read").open(seekable=True) as file:
            self._form, self._filters = read_filters(file, column)
        self._column = column

    @property
    def num_row_groups(self) -> int:
        """The number of row groups in the file."""
        return len(self._filters)

    @property
    def num_filters(self) -> int:
        """The number of row groups that have a filter. The others may hold any key."""
        return len(self._present())

    @property
    def nbytes(self) -> int:
        """The bytes that the filters take in memory."""
        return sum(map(len, self._present()))

    def __contains__(self, key: object, /) -> bool:
        return bool(self.contains_many([key], threads=1)[0])

    def contains_many(self, keys: Keys, *, threads: int | None = None) -> Mask:
        """For each key, whether the file may hold it. False is certain.

        >>> import pyarrow as pa, pyarrow.parquet as pq
        >>> pq.write_table(pa.table({"id": [5, 7]}), "t.parquet", bloom_filter_options={"id": True})
        >>> bloomx.interop.ParquetFilters("t.parquet", "id").contains_many([5, 6, None]).tolist()
        [True, False, True]
        """
        hashes, filters = self._hash(keys, threads), self._present()
        if len(filters) < len(self._filters):
            return np.ones(hashes.shape, np.bool_)
        found = np.zeros(hashes.shape, np.bool_)
        pieces = zip(_pieces(hashes), _pieces(found.view(np.uint8)), strict=True)

        def probe_piece(piece: tuple[Counts, Section]) -> None:
            for blocks in filters:
                probe(blocks, *piece)

        list(map_blocks(probe_piece, pieces, _worth_threads(hashes.size * len(filters), threads)))
        return found

    def row_groups(self, keys: Keys, *, threads: int | None = None) -> list[int]:
        """The indices of the row groups that may hold any of the keys, in ascending order.

        >>> import pyarrow as pa, pyarrow.parquet as pq
        >>> table, options = pa.table({"id": [5, 7, 9]}), {"id": True}
        >>> pq.write_table(table, "t.parquet", row_group_size=1, bloom_filter_options=options)
        >>> bloomx.interop.ParquetFilters("t.parquet", "id").row_groups([9, 5, 6])
        [0, 2]
        """
        hashes = self._hash(keys, threads)
        pieces = _pieces(hashes)

        def is_worth_reading(blocks: Section | None) -> bool:
            return any(blocks is None or _holds_any(blocks, piece) for piece in pieces)

        threads = _worth_threads(hashes.size * len(self._filters), threads)
        worth = map_blocks(is_worth_reading, self._filters, threads)
        return [group for group, is_worth in enumerate(worth) if is_worth]

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} of {self._column!r}, in {self.num_filters:,} of "
            f"{self.num_row_groups:,} row groups, {self.nbytes:,} bytes>"
        )

    def _present(self) -> list[Section]:
        return [blocks for blocks in self._filters if blocks is not None]

    def _hash(self, keys: Keys, threads: int | None) -> Counts:
        if self._form.storage in ("decimal", "fixed decimal", "time of day", "opaque"):
            keys = with_parquet_values(keys)
        hashes = Evaluator(ValueKernel(*self._form)).values(keys, threads)
        if hashes.size and hashes.max() == UNRELATED:
            warn(
                f"column {self._column!r} has another type than the keys, so every answer is "
                '"maybe"; convert them ("17" is not 17, and a plain number is not a time)',
                KeyTypeWarning,
            )
        return hashes


def _pieces(array: NDArray[Any]) -> list[NDArray[Any]]:
    flat = array.reshape(-1)
    return [flat[start : start + _PIECE_KEYS] for start in range(0, len(flat), _PIECE_KEYS)]


def _holds_any(blocks: Section, hashes: Counts) -> bool:
    found = np.zeros(len(hashes), np.bool_)
    probe(blocks, hashes, found.view(np.uint8))
    return bool(found.any())


def _worth_threads(probes: int, threads: int | None) -> int | None:
    return threads if probes >= _PROBES_WORTH_THREADS else 1
