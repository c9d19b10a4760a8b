"""Finds the reader for a dataframe library's column or table."""

import functools
from typing import Any

from bloomx._keys.arrow import Export, export
from bloomx._keys.arrow_data import Field
from bloomx._keys.arrow_lists import Lists, read_lists
from bloomx._keys.arrow_types import UINT128, UUID
from bloomx._keys.columns import Reader


def open_frame(keys: object) -> Reader | None:
    """A reader for ``keys``, or None if they are to be read as a plain iterable."""
    library, reader = _library(keys), None
    # Each import is of a library that the caller has loaded already.
    if library == "pandas":
        from bloomx._keys.pandas_frames import open_pandas

        reader = open_pandas(keys)
    elif library == "polars":
        from bloomx._keys.polars_frames import open_polars

        reader = open_polars(keys)
    if reader is not None:
        return reader
    if arrow := _export(keys):
        return Reader(arrow.columns(), arrow.length)
    package, name = str(type(keys).__module__).partition(".")[0], type(keys).__name__
    # Iterating would give the names of the columns, or lazy scalars.
    if name == "DataFrame" or (package, name) == ("dask", "Array"):
        raise TypeError(
            f"a {package} {name} cannot be read directly: "
            "convert it to pandas or Arrow, or for Dask use bloomx.dask"
        )
    return None


def open_lists(data: object) -> Lists | None:
    """Offsets and values for each chunk of an Arrow list column, or None for other data.

    Null lists are empty.
    """
    library = _library(data)
    if library == "pandas":
        from bloomx._keys.pandas_frames import export_pandas

        arrow = export_pandas(data)
    else:
        arrow = _export(data)
    return read_lists(arrow) if arrow else None


def _library(data: object) -> str | None:
    kind: type = type(data)
    return _class_library(kind)


@functools.lru_cache(maxsize=64)
def _class_library(kind: type) -> str | None:
    roots = (str(base.__module__).partition(".")[0].lstrip("_") for base in kind.__mro__)
    return next((root for root in roots if root in ("pandas", "polars", "duckdb")), None)


def _export(data: Any) -> Export | None:
    arrow = export(data)
    if arrow and _library(data) == "duckdb" and hasattr(data, "types"):
        columns = tuple(map(_as_declared, arrow.field.children, data.types))
        return arrow._replace(field=arrow.field._replace(children=columns))
    return arrow


def _as_declared(field: Field, declared: Any) -> Field:
    """Restore what DuckDB's export drops: it spells UUIDs out, and gives UHUGEINT a sign."""
    if declared.id == "uuid":
        return field._replace(extension=UUID)
    if declared.id == "uhugeint":
        return field._replace(format=UINT128, extension="", extension_metadata="")
    if declared.id == "bit":  # its bytes are DuckDB's own encoding
        return field._replace(extension="arrow.opaque")
    if declared.id in ("struct", "list", "array"):
        types = (child for _, child in declared.children)
        return field._replace(children=tuple(map(_as_declared, field.children, types)))
    return field
