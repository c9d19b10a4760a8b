"""Filters as Polars expressions, for lazy and streaming queries."""

from typing import TYPE_CHECKING

from bloomx._extras import require
from bloomx._filters.base import Filter
from bloomx._threads import thread_count

if TYPE_CHECKING:
    import polars as pl

__all__ = ["is_in"]


def is_in(filter: Filter, *columns: "str | pl.Expr", threads: int | None = None) -> "pl.Expr":
    """An expression that is true for the rows whose key may be in ``filter``.

    ``columns`` are names or expressions; several make one key together, as a tuple does. A null
    is a key like any other, so the result is never null. The filter is asked when the query
    runs, not when it is written.

    >>> import polars as pl
    >>> from bloomx.polars import is_in
    >>> wanted = bloomx.BloomFilter.from_keys([("ada", 1), ("bob", 2)], error_rate=1e-6)
    >>> visits = pl.LazyFrame({"name": ["ada", "ada", "bob"], "day": [1, 2, 2]})
    >>> visits.filter(is_in(wanted, "name", "day")).collect().rows()
    [('ada', 1), ('bob', 2)]
    """
    polars = require("polars", "polars")
    if not isinstance(filter, Filter):
        raise TypeError(f"is_in takes a bloomx filter first, not {type(filter).__name__}")
    if not columns:
        raise TypeError("is_in needs at least one column")
    for column in columns:
        if not isinstance(column, str | polars.Expr):
            raise TypeError(
                f"columns are names or expressions, each an argument, not {type(column).__name__}"
            )
    thread_count(threads)  # fail here, not deep inside a query

    def look_up(keys: "pl.Series") -> "pl.Series":
        found: pl.Series = polars.Series(filter.contains_many(keys, threads=threads))
        return found

    key, *others = (polars.col(part) if isinstance(part, str) else part for part in columns)
    if others or key.meta.has_multiple_outputs():
        # A struct's fields need distinct names, even if a column is given twice.
        key = polars.struct(key, *(part.name.prefix(f"{n}:") for n, part in enumerate(others)))
    expression: pl.Expr = key.map_batches(look_up, polars.Boolean, is_elementwise=True)
    return expression
