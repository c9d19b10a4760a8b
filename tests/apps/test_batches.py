"""The tools hand on the very keys that the filters were given."""

import datetime as dt
import decimal
import ipaddress
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bloomx
from bloomx.apps import AddressList, HeavyFlows, StoreGuard

from support.children import run_python
from support.libraries import duckdb, pl

NOON = dt.datetime(2024, 2, 29, 12)
NANOSECOND = np.datetime64("2024-02-29T12:00:00.000000001")
ROWS = [("a", 1), ("b", None)]
TABLE = {"name": ["a", "b"], "port": [1, None]}
STRUCTS = pa.array([{"name": "a", "port": 1}, None, {"name": None, "port": None}])
STRUCT_KEYS = [("a", 1), None, (None, None)]
ZONED = NOON.replace(tzinfo=dt.UTC)
ID = uuid.UUID(int=1)

CASES = {
    "numpy scalars": ([np.int8(1), np.float32(0.5), np.str_("a")], [1, 0.5, "a"]),
    "buffers": ([bytearray(b"a"), memoryview(b"b"), np.void(b"c\0")], [b"a", b"b", b"c\0"]),
    "missing": ([float("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s"), None], [None]),
    "one part": ([(1,), 1, 1.0], [1]),
    "others": ([uuid.UUID(int=1), decimal.Decimal(3), 2**70], [uuid.UUID(int=1), 3, 2**70]),
    "whole floats": (np.array([17.0, np.nan, 0.25, np.inf]), [17, None, 0.25, float("inf")]),
    "matrix": (np.arange(4).reshape(2, 2).T, [0, 2, 1, 3]),
    "masked": (np.ma.array([1, 2], mask=[False, True]), [1, None]),
    "digests": (np.frombuffer(b"a\0\0b", "V2"), [b"a\0", b"\0b"]),
    "times": (np.array([NOON, NANOSECOND], "M8[ns]"), [NOON, NANOSECOND]),
    "far time": (np.array(["20000"], "M8[s]"), [np.datetime64("20000", "s")]),
    "structured": (np.array([("a", 1)], "U1,i4"), [("a", 1)]),
    "pandas rows": (pd.DataFrame(TABLE, index=[9, 8]), ROWS),
    "pandas levels": (pd.MultiIndex.from_tuples([("a", 1)]), [("a", 1)]),
    "pandas categories": (pd.Series(["a", None], dtype="category"), ["a", None]),
    "polars rows": (pl.DataFrame(TABLE), ROWS),
    "polars struct": (pl.DataFrame(TABLE).to_struct(), ROWS),
    "polars times": (pl.Series(np.array([NANOSECOND])), [NANOSECOND]),
    "arrow rows": (pa.table(TABLE), ROWS),
    "arrow batch": (pa.record_batch(TABLE), ROWS),
    "arrow views": (pa.array(["a", None], pa.string_view()), ["a", None]),
    "arrow runs": (pa.RunEndEncodedArray.from_arrays([2, 3], ["a", "b"]), ["a", "b"]),
    "trailing zeros": ([np.bytes_(b"a\0"), np.str_("b\0")], [b"a\0", "b\0"]),
    "arrow scalars": ([pa.scalar("a"), pa.scalar(1), *STRUCTS[:2]], ["a", 1, ("a", 1), None]),
    "arrow far time": (pa.array([2**40], pa.timestamp("s")), [np.datetime64(2**40, "s")]),
    "arrow null struct": (pa.chunked_array([STRUCTS]), STRUCT_KEYS),
    "polars null struct": (pl.Series(STRUCTS), STRUCT_KEYS),
    "pandas null struct": (pd.Series(STRUCTS, dtype=pd.ArrowDtype(STRUCTS.type)), STRUCT_KEYS),
    "polars zone": (pl.Series([ZONED], dtype=pl.Datetime("ns", "UTC")), [ZONED]),
    "duckdb uuid": (duckdb.sql(f"values ('{ID}'::uuid), (null)"), [ID, None]),
    "duckdb struct": (duckdb.sql(f"select {{a: '{ID}'::uuid, b: 2}}"), [(ID, 2)]),
    "duckdb uhugeint": (duckdb.sql(f"values ({2**127 + 1}::uhugeint), (5)"), [2**127 + 1, 5]),
    "duckdb hugeint": (duckdb.sql(f"values (-{2**100}::hugeint), (null)"), [-(2**100), None]),
    "arrow decimals": (pa.array([decimal.Decimal("3.00"), None]), [3, None]),
    "arrow dates": (pa.array([NOON.date(), None]), [NOON.date(), None]),
    "pandas zone": (pd.Series([ZONED, None]), [ZONED, None]),
    "pandas durations": (pd.Series([dt.timedelta(1)]), [dt.timedelta(1)]),
    "polars booleans": (pl.Series([True, None]), [True, None]),
    "duckdb interval": (duckdb.sql("select interval 1 day"), [dt.timedelta(1)]),
}


