"""spark_xxhash64 against Spark's rules in plain Python. tests/spark asks Spark itself."""

import datetime as dt
import math
import struct
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st

from bloomx.interop import spark_xxhash64

from support.children import run_python
from support.effort import EFFORT
from support.libraries import duckdb, pl

EPOCH, MICROSECOND = dt.datetime(1970, 1, 1), dt.timedelta(microseconds=1)
AN_INT, A_LONG = struct.Struct("<i").pack, struct.Struct("<q").pack


def big_integer(number):
    size = (~number if number < 0 else number).bit_length() // 8 + 1
    return number.to_bytes(size, "big", signed=True)


def unscaled(decimal):
    return int(f"{decimal:f}".replace(".", ""))


def a_float(code, nan):
    return lambda value: nan if math.isnan(value) else struct.pack(code, value + 0.0)


def signed(bits):
    return st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def decimals(digits):
    return st.integers(1 - 10**digits, 10**digits - 1).map(lambda n: Decimal(f"{n}e-2"))


# For each Arrow type: some values, and the bytes that Spark hashes for one.
TYPES = {
    pa.bool_(): (st.booleans(), AN_INT),
    pa.int8(): (signed(8), AN_INT),
    pa.int16(): (signed(16), AN_INT),
    pa.int32(): (signed(32), AN_INT),
    pa.int64(): (signed(64), A_LONG),
    pa.float32(): (st.floats(width=32), a_float("<f", AN_INT(0x7FC00000))),
    pa.float64(): (st.floats(), a_float("<d", A_LONG(0x7FF8 << 48))),
    pa.date32(): (st.dates(), lambda day: AN_INT((day - EPOCH.date()).days)),
    pa.date64(): (st.dates(), lambda day: AN_INT((day - EPOCH.date()).days)),
    pa.timestamp("us"): (st.datetimes(), lambda time: A_LONG((time - EPOCH) // MICROSECOND)),
    pa.timestamp("ms", "Asia/Tokyo"): (signed(50), lambda millis: A_LONG(1000 * millis)),
    pa.duration("us"): (signed(64), A_LONG),
    pa.decimal32(5, 2): (decimals(5), lambda value: A_LONG(unscaled(value))),
    pa.decimal128(18, 2): (decimals(18), lambda value: A_LONG(unscaled(value))),
    pa.decimal128(19, 2): (decimals(19), lambda value: big_integer(unscaled(value))),
    pa.decimal256(38, 2): (decimals(38), lambda value: big_integer(unscaled(value))),
    pa.string(): (st.text(), str.encode),
    pa.string_view(): (st.text(), str.encode),
    pa.large_binary(): (st.binary(max_size=100), bytes),
    pa.null(): (st.none(), None),
}


def expected(*columns):
    """Each column is an Arrow type and a list of values."""
    hashes = [42] * len(columns[0][1])
    for kind, values in columns:
        hashes = [
            seed if value is None else xxhash.xxh64_intdigest(TYPES[kind][1](value), seed)
            for seed, value in zip(hashes, values, strict=True)
        ]
    return [struct.unpack("<q", struct.pack("<Q", value))[0] for value in hashes]


def hashes_of(keys):
    hashes = spark_xxhash64(keys)
    assert hashes.dtype == np.int64
    return hashes.tolist()


@pytest.mark.parametrize("kind", TYPES, ids=str)
@settings(max_examples=40 * EFFORT)
@given(data=st.data())
def test_each_arrow_type_alone_and_after_another_column(kind, data):
    values = data.draw(st.lists(st.none() | TYPES[kind][0], max_size=12))
    column, ids = pa.array([None, *values], kind)[1:], list(range(len(values)))
    assert hashes_of(column) == expected((kind, values))
    table = pa.table([pa.array(ids, pa.int32()), column], ["a", "a"])
    assert hashes_of(table) == expected((pa.int32(), ids), (kind, values))


def test_every_length_of_bytes_and_of_a_wide_decimal():
    blobs = [bytes(range(size)) for size in range(200)]
    assert hashes_of(blobs) == expected((pa.large_binary(), blobs))
    edges = [sign * 2**bits + step for sign in (1, -1) for bits in range(126) for step in (-1, 0)]
    wide = pa.decimal256(38, 2), [Decimal(f"{edge}e-2") for edge in edges]
    assert hashes_of(pa.array(wide[1], wide[0])) == expected(wide)


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i4", "i8", "f4", "f8", ">i4", ">f8"])
def test_numpy_numbers_of_any_layout(dtype):
    grid = np.arange(-12, 12).astype(dtype).reshape(4, 6).T[::-2]
    kind = pa.from_numpy_dtype(np.dtype(dtype).newbyteorder("="))
    assert hashes_of(grid) == [expected((kind, row)) for row in grid.tolist()]
    masked = np.ma.array(grid[0], mask=[0, 1, 0, 1])
    assert hashes_of(masked) == expected((kind, masked.tolist()))


@pytest.mark.parametrize(("dtype", "bits"), [("f4", "i4"), ("f8", "i8")])
def test_there_is_one_zero_and_one_nan(dtype, bits):
    odd_nan = np.array([-1], bits).view(dtype)
    values = np.concatenate([np.array([-0.0], dtype), odd_nan])
    assert hashes_of(values) == expected((pa.from_numpy_dtype(dtype), [0.0, math.nan]))


DAY, MOMENT = dt.date(1969, 7, 20), dt.datetime(1969, 7, 20, 20, 17, 40)
LONGS, INTS = (pa.int64(), [2**53 + 1, None]), (pa.int32(), [7, None])
TEXTS, MOMENTS = (pa.string(), ["é", None]), (pa.timestamp("us"), [MOMENT, None])
DAYS, SECONDS = (pa.date32(), [DAY, None]), (pa.duration("us"), [10**6, None])
ROWS = [(pa.int32(), [1, 2]), (pa.string(), ["a", "b"])]
IN_TOKYO = MOMENT.replace(tzinfo=dt.UTC).astimezone(dt.timezone(dt.timedelta(hours=9)))


def table():
    return pa.table([pa.array(values, kind) for kind, values in ROWS], ["n", "s"])


FORMS = {
    "ints": (lambda: LONGS[1], [LONGS]),
    "iterator": (lambda: iter(TEXTS[1]), [TEXTS]),
    "range": (lambda: range(3), [(pa.int64(), [0, 1, 2])]),
    "whole floats": (lambda: [2.0, math.nan], [(pa.float64(), [2.0, math.nan])]),
    "bools": (lambda: [True, None], [(pa.bool_(), [True, None])]),
    "dates": (lambda: DAYS[1], [DAYS]),
    "zoned times": (lambda: [IN_TOKYO, None], [MOMENTS]),
    "timedeltas": (lambda: [dt.timedelta(seconds=1), None], [SECONDS]),
    "tuples": (lambda: [(2**53 + 1, "é"), None], [LONGS, TEXTS]),
    "nothing": (list, [(pa.null(), [])]),
    "NumPy days": (lambda: np.array(DAYS[1], "M8[D]"), [DAYS]),
    "NumPy seconds": (lambda: np.array(MOMENTS[1], "M8[s]"), [MOMENTS]),
    "NumPy nanoseconds": (lambda: np.array(MOMENTS[1], "M8[ns]"), [MOMENTS]),
    "NumPy durations": (lambda: np.array([1, "NaT"], "m8[s]"), [SECONDS]),
    "NumPy objects": (lambda: np.array(LONGS[1]), [LONGS]),
    "NumPy bytes": (lambda: np.array([b"a\0b"]), [(pa.large_binary(), [b"a\0b"])]),
    "NumPy rows": (lambda: np.array([(1, "a"), (2, "b")], "i1,U3"), ROWS),
    "chunks": (lambda: pa.chunked_array([[7], [], [None]], pa.int32()), [INTS]),
    "no chunks": (lambda: pa.chunked_array([], pa.int32()), [(pa.null(), [])]),
    "dictionary": (lambda: pa.array(TEXTS[1]).dictionary_encode(), [TEXTS]),
    "null struct": (
        lambda: pa.StructArray.from_arrays([[2**53 + 1, 5]], ["a"], mask=pa.array([False, True])),
        [LONGS],
    ),
    "batches": (lambda: iter(table().to_batches(1)), ROWS),
    "reader": (lambda: table().to_reader(1), ROWS),
    "pandas nullable": (lambda: pd.Series(LONGS[1], dtype="Int64"), [LONGS]),
    "pandas objects": (lambda: pd.Series(LONGS[1], dtype=object), [LONGS]),
    "pandas text": (lambda: pd.Series(TEXTS[1], dtype="string"), [TEXTS]),
    "pandas categories": (lambda: pd.Series(TEXTS[1], dtype="category"), [TEXTS]),
    "pandas categories of objects": (lambda: pd.Categorical(DAYS[1]), [DAYS]),
    "pandas times": (lambda: pd.to_datetime([IN_TOKYO, None]).as_unit("ns"), [MOMENTS]),
    "pandas frame": (lambda: table().to_pandas().set_axis([5, 3]), ROWS),
    "pandas MultiIndex": (lambda: pd.MultiIndex.from_frame(table().to_pandas()), ROWS),
    "pandas chunks": (
        lambda: pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array([["é"], [None]], "str"))),
        [TEXTS],
    ),
    "Polars series": (lambda: pl.Series(INTS[1], dtype=pl.Int16), [INTS]),
    "Polars categories": (lambda: pl.Series(TEXTS[1], dtype=pl.Categorical), [TEXTS]),
    "Polars frame": (lambda: pl.DataFrame(table()), ROWS),
    "Polars query": (lambda: pl.DataFrame(table()).lazy(), ROWS),
    "DuckDB": (lambda: duckdb.sql("FROM (VALUES (1, 'a'), (2, 'b'))"), ROWS),
}


