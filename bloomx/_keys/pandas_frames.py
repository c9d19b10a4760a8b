"""Reads pandas data from its own storage.

pandas' Arrow export is no use here: it needs pyarrow, copies, refuses mixed objects and repeated
names, and adds the index as a column.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bloomx._keys import times
from bloomx._keys.arrays import array_column
from bloomx._keys.arrow import Export, export, read_stream
from bloomx._keys.arrow_data import ChunkReader
from bloomx._keys.arrow_indirect import DictionaryColumn, ValidityColumn
from bloomx._keys.columns import Column, Reader
from bloomx._keys.iterables import object_reader
from bloomx._keys.tables import no_columns, not_keys, row_ranges, rows_at_once, zip_columns

_COLUMNS = (pd.Series, pd.Index, pd.api.extensions.ExtensionArray)
_TYPED = (pd.ArrowDtype, pd.StringDtype, pd.PeriodDtype, pd.IntervalDtype)
_NUMPY = (np.ndarray, pd.arrays.NumpyExtensionArray)
_ARROW = pd.arrays.ArrowExtensionArray
_NULLABLE = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
_LABELLED = (pd.Series, pd.Index)


def open_keys(data: Any) -> Reader | None:
    if isinstance(data, pd.DataFrame):
        return open_table(data)
    if isinstance(data, pd.MultiIndex):
        step = rows_at_once(data.nlevels)
        parts = [
            _read_coded(codes, level, level.name, step)
            for codes, level in zip(data.codes, data.levels, strict=True)
        ]
        return Reader(zip_columns(parts), len(data))
    if isinstance(data, pd.RangeIndex):  # asking for its array would fill and keep one
        ranges = row_ranges(data[:], rows_at_once(1))
        return Reader((array_column(rows.to_numpy()) for rows in ranges), len(data))
    return open_column(data) if isinstance(data, _COLUMNS) else None


def open_column(data: Any) -> Reader:
    array, name = _storage(data), getattr(data, "name", None)
    columns = _in_place(array, name) or _read(array, name, rows_at_once(1))
    return columns if type(columns) is ChunkReader else Reader(columns, len(array))


def open_table(frame: Any) -> Reader:
    if len(frame) and not frame.shape[1]:
        raise no_columns()
    step = rows_at_once(frame.shape[1])
    if hasattr(frame, "_iter_column_arrays"):  # a Series of each takes longer than ten rows do
        arrays = frame._iter_column_arrays()
    else:
        arrays = (_storage(column) for _, column in frame.items())
    parts = [_read(array, name, step) for name, array in zip(frame.columns, arrays, strict=True)]
    return Reader(zip_columns(parts), len(frame))


def export_column(data: Any) -> Export | None:
    """The Arrow data behind a column or a frame of one column, if that is how it is stored."""
    array = _only_column(data)
    is_arrow = array is not None and isinstance(array.dtype, pd.ArrowDtype)
    return export(array.__arrow_array__()) if is_arrow else None


def objects_in(data: Any) -> NDArray[np.object_] | None:
    array = _only_column(data)
    values = array.categories if isinstance(array, pd.Categorical) else array
    is_typed = values is None or isinstance(values.dtype, _TYPED)
    return None if is_typed or values.dtype.kind != "O" else np.asarray(array, object)


def _only_column(data: Any) -> Any:
    if isinstance(data, pd.DataFrame) and data.shape[1] == 1:
        data = data.iloc[:, 0]
    is_stored = isinstance(data, _COLUMNS) and not isinstance(data, pd.MultiIndex | pd.RangeIndex)
    return _storage(data) if is_stored else None


def _storage(data: Any) -> Any:
    """A NumPy array or an extension array. The public ways to it take longer than ten keys do."""
    if not isinstance(data, _LABELLED):
        return data
    values = getattr(data, "_values", None)
    return data.array if values is None else values


def _read(array: Any, name: object, step: int) -> Iterable[Column]:
    """One column, in place where possible and otherwise ``step`` rows at a time."""
    if (columns := _in_place(array, name)) is not None:
        return columns
    if isinstance(array, _NUMPY):
        return object_reader(np.asarray(array))
    if isinstance(array.dtype, pd.PeriodDtype):
        raise not_keys(name, "periods", "convert it with to_timestamp() or astype(str)")
    if isinstance(array.dtype, pd.IntervalDtype):
        raise not_keys(name, "intervals", "use its left and right ends as two columns")
    if isinstance(array, pd.Categorical):
        return _read_coded(array.codes, array.categories, name, step)
    if isinstance(array, _NULLABLE):
        dtype = array.dtype.numpy_dtype
        return (
            _masked(rows.to_numpy(dtype, na_value=dtype.type(0)), rows.isna())
            for rows in row_ranges(array, step)
        )
    if isinstance(array, pd.arrays.SparseArray) and array.dtype.subtype.kind != "O":
        return map(_densified, row_ranges(array, step))
    return (column for rows in row_ranges(array, step) for column in object_reader(list(rows)))


def _in_place(array: Any, name: object) -> Iterable[Column] | None:
    if isinstance(array, _NUMPY):
        values = np.asarray(array)
        return None if values.dtype.kind == "O" else [array_column(values)]
    if isinstance(array, _ARROW):
        chunks = array.__arrow_array__()
        return read_stream(chunks, len(chunks), "smun", "" if name is None else str(name))
    if isinstance(array, pd.arrays.DatetimeArray):
        zone = array.tz
        column = array_column(np.asarray(array if zone is None else array.tz_convert(None)))
        return [column.typed(partial(times.moment, array.unit, zone, True))]
    if isinstance(array, pd.arrays.TimedeltaArray):
        return [array_column(np.asarray(array)).typed(partial(times.duration, array.unit, True))]
    return None


def _read_coded(codes: NDArray[Any], entries: Any, name: object, step: int) -> Iterable[Column]:
    """The entries of an index at ``codes``, where -1 is a missing value."""
    if isinstance(entries, pd.RangeIndex):
        return (
            _masked(entries.start + entries.step * rows.astype(np.int64), rows < 0)
            for rows in row_ranges(codes, step)
        )
    array = entries.to_flat_index().array
    _read(array[:0], name, step)  # refuses a type that holds no keys before any key is used
    columns = list(_in_place(array, name) or ())
    if len(columns) == 1:
        ranges = [codes] if codes.flags.c_contiguous else row_ranges(codes, step)
        return (DictionaryColumn(columns[0], np.ascontiguousarray(rows)) for rows in ranges)
    return (
        column
        for rows in row_ranges(codes, step)
        for column in _read(array.take(rows, allow_fill=True), name, step)
    )


def _densified(sparse: Any) -> Column:
    # to_dense would turn integers into floats if the gaps are missing values.
    values, stored = np.zeros(len(sparse), sparse.dtype.subtype), sparse.sp_index.indices
    missing = np.full(len(sparse), pd.isna(sparse.fill_value))
    if not pd.isna(sparse.fill_value):
        values[:] = sparse.fill_value
    values[stored], missing[stored] = sparse.sp_values, False
    return _masked(values, missing)


def _masked(values: NDArray[Any], missing: NDArray[np.bool_]) -> Column:
    if not missing.any():
        return array_column(values)
    return ValidityColumn(array_column(values), np.packbits(~missing, bitorder="little"), 0)
