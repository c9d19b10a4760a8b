"""Every column type: what was written is found, and the rest is ruled out."""

import datetime as dt
import random
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bloomx import KeyTypeWarning
from bloomx.interop import ParquetFilters

from support.libraries import duckdb, pl
from support.parquet import arrow_file

RNG = random.Random(0)
EPOCH = dt.datetime(1970, 1, 1)


def spread(low, high):
    """Both ends of a range, then about 200 numbers between them."""
    middle = (RNG.randint(low, high) >> RNG.choice([0, 0, 3]) for _ in range(200))
    return list(dict.fromkeys([low, low + 1, high, high - 1, *(max(n, low) for n in middle)]))


def integers(name):
    return pa.array(spread(int(np.iinfo(name).min), int(np.iinfo(name).max)), name)


def floats(bits):
    values = np.array(spread(0, 2**bits - 1), f"u{bits // 8}").view(f"f{bits // 8}")
    special = np.array([np.inf, 3, -np.inf, 5, 1024, 7], values.dtype)
    return pa.array(np.concatenate([special, values[np.isfinite(values) & (values != 0)]]))


def decimals(kind, precision, scale):
    unscaled = spread(1 - 10**precision, 10**precision - 1)
    return pa.array([Decimal(f"{n}e-{scale}") for n in unscaled], kind(precision, scale))


def times(kind, per_second, first=-62135596800, last=253402300799):
    return pa.array(spread(first * per_second, last * per_second), kind)