@pytest.mark.parametrize(("make", "columns"), FORMS.values(), ids=FORMS)
def test_each_form_keeps_its_type(make, columns):
    assert hashes_of(make()) == expected(*columns)


REFUSED = {
    "text": (lambda: "abc", TypeError, "one key"),
    "unsigned": (lambda: np.array([1], "u4"), TypeError, "uint32"),
    "Arrow unsigned": (lambda: pa.array([1], pa.uint8()), TypeError, "uint8"),
    "half floats": (lambda: pa.array(np.ones(1, "f2")), TypeError, "float16"),
    "months": (lambda: np.array([1], "m8[M]"), TypeError, "timedelta64"),
    "subarrays": (lambda: np.zeros(2, "i4,2i4"), TypeError, "arrays"),
    "lists": (lambda: pa.array([[1]]), TypeError, "list"),
    "76 digits": (lambda: pa.array([1], pa.decimal256(76)), TypeError, "decimal256"),
    "Polars objects": (lambda: pl.Series([object()]), TypeError, "cannot hash"),
    "mixed": (lambda: [1, 2.0], TypeError, "float and int"),
    "dates and times": (lambda: [DAY, MOMENT], TypeError, "date and datetime"),
    "UUIDs": (lambda: [uuid.UUID(int=1)], TypeError, "UUID"),
    "decimals": (lambda: [Decimal(1)], TypeError, "precision and scale"),
    "pandas decimals": (lambda: pd.Series([Decimal(1)]), TypeError, "precision and scale"),
    "coded decimals": (lambda: pd.Categorical([Decimal(1)]), TypeError, "precision and scale"),
    "ragged tuples": (lambda: [(1,), (1, 2)], TypeError, "differ in length"),
    "wide ints": (lambda: [2**63], ValueError, "64 bits"),
    "pandas NaN": (lambda: pd.Series([1, None]), ValueError, "nullable"),
    "nanoseconds": (lambda: np.array([1], "M8[ns]"), ValueError, "microsecond"),
    "far times": (lambda: np.array([2**60], "M8[s]"), ValueError, "out of range"),
    "far days": (lambda: np.array([2**31], "M8[D]"), ValueError, "out of range"),
    "Arrow nanoseconds": (lambda: pa.array([1], pa.timestamp("ns")), ValueError, "lose data"),
}


@pytest.mark.parametrize(("make", "error", "words"), REFUSED.values(), ids=REFUSED)
def test_what_has_no_one_spark_type_is_refused(make, error, words):
    keys = make()
    with pytest.raises(error, match=words):
        spark_xxhash64(keys)


def test_numpy_numbers_need_no_other_library():
    code = """
        import numpy
        sys.modules.update(pyarrow=None, pyspark=None)
        print(*bloomx.interop.spark_xxhash64(numpy.arange(2)))
    """
    assert list(map(int, run_python(code).split())) == expected((pa.int64(), [0, 1]))
