"""Every Arrow layout gives the keys that its Python values give."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bloomx

from support.frames import StreamOnly, assert_keys, encoded

TEXTS = ["", "é", "가", "😀", "a\0b", "a\0", "twelve bytes", "thirteen byte", "long " * 30]
BLOBS = [text.encode() for text in TEXTS] + [b"\xff\0"]
MOMENTS = [dt.datetime(1, 1, 1), dt.datetime(1969, 12, 31, 23), dt.datetime(9999, 12, 31, 1)]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
SPANS = [dt.timedelta(0), dt.timedelta(seconds=-5), dt.timedelta(days=200_000)]


def extremes(name):
    return [int(np.iinfo(name).min), 1, int(np.iinfo(name).max)]


CASES = [
    *((pa.type_for_alias(name), extremes(name)) for name in INTEGERS),
    *(
        (kind, [0.5, -0.0, 3.0, float("inf"), float("nan")])
        for kind in (pa.float16(), pa.float32())
    ),
    (pa.float64(), [0.1, 1e300, -(2.0**63), float("nan")]),
    (pa.bool_(), [True, False, False]),
    (pa.null(), [None]),
    *((kind, TEXTS) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *((kind, BLOBS) for kind in (pa.binary(), pa.large_binary(), pa.binary_view())),
    (pa.binary(3), [b"ab\0", b"\0\0\0"]),
    (pa.binary(8), [b"12345678"]),
    (pa.binary(0), [b""]),
    (pa.uuid(), [uuid.UUID(int=5), uuid.UUID(int=2**128 - 256)]),
    (pa.json_(), ['{"a": 1}']),
    *((kind, [moment.date() for moment in MOMENTS]) for kind in (pa.date32(), pa.date64())),
    *((pa.timestamp(unit), MOMENTS) for unit in ("s", "ms", "us")),
    (pa.timestamp("ns", "Asia/Tokyo"), [dt.datetime(2020, 5, 1, tzinfo=dt.UTC)]),
    *((pa.duration(unit), SPANS) for unit in ("s", "ms", "us")),
    (pa.duration("ns"), SPANS[:2]),
    (pa.decimal32(9, 2), [Decimal(0), Decimal(-7), Decimal(9_999_999)]),
    (pa.decimal64(18, 0), [Decimal(1 - 10**18), Decimal(3)]),
    (pa.decimal128(38, 0), [Decimal(n) for n in (-1, 2**63, 2**64, -(2**63) - 1, -(2**64))]),
    (pa.decimal128(38, 25), [Decimal(-12), Decimal(10**12)]),
    (pa.decimal256(76, 10), [Decimal(10**65 + 1), Decimal(-(2**192))]),
    (pa.dictionary(pa.int8(), pa.string()), TEXTS),
    (pa.dictionary(pa.uint64(), pa.int32()), [70, -80]),
    (pa.run_end_encoded(pa.int16(), pa.string()), ["a", "a", "a", "b", "c", "c"]),
    (pa.run_end_encoded(pa.int64(), pa.int8()), [1, 1, 2]),
    (pa.struct({"a": pa.int8(), "b": pa.string()}), [(1, "x"), (None, None), (2, None)]),
]
each_type = pytest.mark.parametrize(("kind", "values"), CASES, ids=[str(kind) for kind, _ in CASES])


@each_type
@pytest.mark.parametrize("nulls", [False, True])
def test_arrays_slices_and_streams(kind, values, nulls):
    values = ([*values, None] if nulls else values) * 12
    array = pa.array(values, kind)
    assert_keys(array, values)
    assert_keys(array[3:-2], values[3:-2])
    assert_keys(array[9:9], [])
    chunks = pa.chunked_array([array[:5], array[5:5], array[5:]])
    assert_keys(chunks, values)
    assert_keys(StreamOnly(chunks), values)
    assert_keys(pa.table({"only": chunks})[1:], values[1:])


@pytest.mark.parametrize(("kind", "values"), CASES[:-1], ids=[str(kind) for kind, _ in CASES[:-1]])
def test_as_dictionary_entries_and_as_parts_of_rows(kind, values):
    values = [None, *values, *values]
    entries = pa.array([values[1], *values], kind)[1:]
    codes = np.random.default_rng(0).integers(0, len(values), 1100).tolist()
    picked = [values[code] for code in codes]
    if not pa.types.is_dictionary(kind):
        assert_keys(pa.DictionaryArray.from_arrays([None, *codes], entries), [None, *picked])
    table = pa.table({"value": entries, "place": range(len(values))})
    assert_keys(table, zip(values, range(len(values)), strict=True))


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view(), pa.int64()], ids=str)
def test_long_columns_with_a_rare_null_fill_a_filter_as_their_values_do(kind):
    numbers = [None if n in (1007, 2999, 3000) else n**4 for n in range(6000)]
    values = [n if kind == pa.int64() or n is None else str(n) for n in numbers]
    ours, theirs = bloomx.BloomFilter(6000), bloomx.BloomFilter(6000)
    ours.update(pa.array(values, kind)[5:], threads=2)
    for value in values[5:]:
        theirs.add(value)
    assert ours == theirs


def test_struct_offsets_add_up_and_a_null_row_is_the_missing_key():
    numbers, texts = pa.array(range(20))[3:13], pa.array([*"abcdefghijkl"])[2:]
    mask = pa.array([n == 4 for n in range(10)])
    rows = pa.StructArray.from_arrays([numbers, texts], ["n", "t"], mask=mask)
    assert_keys(rows[2:6], [(5, "e"), (6, "f"), None, (8, "h")])
    assert_keys(pa.record_batch({"n": numbers, "t": texts})[8:], [(11, "k"), (12, "l")])


def test_each_chunk_has_its_own_dictionary():
    chunks = [pa.array(words).dictionary_encode() for words in (["a", "b"], ["b", "c", "b"])]
    assert_keys(pa.chunked_array(chunks), ["a", "b", "b", "c", "b"])


def test_unused_dictionary_entries_are_neither_added_nor_judged():
    entries = pa.array([Decimal("0.5"), Decimal(7), Decimal(8)])
    assert_keys(pa.DictionaryArray.from_arrays([1, 1], entries), [7, 7])


def test_runs_longer_than_a_chunk():
    values = np.repeat(np.arange(400), np.arange(400) ** 3 % 23 + 1500 * (np.arange(400) == 9))
    assert_keys(pc.run_end_encode(pa.array(values))[777:], values[777:].tolist())


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_the_lowest_tick_is_a_time_and_not_missing(unit):
    for kind in (pa.timestamp(unit), pa.duration(unit)):
        [(key, _)] = encoded(pa.array([-(2**63)], kind))
        assert int.from_bytes(key, "little", signed=True) == -(2**63) * (
            10**9 if unit == "s" else 1
        )


def test_intervals_without_months_are_durations():
    spans = pa.array([(0, -2, 5000), (0, 10**8, 0), (1, 0, 0)], pa.month_day_nano_interval())
    assert_keys(spans[:2], [dt.timedelta(-2, microseconds=5), dt.timedelta(10**8)])
    with pytest.raises(ValueError, match="months"):
        encoded(spans)


def test_any_nonzero_bool8_is_true():
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 1, -3, None], pa.int8()))
    assert_keys(flags, [False, True, True, None])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(-(2**120), 2**120), st.integers(0, 40), st.integers(-304, 80))
def test_decimals_agree_with_python_integers(digits, zeros, scale):
    stored = digits * 10**zeros
    data = pa.py_buffer(stored.to_bytes(32, "little", signed=True))
    array = pa.Array.from_buffers(pa.decimal256(76, scale), 1, [None, data])
    whole, rest = divmod(stored, 10**scale) if scale > 0 else (stored * 10**-scale, 0)
    if rest:
        with pytest.raises(TypeError, match="fraction"):
            encoded(array)
    else:
        assert_keys(array, [whole])


def test_unaligned_buffers():
    def shifted(values, dtype):
        return pa.py_buffer(b"\0" + np.array(values, dtype).tobytes())[1:]

    assert_keys(pa.Array.from_buffers(pa.int64(), 2, [None, shifted([5, -6], "i8")]), [5, -6])
    buffers = [None, shifted([0, 1, 3], "i4"), pa.py_buffer(b"abc")]
    assert_keys(pa.Array.from_buffers(pa.string(), 2, buffers), ["a", "bc"])


def test_what_lies_under_a_null_is_not_followed():
    valid = pa.py_buffer(np.array([0b01], "u1"))
    views = pa.py_buffer(np.array([1, ord("a"), 0, 0, 99, 0, 12345, 678], "i4"))
    assert_keys(pa.Array.from_buffers(pa.string_view(), 2, [valid, views]), ["a", None])
    codes = pa.Array.from_buffers(pa.int8(), 2, [valid, pa.py_buffer(np.array([0, 99], "i1"))])
    assert_keys(pa.DictionaryArray.from_arrays(codes, ["a"], safe=False), ["a", None])


def test_hash_schemes_of_other_programs_see_the_same_keys():
    for values in (["a", "é"], [1, -2]):
        ours, theirs = (bloomx.BloomFilter(10, scheme="guava") for _ in range(2))
        ours.update(pa.array(values))
        theirs.update(values)
        assert ours == theirs