TEXTS = ["", "a\0b", "é", "😀", *("x" * size for size in range(1, 120))]
COLUMNS = {
    **{f"{u}int{bits}": integers(f"{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": floats(bits) for bits in (16, 32, 64)},
    "date32": pa.array(spread(-719162, 2932896), pa.date32()),
    "date64": pa.array(spread(-719162, 2932896), pa.date32()).cast(pa.date64()),
    "timestamp s": times(pa.timestamp("s"), 1),
    "timestamp ms": times(pa.timestamp("ms"), 10**3),
    "timestamp us": times(pa.timestamp("us"), 10**6),
    "timestamp ns": times(pa.timestamp("ns"), 10**9, -(9 * 10**9), 9 * 10**9),
    "timestamp zoned": times(pa.timestamp("us", "+05:30"), 10**6, 0, 2 * 10**9),
    "duration s": times(pa.duration("s"), 1),
    "duration us": times(pa.duration("us"), 10**6),
    "time s": times(pa.time32("s"), 1, 0, 86399),
    "time us": times(pa.time64("us"), 10**6, 0, 86399),
    "string": pa.array(TEXTS),
    "large string": pa.array(TEXTS, pa.large_string()),
    "string view": pa.array(TEXTS, pa.string_view()),
    "dictionary": pa.array(TEXTS).dictionary_encode(),
    "binary": pa.array([RNG.randbytes(size) for size in range(100)]),
    "fixed binary": pa.array([RNG.randbytes(5) for _ in range(100)], pa.binary(5)),
    "uuid": pa.array([RNG.randbytes(16) for _ in range(100)], pa.uuid()),
    "decimal 2": decimals(pa.decimal128, 2, 2),
    "decimal 9": decimals(pa.decimal128, 9, 2),
    "decimal 18": decimals(pa.decimal128, 18, 0),
    "decimal 30": decimals(pa.decimal128, 30, 27),
    "decimal 76": decimals(pa.decimal256, 76, 10),
}


def halves(name):
    """Values to write, and others. The ends of the range are among the first."""
    column = COLUMNS[name]
    present = column.take(np.arange(0, len(column), 2)) if "view" not in name else column[:60]
    if name == "dictionary":
        present = present.dictionary_decode().dictionary_encode()
    written = set(present.to_pylist())
    return present, [value for value in column.to_pylist() if value not in written]


def filters_of(values, kind=None, **options):
    return ParquetFilters(arrow_file(pa.array(values, kind), **options), "c")


def answers(filters, keys):
    return filters.contains_many(keys).tolist()


@pytest.mark.parametrize("name", COLUMNS)
def test_columns_written_by_pyarrow(name):
    present, absent = halves(name)
    file = arrow_file(present)
    filters = ParquetFilters(file, "c")
    read_back = pq.read_table(file)
    for keys in (present, present.to_pylist(), read_back, read_back["c"]):
        assert filters.contains_many(keys).all()
    assert not filters.contains_many(absent).any()
    assert not filters.contains_many(pa.array(absent, present.type)).any()


DUCKDB_WRITES_NO_FILTER = {"float16", "decimal 30", "decimal 76", "duration s", "duration us"}


@pytest.fixture(scope="module")
def duck():
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as connection:
        yield connection


@pytest.mark.parametrize("name", [name for name in COLUMNS if name not in DUCKDB_WRITES_NO_FILTER])
def test_columns_written_by_duckdb(name, duck, tmp_path):
    present, absent = halves(name)
    path = tmp_path / "duck.parquet"
    duck.register("source", pa.table({"c": present}))
    duck.execute(f"copy (select c from source, range(20)) to '{path}' (dictionary_size_limit 1000)")
    filters = ParquetFilters(path, "c")
    assert filters.num_filters == 1
    assert filters.contains_many(present).all()
    assert filters.contains_many(present.to_pylist()).all()
    assert filters.contains_many(absent).mean() < 0.1


@pytest.mark.parametrize("writer", ["pyarrow", "duckdb"])
@pytest.mark.parametrize(
    ("sql_type", "value_of"),
    [
        ("tinyint", "i - 30"),
        ("usmallint", "65535 - i"),
        ("integer", "i * 99991 - 1000000"),
        ("uinteger", "4294967295 - i"),
        ("bigint", "i * -99999999977"),
        ("ubigint", "18446744073709551615 - i"),
        ("float", "(i + 1) / 7"),
        ("double", "(i + 1) / 7"),
        ("varchar", "repeat('é', i)"),
        ("blob", "encode(repeat('b', i))"),
        ("date", "date '1969-12-01' + i::integer"),
        ("timestamp", "timestamp '1969-12-31 23:30:00' + to_minutes(i)"),
        ("uuid", "md5(i::varchar)"),
        ("decimal(9, 2)", "i / 4 - 3"),
        ("decimal(18, 3)", "i / 8 - 3"),
    ],
)
def test_the_answers_equal_duckdbs_probe(writer, sql_type, value_of, duck, tmp_path):
    path = tmp_path / "t.parquet"
    duck.execute(
        f"create or replace table t as select i, ({value_of})::{sql_type} c from range(60) r(i)"
    )
    keys = [key for (key,) in duck.execute("select c from t order by i").fetchall()]
    # Overfull filters, so that the false positives have to agree as well.
    if writer == "duckdb":
        duck.execute(
            f"copy (select c from t, range(10) where i < 45) to '{path}' "
            "(dictionary_size_limit 1000, bloom_filter_false_positive_ratio 0.9)"
        )
    else:
        values = (
            pa.array(keys[:45], pa.uuid())
            if sql_type == "uuid"
            else pa.table(duck.sql("select c from t order by i"))["c"][:45]
        )
        path.write_bytes(arrow_file(values, fpp=0.9, store_decimal_as_integer=True).getvalue())
    probe = f"select not bloom_filter_excludes from parquet_bloom_probe(?, 'c', ?::{sql_type})"
    expected = [duck.execute(probe, [str(path), key]).fetchall()[0][0] for key in keys[40:]]
    assert not all(expected)
    assert answers(ParquetFilters(path, "c"), keys[40:]) == expected


@pytest.mark.parametrize("kind", [pa.float16(), pa.float32(), pa.float64()])
def test_zeros_nan_and_null_are_always_maybe(kind):
    filters = filters_of(pa.array([1.0]).cast(kind))
    doubtful = [0.0, -0.0, 0, None, float("nan"), pd.NA]
    assert answers(filters, [*doubtful, 2.0]) == [True] * len(doubtful) + [False]


def test_zero_is_an_ordinary_integer():
    assert answers(filters_of([1]), [0, -0.0, None]) == [False, False, True]


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_doubles_are_rounded_as_the_column_rounds_them(dtype):
    rng = np.random.default_rng(0)
    ties = np.arange(1, 4000, dtype="f8") * 2.0 ** rng.integers(-26, 6, 3999)
    keys = np.concatenate([[0.1, 1e-50, 1e300, 65519.9, 65520], ties, -ties * 1.0001])
    with np.errstate(over="ignore"):
        assert filters_of(keys.astype(dtype)).contains_many(keys).all()


def test_every_half_float_is_told_from_its_neighbours():
    values = np.arange(1, 0x7C00, dtype="u2").view("f2")
    found = filters_of(values[::2], fpp=1e-9).contains_many(values)
    assert found[::2].all()
    assert not found[1::2].any()


def test_integers_and_whole_floats_meet():
    huge = [3, -3, 2**53, 2**63, -(2**63), 2**64, -(2**64), int(1e300), -int(1.7e308)]
    filters = filters_of([float(n) for n in huge])
    assert filters.contains_many(huge).all()
    assert answers(filters, [4, 2**65, 2**53 + 1, 10**400]) == [False, False, True, True]
    assert answers(filters_of([3], pa.int8()), [3.0, np.float32(3), Decimal(3), True]) == [
        1,
        1,
        1,
        0,
    ]


@pytest.mark.parametrize("kind", [pa.float32(), pa.decimal128(22, 2)])
def test_unsigned_keys_are_not_taken_for_negative_ones(kind):
    filters = filters_of(pa.array([Decimal(2**63)]).cast(kind))
    assert answers(filters, np.array([2**63], "u8")) == [True]
    assert answers(filters, np.array([-(2**63)], "i8")) == [False]


def test_numbers_that_the_column_cannot_hold_are_ruled_out():
    keys = [5 + 2**32, 5 - 2**32, 5 + 2**64, 2**63, 5.5, float("inf"), 10**400]
    assert not filters_of([5], pa.int32()).contains_many(keys).any()
    assert not filters_of([5], pa.int64()).contains_many(keys).any()


@pytest.mark.parametrize("kind", [pa.timestamp("s"), pa.timestamp("us"), pa.date32()])
@pytest.mark.parametrize("year", [1, 1500, 1969, 2024, 2300, 2500, 9999])
def test_times_match_in_any_unit(kind, year):
    day = dt.date(year, 1, 1)
    filters = filters_of(pa.array([day]).cast(kind))
    same = [day, dt.datetime(year, 1, 1), np.datetime64(day, "Y"), np.datetime64(day, "ms")]
    same.append(dt.datetime(year, 1, 1, 2, tzinfo=dt.timezone(dt.timedelta(hours=2))))
    assert answers(filters, [*same, day + dt.timedelta(days=1)]) == [True] * 5 + [False]


def test_a_time_finer_than_the_column_is_maybe():
    moment = dt.datetime(2024, 5, 1, 12, 0, 0, 123456)
    assert moment in filters_of([moment], coerce_timestamps="ms", allow_truncated_timestamps=True)
    assert moment in filters_of([moment.date()])


@pytest.mark.parametrize("name", ["timestamp ms", "timestamp us", "timestamp ns"])
def test_int96_timestamps(name):
    present, absent = halves(name)
    file = arrow_file(present, use_deprecated_int96_timestamps=True)
    assert pq.ParquetFile(file).schema.column(0).physical_type == "INT96"
    filters = ParquetFilters(file, "c")
    assert filters.contains_many(present).all()
    certain = [time for time in absent if time > EPOCH and not 2262 <= time.year <= 2554]
    assert certain
    assert not filters.contains_many(certain).any()


def test_times_of_day():
    filters = filters_of([dt.time(1, 2, 3)])
    keys = [dt.time(1, 2, 3), dt.timedelta(seconds=3723), dt.time(9, tzinfo=dt.UTC), dt.time(9)]
    assert answers(filters, keys) == [True, True, True, False]
    assert answers(filters, pl.Series([dt.time(1, 2, 3), dt.time(9)])) == [True, False]


@pytest.mark.parametrize("as_integer", [False, True])
def test_every_spelling_of_a_decimal(as_integer):
    values = [Decimal("1.10"), Decimal("-1200.00"), Decimal("0.00")]
    filters = filters_of(values, pa.decimal128(9, 2), store_decimal_as_integer=as_integer)
    texts = [
        "1.1",
        "+001.1" + "0" * 400,
        "11e-1",
        ".011E+2",
        "-12E2",
        "-1200.",
        "-0",
        "0e999999999",
    ]
    assert filters.contains_many([*map(Decimal, texts), *texts, 1.1, -1200, -1200.0, 0]).all()
    absent = [
        Decimal("1.101"),
        Decimal("1e999999999"),
        Decimal("1e-999999999"),
        "9" * 500,
        110,
        1.2,
    ]
    assert not filters.contains_many([*absent, 10**400, 2**32, 2**256]).any()
    doubtful = [Decimal("NaN"), None, np.float32(1.2), 1e-9, "", "-", ".", "1e", "1.2 ", b"\x01"]
    assert filters.contains_many([*doubtful, 0]).all()


@pytest.mark.parametrize(
    "form",
    [
        iter,
        np.array,
        pa.array,
        pl.Series,
        pd.Series,
        lambda keys: np.ma.array(keys, mask=[0, 0, 1]),
        lambda keys: pa.array(keys, pa.decimal256(50, 20)),
        lambda keys: pa.array(keys, pa.decimal32(5, 3)),
        lambda keys: pa.array(keys).dictionary_encode(),
        lambda keys: pa.table({"k": keys}),
        lambda keys: pd.DataFrame({"k": keys}, index=[7, 8, 9]),
        lambda keys: pd.Series(keys, dtype="category"),
        lambda keys: pd.Series(keys, dtype=pd.ArrowDtype(pa.decimal128(9, 4))),
    ],
)
def test_fractional_decimals_in_every_input_form(form):
    filters = filters_of([Decimal("1.25")], pa.decimal128(9, 2))
    assert answers(filters, form([Decimal("1.25"), Decimal("1.26"), None])) == [True, False, True]


def test_polars_and_duckdb_keys_against_a_decimal_column(duck):
    filters = filters_of([Decimal("1.25"), Decimal(2**127)], pa.decimal256(50, 2))
    assert answers(filters, duck.sql("values (1.25), (1.26)")) == [True, False]
    assert answers(filters, duck.sql(f"select '{2**127}'::uhugeint")) == [True]
    assert answers(filters, pl.Series([2**127, 5], dtype=pl.UInt128)) == [True, False]
    with pytest.raises(TypeError, match="Object"):
        filters.contains_many(pl.Series([Decimal(1)], dtype=pl.Object))
    assert answers(filters, pl.LazyFrame({"k": [Decimal("1.25"), Decimal("7.5")]})) == [True, False]


def test_fixed_bytes_survive_numpys_loss_of_trailing_zeros():
    filters = filters_of([b"ab\0\0"], pa.binary(4))
    assert answers(filters, np.array([b"ab\0\0", b"ac\0\0"])) == [True, False]


@pytest.mark.parametrize(
    ("values", "key"),
    [
        (pa.array([17]), "17"),
        (pa.array([17]), dt.timedelta(seconds=17)),
        (pa.array([17]), (17, 17)),
        (pa.array([1.5]), "1.5"),
        (pa.array(["17"]), 17),
        (pa.array([17], pa.timestamp("s")), 17),
        (pa.array([17], pa.duration("s")), 17),
        (pa.array([17], pa.date32()), "1970-01-18"),
        (pa.array([uuid.UUID(int=17).bytes], pa.uuid()), str(uuid.UUID(int=17))),
        (pa.array([str(uuid.UUID(int=17))]), uuid.UUID(int=17)),
    ],
)
def test_a_key_of_another_type_is_maybe_with_a_warning(values, key):
    with pytest.warns(KeyTypeWarning, match="column 'c'"):
        assert answers(filters_of(values), [key, None]) == [True, True]


def test_a_mixed_batch_does_not_warn():
    assert answers(filters_of([17]), ["18", 18]) == [True, False]


@pytest.mark.parametrize("value", ["true", "interval 1 day", "1.5::decimal(30, 2)"])
def test_columns_without_a_usable_filter_are_maybe(value, duck, tmp_path):
    duck.execute(f"copy (select {value} c from range(100)) to '{tmp_path / 't.parquet'}'")
    keys = [False, dt.timedelta(days=1), dt.timedelta(days=2), Decimal("2.5")]
    assert ParquetFilters(tmp_path / "t.parquet", "c").contains_many(keys).all()


@pytest.mark.parametrize(
    ("values", "leaf", "present", "absent"),
    [
        (pa.array([{"a": "x", "b": 5}]), "c.b", 5, 6),
        (pa.array([[1, 2], [], None]), "c.list.element", 2, 3),
        (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), "c.key_value.key", "k", "l"),
        (
            pa.array([{"a": [1], "b": [dt.timedelta(1)]}]),
            "c.b.list.element",
            dt.timedelta(1),
            dt.timedelta(2),
        ),
    ],
)
def test_nested_leaves(values, leaf, present, absent):
    assert answers(ParquetFilters(arrow_file(values, leaf), leaf), [present, absent]) == [1, 0]


@pytest.mark.parametrize(
    "values", [[Decimal("1.25"), Decimal("2.75")], [dt.time(1, 2, 3, 4), dt.time(5)]]
)
def test_decimals_and_times_of_day_as_cursor_rows_and_arrow_scalars(values, tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"c": values[:1]}), path, bloom_filter_options={"c": True})
    for keys in ([(value,) for value in values], list(pa.array(values))):
        assert ParquetFilters(path, "c").contains_many(keys).tolist() == [True, False]
