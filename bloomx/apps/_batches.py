"""Cuts any batch into pieces that a filter can read, and from which single keys can be picked.

Filters only answer with masks. The tools also hand chosen keys to a store, a model or a report.
"""

import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bloomx._extras import require
from bloomx._keys.frames import open_frame
from bloomx._types import Keys, Mask

PIECE_KEYS = 1 << 16
Rows: TypeAlias = NDArray[np.intp]

_PLAIN_TYPES = frozenset({str, bytes, int, bool, type(None)})
_BUFFERS = frozenset({bytearray, memoryview})
_DAY_NS = 86_400 * 10**9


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
        """The keys at ``rows``, or all of them, each as :func:`plain` gives it."""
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
    for part, pick in _parts(keys):
        for at in range(0, len(part), PIECE_KEYS):
            yield Piece(_slice(part, at, at + PIECE_KEYS), start + at, pick)
        start += len(part)


def mask_by_piece(keys: Keys, answer: Callable[[Piece], Mask]) -> Mask:
    """The answers for all pieces, shaped as a filter would shape them."""
    masks = [np.zeros(0, bool)]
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


def plain(key: Any) -> Any:
    """The same key as a hashable built-in value: None if missing, an int if whole."""
    if type(key) in _PLAIN_TYPES:
        return key
    if isinstance(key, tuple):
        if type(key) is not tuple and _is_from("pyarrow", key, "MonthDayNano"):
            return _plain_interval(*key)
        return plain(key[0]) if len(key) == 1 else tuple(map(plain, key))
    if isinstance(key, bytes | bytearray | memoryview):
        return bytes(memoryview(key))
    if isinstance(key, np.str_):  # an array of it would drop trailing NULs
        return str.__str__(key)
    if isinstance(key, float | np.floating):
        if key != key:
            return None
        return int(key) if key.is_integer() and abs(float(key)) < 2**63 else float(key)
    if isinstance(key, np.datetime64 | np.timedelta64):
        return _plain_time(key)
    if isinstance(key, np.generic):
        return _pick_numpy(np.array([key]), np.arange(1))[0]
    if _is_from("pyarrow", key, "Scalar"):
        return _pick_arrow(sys.modules["pyarrow"].repeat(key, 1), np.arange(1))[0]
    pandas = sys.modules.get("pandas")
    if key is np.ma.masked or (pandas and (key is pandas.NA or key is pandas.NaT)):
        return None
    return key


def _slice(keys: Any, start: int, stop: int) -> Any:
    return getattr(keys, "iloc", keys)[start:stop]


def _plain_time(time: Any) -> Any:
    """NumPy's ``item`` gives a bare count of ticks for what ``datetime`` cannot hold."""
    for exact in (time, time.astype(f"{time.dtype.kind}8[us]")):
        if not isinstance(exact.item(), int) and (exact is time or exact == time):
            return exact.item()
    return time


