"""Reads Polars data column by column: exporting a frame would first copy it to align its chunks."""

from collections.abc import Iterator

import polars as pl

from bloomx._keys.arrow import Export
from bloomx._keys.arrow_data import Stream
from bloomx._keys.columns import Column, Reader
from bloomx._keys.tables import no_columns, not_keys, zip_columns


def open_polars(data: object) -> Reader | None:
    if isinstance(data, pl.LazyFrame):
        raise TypeError(
            "a LazyFrame holds no keys yet: call collect(), or use bloomx.polars.is_in in the query"
        )
    if isinstance(data, pl.Expr):
        raise TypeError("an expression holds no keys yet: use bloomx.polars.is_in")
    if isinstance(data, pl.Series):
        return Reader(_read(data), len(data))
    if isinstance(data, pl.DataFrame):
        if data.height and not data.width:
            raise no_columns()
        return Reader(zip_columns([_read(part) for part in data.get_columns()]), data.height)
    return None


def _read(series: pl.Series) -> Iterator[Column]:
    if series.dtype == pl.Object:  # its export looks like 8-byte keys, but they are addresses
        raise not_keys(
            series.name, "Polars Objects", "cast it to a native type, or pass series.to_list()"
        )
    stream = Stream(series.__arrow_c_stream__())
    return Export(stream.field, stream).columns()
