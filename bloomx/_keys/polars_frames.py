"""Reads Polars data, avoiding the exports that would copy it whole."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

import polars as pl

from bloomx._keys.arrow_data import ChunkReader, Stream
from bloomx._keys.arrow_types import POLARS_OBJECTS, coded_column, decoder
from bloomx._keys.columns import Column, Reader
from bloomx._keys.tables import no_columns, not_keys, row_ranges, rows_at_once, zip_columns

_LEAST_CODED_ROWS = 10_000  # fewer do not pay for the further calls into Polars


def open_keys(data: object) -> Reader | None:
    if isinstance(data, pl.Expr):
        raise TypeError("an expression holds no keys yet: use bloomx.polars.is_in")
    if isinstance(data, pl.Series):
        return open_column(data)
    return open_table(data) if isinstance(data, pl.DataFrame) else None


def open_column(series: pl.Series) -> Reader:
    stream = Stream(series.__arrow_c_stream__())  # which converts nothing yet
    field = stream.field
    # Categories, structs and Objects. The field is quicker to ask than the dtype.
    if field.dictionary or field.children or field.format[0] == "w":
        return Reader(_read_by_dtype(series, stream), series.len())
    return ChunkReader(decoder, field, "", stream, series.len())


def open_table(frame: pl.DataFrame) -> Reader:
    if frame.height and not frame.width:
        raise no_columns()
    return Reader(_read_frame(frame), frame.height)


def objects_in(data: Any) -> Any:
    if isinstance(data, pl.DataFrame) and data.width == 1:
        data = data.to_series()
    return data if isinstance(data, pl.Series) and data.dtype == pl.Object else None


def _read_frame(frame: pl.DataFrame) -> Iterator[Column]:
    # In ranges, as taking out a literal column fills it; and column by column, as exporting a
    # frame copies it to align its chunks.
    for rows in row_ranges(frame, rows_at_once(frame.width)):
        yield from zip_columns([open_column(series) for series in rows.get_columns()])


def _read_by_dtype(series: pl.Series, stream: Stream) -> Iterable[Column]:
    if (dtype := series.dtype) == pl.Object:
        raise not_keys(series.name, *POLARS_OBJECTS)
    exported = _without_categories(dtype)
    if exported == dtype:
        return ChunkReader(decoder, stream.field, "", stream, series.len())
    if exported == pl.String and (coded := _coded(series)) is not None:
        return coded
    step = rows_at_once(len(exported.fields) if isinstance(exported, pl.Struct) else 1)
    return (
        column for rows in row_ranges(series, step) for column in open_column(rows.cast(exported))
    )


def _without_categories(dtype: Any) -> Any:
    """Exporting categories copies the codes, and for each chunk every category there is."""
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _without_categories(field.dtype) for field in dtype.fields})
    is_large_enum = isinstance(dtype, pl.Enum) and len(dtype.categories) > 4096
    return pl.String if is_large_enum or isinstance(dtype, pl.Categorical) else dtype


def _coded(series: pl.Series) -> Iterator[Column] | None:
    """Categories by their codes, unless there are too many of them for so few rows."""
    if len(series) < _LEAST_CODED_ROWS:
        return None
    codes = series.to_physical()
    count = 1 + cast(int, codes.max() or 0)
    if 2 * count > len(series) - series.null_count():
        return None
    names = pl.int_range(count, dtype=pl.Int64, eager=True).cast(codes.dtype).cat.to(series.dtype)
    (entries,) = open_column(names.cast(pl.String).rechunk())
    stream = Stream(codes.__arrow_c_stream__())
    return (coded_column(entries, stream.field, chunk) for chunk in stream if chunk.length)