def _plain_interval(months: int, days: int, nanoseconds: int) -> Any:
    if months:
        raise ValueError("a duration in months has no fixed length: use days")
    total = days * _DAY_NS + nanoseconds
    return _plain_time(
        np.timedelta64(total, "ns") if total % 1000 else np.timedelta64(total // 1000, "us")
    )


def _all_plain(values: list[Any]) -> list[Any]:
    return values if _PLAIN_TYPES.issuperset(map(type, values)) else list(map(plain, values))


def _zip_parts(columns: list[list[Any]]) -> list[Any]:
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


def _with_nulls(values: list[Any], is_null: Any) -> list[Any]:
    """A null struct is the missing key, and not a row of missing parts."""
    for at in np.flatnonzero(is_null).tolist():
        values[at] = None
    return values


def _is_from(library: str, keys: object, *class_names: str) -> bool:
    module = sys.modules.get(library)
    return bool(module) and isinstance(keys, tuple(getattr(module, name) for name in class_names))


def _parts(keys: Any) -> Iterator[tuple[Any, Callable[[Any, Rows], list[Any]]]]:
    """Stretches of the batch that can be sliced, each with the way to pick from it."""
    if isinstance(keys, np.ndarray):
        yield (keys if np.ma.isMaskedArray(keys) else np.asarray(keys)).reshape(-1), _pick_numpy
    elif _is_from("pandas", keys, "Series", "DataFrame", "Index"):
        yield keys, _pick_pandas
    elif _is_from("polars", keys, "Series", "DataFrame"):
        yield keys, _pick_polars
    elif hasattr(keys, "__arrow_c_array__") or hasattr(keys, "__arrow_c_stream__"):
        yield from ((array, _pick_arrow) for array in _arrow_arrays(keys))
    else:
        open_frame(keys)  # refuses another library's table, which iterates over its column names
        iterator = iter(keys)
        if not isinstance(keys, list | tuple | range):  # it may fill one buffer again and again
            iterator = (bytes(key) if type(key) in _BUFFERS else key for key in iterator)
        yield from ((block, _pick_list) for block in _lists(iterator))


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
    if hasattr(keys, "__arrow_c_array__"):
        yield pyarrow.array(keys)
        return
    if isinstance(keys, pyarrow.ChunkedArray):
        yield from keys.chunks
        return
    try:
        batches = pyarrow.RecordBatchReader.from_stream(keys)
    except pyarrow.ArrowInvalid:  # a column, not a table
        yield from pyarrow.chunked_array(keys).chunks
    else:
        types = keys.types if _is_from("duckdb", keys, "DuckDBPyRelation") else None
        for batch in batches:
            rows = batch.to_struct_array()
            yield rows if types is None else _as_declared(rows, types)


def _as_declared(rows: Any, types: list[Any]) -> Any:
    """DuckDB's rows as the filters read them. Its export spells UUIDs out, for one."""
    pyarrow, columns = sys.modules["pyarrow"], rows.flatten()
    for at, declared in enumerate(types):
        if declared.id in ("uhugeint", "bit"):
            raise TypeError(f"cast the {declared} column to HUGEINT, VARCHAR or BLOB")
        if declared.id == "struct":
            columns[at] = _as_declared(columns[at], [child for _, child in declared.children])
        elif declared.id == "uuid":
            packed = [key and uuid.UUID(str(key)).bytes for key in columns[at].to_pylist()]
            columns[at] = pyarrow.array(packed, pyarrow.uuid())
    names = [field.name for field in rows.type]
    return pyarrow.StructArray.from_arrays(columns, names, mask=rows.is_null())


def _pick_list(keys: list[Any], rows: Rows) -> list[Any]:
    every = len(rows) == len(keys)  # rows ascend, without repeats
    return _all_plain(keys if every else list(map(keys.__getitem__, rows.tolist())))


def _pick_numpy(keys: Any, rows: Rows) -> list[Any]:
    if keys.dtype.names:
        return _zip_parts([_pick_numpy(keys[name], rows) for name in keys.dtype.names])
    values = list(keys[rows]) if keys.dtype.kind in "mM" else keys[rows].tolist()
    return values if keys.dtype.kind in "biuSUV" else _all_plain(values)


def _pick_pandas(keys: Any, rows: Rows) -> list[Any]:
    if keys.ndim == 2:
        return _zip_parts([_pick_pandas(column, rows) for _, column in keys.items()])
    if _is_from("pandas", keys.dtype, "ArrowDtype") and keys.dtype.type is dict:  # a struct
        return _pick_arrow(keys.array.__arrow_array__().combine_chunks(), rows)
    return _all_plain(keys.take(rows).tolist())


def _pick_polars(keys: Any, rows: Rows) -> list[Any]:
    if _is_from("polars", keys, "DataFrame"):
        return _zip_parts([_pick_polars(column, rows) for column in keys.get_columns()])
    if _is_from("polars", keys.dtype, "Struct"):
        parts = _pick_polars(keys.struct.unnest(), rows)
        return _with_nulls(parts, keys.is_null().to_numpy()[rows])
    if getattr(keys.dtype, "time_unit", None) == "ns":  # to_list would drop the nanoseconds
        times = _pick_numpy(keys.to_numpy(), rows)
        if not getattr(keys.dtype, "time_zone", None):
            return times
        return [time.replace(tzinfo=UTC) if type(time) is datetime else time for time in times]
    return _all_plain(keys.gather(rows).to_list())


def _pick_arrow(keys: Any, rows: Rows) -> list[Any]:
    if _is_from("pyarrow", keys, "StructArray"):
        parts = _zip_parts([_pick_arrow(column, rows) for column in keys.flatten()])
        return _with_nulls(parts, np.asarray(keys.is_null())[rows])
    try:
        return _all_plain(keys.take(rows).to_pylist())
    except NotImplementedError:  # Arrow cannot take from every layout
        return _pick_list(keys.to_pylist(), rows)
    except OverflowError:  # a time that datetime cannot hold
        return _pick_numpy(keys.to_numpy(zero_copy_only=False), rows)
