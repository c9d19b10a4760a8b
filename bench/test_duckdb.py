"""A filter as a function in DuckDB's SQL, against what any Arrow function costs there."""

import duckdb
import pyarrow as pa
import pytest
from scale import SCALE

import bloomx

ROWS = int(10_000_000 * SCALE)
MEMBERS = ROWS // 10
RATE = 0.01
NUMBER = "(hash(n) >> 1)::BIGINT"
KEYS = {
    "BIGINT": {"id": NUMBER},
    "text": {"address": "concat('user', hash(n) >> (n % 40)::UBIGINT, '.', n, '@example.com')"},
    "UUID": {"id": "md5(n::VARCHAR)::UUID"},
    "two columns": {"shop": "(n % 1000)::INTEGER", "number": NUMBER},
}
KINDS = [bloomx.BloomFilter, bloomx.BlockedBloomFilter]
NOTHING = "an Arrow function that does nothing"
FALSES = pa.array([False] * duckdb.__standard_vector_size__)


def nothing(*vectors):
    return FALSES[: len(vectors[0])]


@pytest.fixture(scope="module", params=KEYS)
def database(request):
    """One row in ten is a member, in no pattern."""
    columns = ", ".join(f"{value} AS {name}" for name, value in KEYS[request.param].items())
    rows = f"SELECT {columns} FROM range({ROWS}) t(n)"
    with duckdb.connect() as connection:
        connection.execute(f"CREATE TABLE queries AS {rows}")
        connection.execute(f"CREATE TABLE members AS {rows} WHERE hash(n, 1) % 10 = 0")
        connection.create_function(
            "do_nothing", nothing, None, "BOOLEAN", type="arrow", null_handling="special"
        )
        for kind in KINDS:
            known = kind.from_keys(connection.table("members"), RATE)
            bloomx.duckdb.register(connection, kind.__name__, known)
        yield request.param, connection


@pytest.mark.parametrize("threads", [1, 2])
def test_where(race, database, threads):
    title, connection = database
    connection.execute(f"SET threads = {threads}")
    key = ", ".join(KEYS[title])
    clauses = {
        **{kind.__name__: f"WHERE {kind.__name__}({key})" for kind in KINDS},
        NOTHING: f"WHERE do_nothing({key})",
        "an exact semi-join": f"SEMI JOIN members USING ({key})",
    }
    counts = {}

    def counting(name):
        def count():
            query = f"SELECT count(*) FROM queries {clauses[name]}"
            [(counts[name],)] = connection.execute(query).fetchall()

        return lambda: count

    race(
        f"DuckDB, {title}: {ROWS:,} rows against {MEMBERS:,} keys, threads = {threads}",
        {name: counting(name) for name in clauses},
        items=ROWS,
        unit="row",
        targets=[(kind.__name__, NOTHING, 1 / 1.5) for kind in KINDS],
    )
    for kind in KINDS:
        assert 0 <= counts[kind.__name__] - counts["an exact semi-join"] <= 1.5 * RATE * ROWS
