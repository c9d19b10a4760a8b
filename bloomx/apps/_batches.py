"""Cuts any batch into pieces that a filter can read, and from which single keys can be picked.

Filters only answer with masks. The tools also hand chosen keys to a store, a model or a report.
"""

import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from bloomx._extras import require
from bloomx._keys.arrow import checked_stream, is_stream
from bloomx._keys.duckdb_types import ROW_TYPES, is_faithful
from bloomx._keys.frames import open_frame
from bloomx._keys.native import Tables, has_arrow_interface, is_from, library_of, native
from bloomx._types import Keys, Mask
from bloomx.apps._plain_keys import (
    Rows,
    pick_arrow,
    pick_list,
    pick_numpy,
    pick_pandas,
    pick_polars,
)

PIECE_KEYS = 1 << 16
_BUFFERS = frozenset({bytearray, memoryview})


@dataclass(frozen=True)
class Piece:
    """Consecutive keys of a batch, still in the batch's own form."""

    keys: Any
    start: int
    pick: Callable[[Any, Rows], list[Any]]

    def __len__(self) -> int:
        return len(self.keys)

    def head(self, count: int) -> "Piece":
        return Piece(_slice(self.keys, 0, count), self.start, self.pick)

    def values(self, rows: Rows | None = None) -> list[Any]:
        """The keys at ``rows``, or all of them, each as a plain value."""
        return self.pick(self.keys, np.arange(len(self)) if rows is None else rows)

    def convert(self, function: Callable[[Any], Any], into: list[Any]) -> list[Any]:
        """Append ``function`` of each key to an empty list. An error gets the key's ``index``."""
        values = self.values()
        try:
            into.extend(map(function, values))
        except (TypeError, ValueError) as error:
            vars(error)["index"] = len(into)
            raise
        return into

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Makes an error's ``index`` count from the start of the batch, not of this piece."""
        try:
            yield
        except BaseException as error:
            if "index" in vars(error):
                vars(error)["index"] += self.start
                error.add_note(f"at index {vars(error)['index']:,} of the batch")
            raise


def pieces(keys: Keys) -> Iterator[Piece]:
    """The batch in order, at most PIECE_KEYS keys at a time."""
    if isinstance(keys, str | bytes | bytearray | memoryview):
        raise TypeError(f"expected a batch, not one {type(keys).__name__}: put it in a list")
    start = 0
    for part, pick in _parts(native(keys)):
        for at in range(0, len(part), PIECE_KEYS):
            yield Piece(_slice(part, at, at + PIECE_KEYS), start + at, pick)
        start += len(part)


def mask_by_piece(keys: Keys, answer: Callable[[Piece], Mask]) -> Mask:
    """The answers for all pieces, shaped as a filter would shape them."""
    keys, masks = native(keys), [np.zeros(0, bool)]
    for piece in pieces(keys):
        with piece.locating_errors():
            masks.append(answer(piece))
    return np.concatenate(masks).reshape(keys.shape if isinstance(keys, np.ndarray) else -1)


def convert_all(keys: Keys, function: Callable[[Any], Any]) -> list[Any]:
    """``function`` of every key."""
    results = []
    for piece in pieces(keys):
        with piece.locating_errors():
            results += piece.convert(function, [])
    return results


def _slice(keys: Any, start: int, stop: int) -> Any:
    return getattr(keys, "iloc", keys)[start:stop]


def _parts(keys: Any) -> Iterator[tuple[Any, Callable[[Any, Rows], list[Any]]]]:
    """Stretches of the batch that can be sliced, each with the way to pick from it."""
    if isinstance(keys, np.ndarray):
        yield (keys if np.ma.isMaskedArray(keys) else np.asarray(keys)).reshape(-1), pick_numpy
    elif is_from("pandas", keys, "Series", "DataFrame", "Index"):
        yield keys, pick_pandas
    elif is_from("polars", keys, "Series", "DataFrame"):
        yield keys, pick_polars
    elif isinstance(keys, Tables):
        yield from (part for table in keys.each() for part in _parts(table))
    elif has_arrow_interface(keys):
        yield from ((array, pick_arrow) for array in _arrow_arrays(keys))
    else:
        open_frame(keys)  # refuses a Polars expression
        iterator = iter(keys)
        if not isinstance(keys, list | tuple | range):  # it may fill one buffer again and again
            iterator = (bytes(key) if type(key) in _BUFFERS else key for key in iterator)
        yield from ((block, pick_list) for block in _lists(iterator))


def _lists(iterator: Iterator[Any]) -> Iterator[list[Any]]:
    while True:
        block: list[Any] = []
        try:
            block.extend(islice(iterator, PIECE_KEYS))
        except Exception:
            yield block  # the keys that came before the failure still count
            raise
        if not block:
            return
        yield block


def _arrow_arrays(keys: Any) -> Iterator[Any]:
    pyarrow = require("pyarrow", "arrow")
    if not is_stream(keys):
        yield pyarrow.array(keys)
        return
    if isinstance(keys, pyarrow.ChunkedArray):
        yield from keys.chunks
        return
    is_table, stream = True, keys
    if not is_from("pyarrow", keys, "Table", "RecordBatchReader") and library_of(keys) != "duckdb":
        is_table, stream = checked_stream(keys)
    if not is_table:
        yield from pyarrow.chunked_array(stream).chunks
        return
    types = keys.types if is_from("duckdb", keys, "DuckDBPyRelation") else None
    for batch in pyarrow.RecordBatchReader.from_stream(stream):
        rows = batch.to_struct_array()
        yield rows if types is None else _as_declared(rows, types)


def _as_declared(rows: Any, types: list[Any]) -> Any:
    """DuckDB's rows as the filters read them. Its export spells UUIDs out, for one."""
    pyarrow, columns = sys.modules["pyarrow"], rows.flatten()
    for at, declared in enumerate(types):
        if declared.id in ROW_TYPES:
            columns[at] = _as_declared(columns[at], [child for _, child in declared.children])
        elif declared.id == "uuid":
            packed = [key and uuid.UUID(str(key)).bytes for key in columns[at].to_pylist()]
            columns[at] = pyarrow.array(packed, pyarrow.uuid())
        elif declared.id == "hugeint" and hasattr(columns[at], "storage"):  # a lossless export
            columns[at] = columns[at].storage.view(pyarrow.decimal128(38, 0))
        elif not is_faithful(declared):
            raise TypeError(f"cast the {declared} column to HUGEINT, VARCHAR or BLOB")
    names = [field.name for field in rows.type]
    return pyarrow.StructArray.from_arrays(columns, names, mask=rows.is_null())
