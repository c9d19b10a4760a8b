"""Filters as functions in DuckDB's SQL.

Statements go through ``connection.sql``, as ``execute`` would discard the caller's pending result.
"""

import uuid
import weakref
from typing import TYPE_CHECKING, Any

from bloomx._extras import require
from bloomx._filters.base import Filter
from bloomx._keys.duckdb_vectors import FAITHFUL, VectorLookup

if TYPE_CHECKING:
    import duckdb

__all__ = ["register"]

# DuckDB lists no function of these names, but its parser takes them for its own, even in quotes.
_SYNTAX = {b"construct_array", b"date", b"ifnull", b"try", b"unlist", b"unpack"}
_MOST_ARGUMENTS = 64  # a macro needs an overload for each number of them


class _Function:
    """What stands behind one name on one connection: two callbacks, and macros that use them."""

    def __init__(self, connection: object) -> None:
        self.prefix = ""
        self.lookup = VectorLookup()
        self._methods = self.lookup.number_of, self.lookup.find  # DuckDB only borrows them
        weakref.finalize(connection, self.lookup.ask, None).atexit = False

    def create_callbacks(self, connection: Any) -> None:
        self.prefix = f"bloomx_{uuid.uuid4().hex}"  # all connections to a database share the names
        number_of, find = self._methods
        connection.create_function(f"{self.prefix}_type", number_of, ["VARCHAR"], "INTEGER")
        connection.create_function(
            f"{self.prefix}_find",
            find,
            return_type="BOOLEAN",
            type="arrow",
            null_handling="special",
            side_effects=True,  # or a plan would keep its answers for constants
        )

    def create_macros(self, connection: Any, name: str) -> None:
        """The planner works out the type's number, and keeps only one branch."""
        number, find = f"{self.prefix}_type(typeof(key))", f"{self.prefix}_find"
        compact = "replace_type(key, NULL::UUID, NULL::UHUGEINT)"  # or UUIDs come as text
        connection.sql(
            f"CREATE OR REPLACE TEMP MACRO {self.prefix}(key) AS CASE {number} "
            f"WHEN {FAITHFUL} THEN {find}(key) ELSE {find}({compact}, {number}) END"
        )
        overloads, parts = [f"(key) AS {self.prefix}(key)"], "k1"
        for count in range(2, _MOST_ARGUMENTS + 1):
            parts += f", k{count}"
            overloads.append(f"({parts}) AS {self.prefix}(row({parts}))")
        quoted = name.replace('"', '""')
        connection.sql(f'CREATE OR REPLACE TEMP MACRO "{quoted}"{", ".join(overloads)}')


# By connection and name. None is ever removed: a stream of results may outlive its connection,
# and would then call freed memory.
_FUNCTIONS: dict[tuple[object, bytes], _Function] = {}


def register(connection: "duckdb.DuckDBPyConnection", name: str, filter: Filter) -> None:
    """Make ``name(column, ...)`` true, in SQL, for the rows whose key may be in ``filter``.

    Several arguments make one key together, as a tuple does. NULL is a key like any other, so the
    result is never NULL. The filter is asked when a query runs. The function is a temporary macro:
    only this connection has it, and registering the name again replaces the filter. While the
    connection has rows left to fetch, the call raises ``duckdb.ResourceInUseException``.

    >>> import duckdb
    >>> wanted = bloomx.BloomFilter.from_keys([3, 7], error_rate=1e-6)
    >>> connection = duckdb.connect()
    >>> bloomx.duckdb.register(connection, "wanted", wanted)
    >>> connection.sql("SELECT n FROM range(10) t(n) WHERE wanted(n)").fetchall()
    [(3,), (7,)]
    """
    require("pyarrow", "duckdb")  # fail here, not deep inside a query
    if not isinstance(connection, require("duckdb", "duckdb").DuckDBPyConnection):
        raise TypeError(
            "register takes a connection first, such as duckdb.connect() or "
            f"duckdb.default_connection(), not {type(connection).__name__}"
        )
    if not isinstance(name, str):
        raise TypeError(f"name must be a str, not {type(name).__name__}")
    if not isinstance(filter, Filter):
        raise TypeError(f"register takes a bloomx filter last, not {type(filter).__name__}")
    if not name or not name.isprintable():
        raise ValueError(f"name must be printable text, and not empty: {name!r}")
    taken = _function_names(connection)  # the first statement, so a refusal changes nothing
    if _folded(name) in taken | _SYNTAX:
        raise ValueError(f"DuckDB already has a function named {name!r}: choose another name")

    place = weakref.ref(connection), _folded(name)
    function = _FUNCTIONS.get(place) or _FUNCTIONS.setdefault(place, _Function(connection))
    if _folded(f"{function.prefix}_find") not in taken:  # it is new, or was rolled back
        function.create_callbacks(connection)
    function.create_macros(connection, name)
    function.lookup.ask(filter.contains_many)


def _function_names(connection: "duckdb.DuckDBPyConnection") -> set[bytes]:
    """The built-in and Python functions. A macro would hide one, even from an operator."""
    query = "SELECT DISTINCT function_name FROM duckdb_functions() WHERE internal"
    return {_folded(name) for (name,) in connection.sql(query).fetchall()}


def _folded(name: str) -> bytes:
    """DuckDB ignores case in ASCII letters only."""
    return name.encode().lower()
