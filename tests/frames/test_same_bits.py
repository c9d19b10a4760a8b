"""The same values give the same bits through every library and dtype."""

import datetime as dt
import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bloomx

from support.libraries import duckdb, pl

DATABASE = duckdb.connect(config={"threads": 1})


def in_duckdb(values, kind):
    return DATABASE.sql(f"select unnest(?::{kind}[])", params=[values])


def routes(*, numpy, arrow, polars, pandas, duck):
    """Ways to make a batch from a list, by name."""
    found = {"list": list, "object array": lambda values: np.array(values, object)}
    for name, kinds, make in [
        ("numpy", numpy, masked_array),
        ("arrow", arrow, pa.array),
        ("polars", polars, lambda values, kind: pl.Series(values, dtype=kind)),
        (
            "pandas",
            [object, "category", *pandas],
            lambda values, kind: pd.Series(values, dtype=kind),
        ),
        ("pandas", arrow[:2], lambda values, kind: pd.Series(values, dtype=pd.ArrowDtype(kind))),
        ("duckdb", duck, in_duckdb),
    ]:
        for kind in kinds:
            found[f"{name} {kind}"] = lambda values, make=make, kind=kind: make(values, kind)
    return found


def masked_array(values, dtype):
    array = np.ma.masked_all(len(values), dtype)
    array.data[:] = np.zeros(1, dtype)
    for place, value in enumerate(values):
        if value is not None:
            array[place] = value
    return array


def converted(found, convert):
    return {
        f"{name} from {convert.__name__}": lambda values, make=make: make(
            [None if value is None else convert(value) for value in values]
        )
        for name, make in found.items()
    }


def midnight(day):
    return dt.datetime.combine(day, dt.time())


TEXT_ROUTES = routes(
    numpy=[np.dtypes.StringDType()],
    arrow=[pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())],
    polars=[pl.String, pl.Categorical],
    pandas=["str", "string[python]", "string[pyarrow]"],
    duck=["varchar"],
)
BYTES_ROUTES = routes(
    numpy=[],
    arrow=[pa.binary(), pa.large_binary(), pa.binary_view()],
    polars=[pl.Binary],
    pandas=[],
    duck=["blob"],
)
INTEGER_ROUTES = routes(
    numpy=["i4", ">i8", "f8"],
    arrow=[pa.int32(), pa.int64(), pa.float64(), pa.run_end_encoded(pa.int32(), pa.int64())],
    polars=[pl.Int32, pl.Int128, pl.Float64],
    pandas=["Int32", "Int64", "Float64", "float64"],
    duck=["integer", "hugeint", "double"],
)
DECIMAL_ROUTES = routes(
    numpy=[],
    arrow=[pa.decimal128(20, 3), pa.decimal256(60, 30), pa.decimal64(12, 0)],
    polars=[pl.Decimal(15, 2)],
    pandas=[],
    duck=["decimal(18, 3)"],
)
FLOAT_ROUTES = routes(
    numpy=["f4", "f8"],
    arrow=[pa.float32(), pa.float64()],
    polars=[pl.Float32, pl.Float64],
    pandas=["float32", "Float64"],
    duck=["double"],
)
DATE_ROUTES = routes(
    numpy=["M8[D]"], arrow=[pa.date32(), pa.date64()], polars=[pl.Date], pandas=[], duck=["date"]
)
MOMENT_ROUTES = routes(
    numpy=["M8[h]", "M8[us]"],
    arrow=[pa.timestamp("s"), pa.timestamp("us", "UTC"), pa.timestamp("ms")],
    polars=[pl.Datetime("ms"), pl.Datetime("us")],
    pandas=["datetime64[s]", "datetime64[us, UTC]"],
    duck=["timestamp", "timestamp_s"],
)
SPAN_ROUTES = routes(
    numpy=["m8[us]", "m8[ns]"],
    arrow=[pa.duration("us"), pa.duration("ns")],
    polars=[pl.Duration("us"), pl.Duration("ns")],
    pandas=["timedelta64[us]", "timedelta64[ns]"],
    duck=["interval"],
)
INTEGERS = st.integers(-(2**31), 2**31 - 1)
# No NUL, because pandas cuts text there when it makes categories.
TEXTS = st.text("ab 0é가😀", max_size=20)
DOMAINS = {
    "text": (TEXTS, TEXT_ROUTES | converted(BYTES_ROUTES, str.encode)),
    "integers": (INTEGERS, INTEGER_ROUTES | converted(DECIMAL_ROUTES, Decimal)),
    "floats": (st.floats(width=32), FLOAT_ROUTES),
    "days": (st.dates(), DATE_ROUTES | converted(MOMENT_ROUTES, midnight)),
    "durations": (st.timedeltas(dt.timedelta(-9999), dt.timedelta(9999)), SPAN_ROUTES),
}


def assert_all_pairs_agree(values, batches):
    one_by_one = bloomx.BloomFilter(30)
    for value in values:
        one_by_one.add(value)
    filters = {"add": one_by_one}
    for name, batch in batches.items():
        filters[name] = bloomx.BloomFilter(30)
        filters[name].update(batch())
        assert one_by_one.contains_many(batch()).tolist() == [True] * len(values), name
    bits = {name: filled.bits.tobytes() for name, filled in filters.items()}
    for first, second in itertools.combinations(bits, 2):
        assert bits[first] == bits[second], (first, second)


@pytest.mark.parametrize("domain", DOMAINS)
@settings(derandomize=True, max_examples=8, deadline=None)
@given(data=st.data())
def test_columns(domain, data):
    elements, found = DOMAINS[domain]
    values = data.draw(st.lists(elements | st.none(), min_size=4, max_size=20))
    batches = {name: lambda make=make: make(values) for name, make in found.items()}
    assert_all_pairs_agree(values, batches)


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.lists(st.tuples(INTEGERS | st.none(), TEXTS | st.none()), min_size=1, max_size=20))
def test_tables(rows):
    structs = pa.array(rows, pa.struct({"n": pa.int32(), "t": pa.string()}))
    table = pa.Table.from_struct_array(structs)
    assert_all_pairs_agree(
        rows,
        {
            "tuples": lambda: rows,
            "struct array": lambda: structs,
            "table": lambda: table,
            "reader": lambda: table.to_reader(3),
            "pandas": lambda: pd.DataFrame(rows, index=[7] * len(rows)),
            "pandas objects": lambda: pd.DataFrame(rows, dtype=object),
            "pandas on Arrow": lambda: table.to_pandas(types_mapper=pd.ArrowDtype),
            "pandas structs": lambda: pd.Series(pd.arrays.ArrowExtensionArray(structs)),
            "multi-index": lambda: pd.MultiIndex.from_tuples(rows),
            "polars": lambda: pl.DataFrame(table),
            "polars structs": lambda: pl.Series(structs),
            "duckdb": lambda: DATABASE.from_arrow(table),
        },
    )


def test_categories_stored_in_several_arrow_chunks():
    categories = pd.Index(pd.concat([pd.Series(["a", "b"]), pd.Series(["c"])]))
    keys = pd.Categorical.from_codes([2, -1, 0], categories)
    assert_all_pairs_agree(["c", None, "a"], {"categorical": lambda: keys})


def test_a_frame_of_another_library_is_not_read_as_its_column_names():
    class DataFrame:
        def __iter__(self):
            return iter(["id", "name"])

    with pytest.raises(TypeError, match="convert it to pandas or Arrow"):
        bloomx.BloomFilter(10).update(DataFrame())
