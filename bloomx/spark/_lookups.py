"""Asks a broadcast filter in a column expression."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from bloomx._extras import require
from bloomx._filters.base import Filter
from bloomx._filters.expiring.base import ExpiringFilter
from bloomx.spark._padding import contains_padded_or_not
from bloomx.spark._requirements import context_of, has_key_type

if TYPE_CHECKING:
    from pyspark import Broadcast
    from pyspark.sql import Column


def is_in(filter: Filter, *columns: "str | Column") -> "Column":
    """A column that is true for the rows whose key may be in ``filter``.

    ``columns`` are names or columns; several make one key together, as a tuple does. A null is a
    key like any other, so the result is never null. The answers are those of the filter at the
    time of this call: a copy is broadcast, which each executor fetches once. Text that ends in
    spaces, as a ``char(n)`` does, is also asked without them; for an ``ExactSet``, it is an error
    if that changes the answer and the column may be one.

    >>> from pyspark.sql import SparkSession
    >>> wanted = bloomx.BloomFilter.from_keys([2, 3, 5], error_rate=1e-6)
    >>> ids = SparkSession.builder.getOrCreate().range(5)
    >>> ids.where(bloomx.spark.is_in(wanted, "id")).collect()
    [Row(id=2), Row(id=3)]
    """
    sql, functions = require("pyspark.sql", "spark"), require("pyspark.sql.functions", "spark")
    if not isinstance(filter, Filter):
        raise TypeError(f"is_in takes a bloomx filter first, not {type(filter).__name__}")
    if not columns:
        raise TypeError("is_in needs at least one column")
    for column in columns:
        if not isinstance(column, str | sql.Column):
            raise TypeError(
                f"columns are names or Columns, each an argument, not {type(column).__name__}"
            )
    broadcast = context_of(sql.SparkSession.active()).broadcast(_Snapshot(filter))
    parts = [functions.col(part) if isinstance(part, str) else part for part in columns]
    found = functions.arrow_udf(_asking(broadcast), "boolean")(*parts)
    for number, (part, given) in enumerate(zip(parts, columns, strict=True), 1):
        found &= has_key_type(part, given if isinstance(given, str) else number, len(parts))
    named: Column = found.alias("is_in")
    return named


def _asking(broadcast: "Broadcast[Any]") -> Callable[..., Any]:
    require("pyarrow", "spark")
    import pyarrow as pa

    def look_up(*parts: pa.Array) -> pa.Array:  # Spark picks the kind of function by these hints
        keys = pa.record_batch(list(parts), [f"part_{number}" for number in range(len(parts))])
        return pa.array(contains_padded_or_not(broadcast.value, keys))

    return look_up


class _Snapshot:
    """Unpickles as a copy of the filter, whose answers never change.

    A broadcast uses plain pickle, which cannot carry a subclass that a script or notebook defines.
    """

    def __init__(self, filter: Filter) -> None:
        copy = filter.copy()  # the pickle of a shared filter would only name its file
        if isinstance(copy, ExpiringFilter):
            copy.clock = partial(float, copy.clock())  # or a retried task could answer otherwise
        self._pickled = require("pyspark.cloudpickle", "spark").dumps(copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._pickled,)
