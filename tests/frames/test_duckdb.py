import uuid

import pytest

import bloomx
from bloomx._keys import duckdb_types

from support.frames import assert_keys
from support.libraries import duckdb

ID = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
SETTINGS = {
    "default": {},
    "large": {"arrow_large_buffer_size": True},
    "views": {"produce_arrow_string_view": True, "arrow_output_version": "1.5"},
    "lossless": {"arrow_lossless_conversion": True},
}
VALUES = [
    "true",
    "-5::tinyint",
    "0.5::float",
    "'é'",
    "'more than twelve bytes'",
    "'\\xFF\\x00'::blob",
    "'b'::enum('a', 'b')",
    "12::decimal(9, 2)",
    f"{-(2**126)}::hugeint",
    f"{2**128 - 1}::uhugeint",
    f"'{ID}'::uuid",
    "date '9999-12-31'",
    "timestamp '1969-12-31 23:59:59.5'",
    "interval 36 hours",
    "'[1]'::json",
]


@pytest.fixture(scope="module", params=SETTINGS)
def database(request):
    with duckdb.connect(config=SETTINGS[request.param]) as connection:
        yield connection


@pytest.mark.parametrize("value", VALUES)
def test_a_relation_holds_the_values_that_it_fetches(database, value):
    relation = database.sql(f"select if(n % 3 = 1, null, {value}) as v, n from range(20) t(n)")
    assert_keys(relation, relation.fetchall())
    assert_keys(relation.select("v"), [value for value, _ in relation.fetchall()])


def test_uuids_within_a_struct(database):
    assert_keys(database.sql(f"select {{'id': '{ID}'::uuid, 'n': 1}}"), [(uuid.UUID(ID), 1)])


def test_uuids_within_a_tuple(database):
    relation = database.sql("select (md5(n::text)::uuid, n) from range(1000) t(n)")
    assert_keys(relation, [row for (row,) in relation.fetchall()])
    flows = bloomx.apps.HeavyFlows(0)
    flows.update(relation)
    assert set(flows.report()) == {row for (row,) in relation.fetchall()}


def test_the_tools_read_a_hugeint_as_its_number(database):
    flows = bloomx.apps.HeavyFlows(0)
    flows.update(database.sql(f"values (5::hugeint), ({-(2**126)}), (null)"))
    assert set(flows.report()) == {5, -(2**126), None}


@pytest.mark.parametrize("nested", ["n", "{'a': n}"])
def test_a_declared_type_that_is_not_known_is_refused(database, nested, monkeypatch):
    monkeypatch.setattr(duckdb_types, "_FAITHFUL", duckdb_types._FAITHFUL - {"bigint"})
    for target in (bloomx.BloomFilter(10), bloomx.apps.HeavyFlows(0)):
        with pytest.raises(TypeError, match="BIGINT"):
            target.update(database.sql(f"select {nested} from range(3) t(n)"))


@pytest.mark.parametrize("value", ["'101'::bit", "1::bignum", "time '12:00:00'", "[1]"])
def test_types_that_hold_no_keys(database, value):
    with pytest.raises(TypeError, match="column 'v'"):
        bloomx.BloomFilter(10).update(database.sql(f"select {value} as v"))


@pytest.mark.parametrize("value", ["time '12:00:00'", "0.5::decimal"])
def test_an_error_that_is_kept_does_not_block_the_connection(value):
    with duckdb.connect() as database:
        with pytest.raises(TypeError) as kept:
            bloomx.BloomFilter(10).update(database.sql(f"select {value} from range(3000000)"))
        assert database.sql("select 1").fetchall() == [(1,)]
        assert kept.value.index == 0


def test_a_query_that_fails_midway():
    query = duckdb.sql("select if(n < 1500000, n, error('row went bad')) from range(2000000) t(n)")
    with pytest.raises((OSError, ValueError, duckdb.Error), match="row went bad"):
        bloomx.BlockedBloomFilter(2_000_000).update(query)


def test_a_query_whose_threads_call_python_runs_once():
    calls = []

    def double(n: int) -> int:
        calls.append(n)
        return 2 * n

    with duckdb.connect() as database:
        database.create_function("double", double, side_effects=True)
        evens = bloomx.BloomFilter.from_keys(database.sql("select double(n) from range(3000) t(n)"))
    assert evens == bloomx.BloomFilter.from_keys(range(0, 6000, 2))
    assert len(calls) == 3000
