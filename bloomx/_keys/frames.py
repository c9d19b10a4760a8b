"""Finds the reader for a dataframe library's column or table."""

import functools
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from bloomx._keys.arrow import Export, export, open_array, open_chunks
from bloomx._keys.arrow_lists import Lists, read_lists
from bloomx._keys.columns import Reader
from bloomx._keys.duckdb_types import as_declared
from bloomx._keys.libraries import is_subclass, library_of
from bloomx._keys.native import Batches

_READ_NATIVELY = ("pandas", "polars")


@functools.lru_cache(maxsize=64)
def opener_of(kind: type) -> Callable[[Any], Reader] | None:
    """What opens one of the libraries' own columns and tables, which need no unwrapping."""
    library = str(kind.__module__).partition(".")[0]
    if library in _READ_NATIVELY and is_subclass(library, kind, "Series", "DataFrame"):
        name = "open_column" if is_subclass(library, kind, "Series") else "open_table"
        opener: Callable[[Any], Reader] = getattr(_module_named(library), name)
        return opener
    if library != "pyarrow":
        return None
    if is_subclass(library, kind, "ChunkedArray", "Table"):
        return open_chunks
    return open_array if is_subclass(library, kind, "Array", "RecordBatch") else None


def open_frame(keys: object) -> Reader | None:
    """A reader for a native batch, or None if it is to be read as a plain iterable."""
    reader = library.open_keys(keys) if (library := _module_for(keys)) else None
    if reader is None and (arrow := _export(keys)):
        return arrow.columns()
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
    library = library_of(data)
    return _module_named(library) if library in _READ_NATIVELY else None


@functools.cache
def _module_named(library: str) -> Any:
    """The reader for pandas or Polars. It imports a library that the caller has loaded already."""
    return import_module(f"bloomx._keys.{library}_frames")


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
