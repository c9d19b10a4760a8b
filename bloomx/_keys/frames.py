"""Finds the reader for a dataframe library's column or table."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from bloomx._keys.arrow import Export, export
from bloomx._keys.arrow_lists import Lists, read_lists
from bloomx._keys.columns import Reader
from bloomx._keys.duckdb_types import as_declared
from bloomx._keys.libraries import library_of
from bloomx._keys.native import Batches

_READ_NATIVELY = ("pandas", "polars")


def open_frame(keys: object) -> Reader | None:
    """A reader for a native batch, or None if it is to be read as a plain iterable."""
    reader = library.open_keys(keys) if (library := _module_for(keys)) else None
    if reader is None and (arrow := _export(keys)):
        return Reader(arrow.columns(), arrow.length)
    return reader


def objects_in(data: object) -> Any:
    """The items of a column of Python objects, as something to slice; otherwise None."""
    return library.objects_in(data) if (library := _module_for(data)) else None


def open_lists(data: object) -> Lists | None:
    """Offsets and values for each chunk of an Arrow list column, or None for other data.

    Null lists are empty.
    """
    if isinstance(data, Batches):
        return _lists_of_each(data.each())
    arrow = _module_for(data).export_column(data) if library_of(data) == "pandas" else _export(data)
    return read_lists(arrow) if arrow else None


def _module_for(data: object) -> Any:
    """The reader for pandas or Polars. It imports a library that the caller has loaded already."""
    library = library_of(data)
    return import_module(f"bloomx._keys.{library}_frames") if library in _READ_NATIVELY else None


def _lists_of_each(tables: Iterator[Any]) -> Lists:
    for table in tables:
        if (lists := open_lists(table)) is None:
            raise TypeError("expected one column of Arrow or Polars lists")
        yield from lists


def _export(data: Any) -> Export | None:
    arrow = export(data)
    if arrow and library_of(data) == "duckdb" and hasattr(data, "types"):
        columns = tuple(map(as_declared, arrow.field.children, data.types))
        return arrow._replace(field=arrow.field._replace(children=columns))
    return arrow