@pytest.mark.parametrize(("batch", "expected"), CASES.values(), ids=CASES)
def test_a_store_is_asked_for_plain_equal_keys(batch, expected):
    asked = []
    guard = StoreGuard(bloomx.BloomFilter.from_keys(batch), lambda keys: asked.extend(keys) or {})
    guard.contains_many(batch)
    assert asked == expected
    assert not any(isinstance(key, np.number | np.character | np.void) for key in asked)
    assert bloomx.BloomFilter.from_keys(batch).contains_many(asked).all()


@pytest.mark.parametrize(("batch", "expected"), CASES.values(), ids=CASES)
def test_flows_are_reported_as_plain_equal_keys(batch, expected):
    flows = HeavyFlows(0)
    flows.update(batch)
    assert set(flows.report()) == set(expected)


def test_masks_have_the_shape_of_an_array():
    guard = StoreGuard(bloomx.BloomFilter.from_keys([1]), lambda keys: {1: None})
    assert guard.contains_many(np.array([[0, 1], [2, 3]]).T).tolist() == [[0, 0], [1, 0]]
    assert guard.contains_many(np.zeros((0, 3), int)).shape == (0, 3)
    assert guard.contains_many([]).shape == (0,)


@pytest.mark.parametrize("batch", ["abc", b"abc", bytearray(3), 5, None])
def test_one_key_is_not_a_batch(batch):
    with pytest.raises(TypeError):
        HeavyFlows(1).update(batch)


def test_an_error_counts_from_the_start_of_the_batch(small_pieces):
    guard = StoreGuard(bloomx.BloomFilter(10), lambda keys: {})
    with pytest.raises(TypeError) as caught:
        guard.contains_many([*range(17), object()])
    assert caught.value.index == 17
    assert caught.value.__notes__ == ["at index 17 of the batch"]


def test_a_buffer_that_is_filled_again_gives_each_of_its_contents():
    def packets(buffer):
        for buffer[0] in b"abb":
            yield buffer

    flows = HeavyFlows(0)
    flows.update(packets(bytearray(1)))
    assert flows.report() == {b"b": 2, b"a": 1}


def test_tables_that_would_be_misread_are_refused():
    class DataFrame:
        def __iter__(self):
            return iter(["a column's name"])

    with pytest.raises(TypeError, match="cannot be read directly"):
        HeavyFlows(0).update(DataFrame())


@pytest.mark.parametrize("column", [pd.Series, lambda values: pl.Series(values, dtype=pl.Object)])
def test_a_column_may_hold_objects_that_only_the_tool_understands(column):
    blocked = AddressList()
    blocked.update(column([ipaddress.ip_address("10.0.0.1"), ipaddress.ip_address("::1")]))
    assert blocked.contains_many(["10.0.0.1", "10.0.0.2", "::1"]).tolist() == [True, False, True]


def test_the_tools_need_pyarrow_no_more_than_filters_do():
    code = """
        sys.modules["pyarrow"] = None
        import duckdb
        flows = bloomx.apps.HeavyFlows(0)
        flows.update(duckdb.sql("values ('a', date '2024-02-29')"))
        print(*flows.report())
    """
    assert run_python(code) == "('a', datetime.date(2024, 2, 29))"


@pytest.mark.parametrize(
    ("key", "stored"),
    [
        (decimal.Decimal("nan"), None),
        (np.timedelta64(2**47, "s"), np.timedelta64(2**47, "s")),  # item() wraps round
        (np.datetime64(2**58, "s"), np.datetime64(2**58, "s")),  # and this in microseconds
    ],
)
def test_a_guard_finds_rare_keys_again(key, stored):
    store = {}
    guard = StoreGuard(
        bloomx.BloomFilter(100),
        lambda keys: {k: store[k] for k in keys if k in store},
        store.update,
    )
    assert guard.add(key)
    assert key in guard and guard.contains_many([key]).all()
    assert [(type(each), each) for each in store] == [(type(stored), stored)]


def test_a_column_of_no_keys_gives_an_error_with_an_index():
    with pytest.raises(TypeError) as caught:
        AddressList().contains_many(pa.array([decimal.Decimal("2.5")]))
    assert caught.value.index == 0
