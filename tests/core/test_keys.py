"""The bytes of every kind of key, against the plain-Python reference."""

import collections
import datetime as dt
import enum
import fractions
import sys
import uuid
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import bloomx
from bloomx._keys.batches import open_batch

from support.reference import MISSING, encode

StringDType = np.dtypes.StringDType
ZONES = st.none() | st.builds(
    dt.timezone, st.timedeltas(dt.timedelta(hours=-23), dt.timedelta(hours=23))
)
NEAR_POWERS = st.builds(
    lambda sign, power, step: sign * 2**power + step,
    st.sampled_from([1, -1]),
    st.sampled_from([63, 64, 127, 128, 191]),
    st.integers(-1, 1),
)
SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(), NEAR_POWERS, st.floats(), st.binary(), st.uuids(),
    st.text(st.characters(exclude_categories=())), st.dates(), st.datetimes(timezones=ZONES),
    st.timedeltas(), st.decimals(places=0, allow_nan=False, allow_infinity=False),
)  # fmt: skip


def encoded(keys):
    return [data for column in open_batch(keys) for data, _ in column.encoded()]


@given(st.lists(SCALARS | st.lists(SCALARS, max_size=4).map(tuple)))
def test_python_objects(keys):
    assert encoded(keys) == encoded(iter(keys)) == [encode(key) for key in keys]


@given(st.data())
def test_arrays_of_any_dtype_shape_and_byte_order(data):
    plain = st.one_of(
        arrays.boolean_dtypes(), arrays.integer_dtypes(), arrays.unsigned_integer_dtypes(),
        arrays.floating_dtypes(), arrays.byte_string_dtypes(), arrays.unicode_string_dtypes(),
    )  # fmt: skip
    rows = st.lists(plain, min_size=1, max_size=3).map(
        lambda parts: np.dtype([("", p) for p in parts])
    )
    array = data.draw(arrays.arrays(plain | rows, arrays.array_shapes(min_side=0, max_side=4)))
    array = array[::-1].transpose(data.draw(st.permutations(range(array.ndim))))
    expected = [encode(key) for key in array.ravel().tolist()]
    try:
        assert encoded(array) == encoded(list(array.flat)) == expected
    except TypeError as error:
        fields = [array[name] for name in array.dtype.names] if array.dtype.names else [array]
        items = [item for field in fields if field.dtype.kind == "S" for item in field.flat]
        assert "binary data" in str(error)
        assert not all(item.isascii() and item.decode().isprintable() for item in items)


def test_every_float16():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    assert encoded(halves) == [encode(key) for key in halves.tolist()]


def test_floats_at_every_power_of_two():
    floats = [
        s * m * 2.0**power for power in range(50, 1024) for s in (1, -1) for m in (1, 2 - 2**-52)
    ]
    assert (
        encoded(np.array(floats))
        == encoded(floats)
        == [encode(int(key)) if key.is_integer() else encode(key) for key in floats]
    )


@pytest.mark.parametrize(
    ("unit", "nanoseconds"),
    [("W", 604_800 * 10**9), ("D", 86_400 * 10**9), ("h", 3600 * 10**9), ("m", 60 * 10**9),
     ("s", 10**9), ("25ms", 25 * 10**6), ("us", 1000), ("ns", 1), ("2000ps", 2),
     ("2000000000W", 2 * 604_800 * 10**18)],
)  # fmt: skip
@pytest.mark.parametrize("kind", ["<M8", ">m8"])
def test_times_never_overflow(kind, unit, nanoseconds):
    ticks = [0, 1, -1, 2**63 - 1, 1 - 2**63, 10**10, -(10**10), 2**64 // nanoseconds % 2**63]
    array = np.array([*ticks, -(2**63)], kind[0] + "i8").view(f"{kind}[{unit}]")
    expected = [encode(tick * nanoseconds) for tick in ticks] + [MISSING]
    assert encoded(array) == encoded(list(array)) == expected


@pytest.mark.parametrize("unit", ["Y", "M", "7M"])
def test_months_and_years_are_their_first_day(unit):
    array = np.arange(-30_000, 30_000, 7).astype(f"M8[{unit}]")
    assert encoded(array) == encoded(array.astype("M8[D]"))


def test_missing_values_are_one_key():
    pandas, pyarrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    missing = [
        None, float("nan"), -float("nan"), np.float32("nan"), np.datetime64("NaT", "s"),
        np.timedelta64("NaT", "Y"), Decimal("NaN"), Decimal("sNaN"), pandas.NA, pandas.NaT,
        np.ma.masked, pyarrow.scalar(None, pyarrow.string()),
    ]  # fmt: skip
    assert encoded(missing) == [MISSING] * len(missing)
    for dtype in ("i8", "f4", "U3", "S3", "M8[s]", object, StringDType()):
        plain = np.array([1, 2]).astype(dtype)
        assert encoded(np.ma.masked_array(plain, [True, False])) == [MISSING, *encoded(plain[1:])]
    for dtype in ("i8,i8", "i8,O"):
        rows = np.ma.masked_array(np.array([(1, 2)], dtype), [(False, True)])
        assert encoded(rows) == encoded([rows[0]]) == [encode((1, None))]


def test_string_dtype_sentinels_and_long_strings():
    texts = ["a\0", "NA", "x" * 200_000, *("é" * i for i in range(400))]
    assert encoded(np.array(texts, StringDType(na_object="NA"))) == [encode(t) for t in texts]
    assert encoded(np.array(["a", None], StringDType(na_object=None))) == [b"a", MISSING]
    assert encoded(np.empty(2, StringDType())) == [b"", b""]


def test_only_v_keeps_trailing_nuls():
    raw = np.frombuffer(b"\0a\0\0" + bytes(4), np.uint8)
    assert encoded(raw.view("V4")) == encoded(list(raw.view("V4"))) == [b"\0a\0\0", bytes(4)]
    assert encoded(np.array([b"\0abc\0", bytes(5)])) == [b"\0abc", b""]
    assert encoded(np.array(["\ud800\0"])) == [b"\xed\xa0\x80"]


def test_wide_and_long_rows():
    wide = np.arange(3 * 2500).view([(f"f{i}", int) for i in range(2500)])
    long = np.array([("x" * 30_000, i) for i in range(9)], "U30000,i1")
    for rows in (wide, long):
        assert encoded(rows) == [encode(row) for row in rows.tolist()]


def test_other_libraries_scalars_and_subclasses():
    pandas, pyarrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    pairs = [
        (pandas.Timestamp(1_000_000_001, tz="Asia/Tokyo"), 1_000_000_001),
        (pandas.Timestamp("9999-12-31"), dt.date(9999, 12, 31)),
        (pandas.Timedelta(5, "ns"), 5),
        (pyarrow.scalar(7, pyarrow.timestamp("ns", "UTC")), 7),
        (pyarrow.scalar(dt.date(2024, 2, 29)), dt.date(2024, 2, 29)),
        (pyarrow.scalar({"a": 1, "b": "x"}), (1, "x")),
        (pyarrow.array(["x"]).dictionary_encode()[0], "x"),
        (enum.IntEnum("Number", "one").one, 1),
        (enum.StrEnum("Word", "one").one, "one"),
        (collections.namedtuple("Pair", "a b")(1, 2), (1, 2)),
        (memoryview(b"a-b")[::2], b"ab"),
        (Decimal("1.2e3"), 1200),
        (np.uint64(2**64 - 1), -1),
    ]
    assert encoded([key for key, _ in pairs]) == [encode(plain) for _, plain in pairs]


@pytest.mark.parametrize(
    "key",
    [object(), [1], {1}, {}, 1j, np.longdouble(1), np.arange(2), Decimal("0.5"),
     Decimal("1e-999999"), fractions.Fraction(1, 2), dt.time(1), (1, (2, 3)), ((1, 2),), uuid.UUID],
    ids=lambda key: type(key).__name__,
)  # fmt: skip
def test_other_objects_are_refused_with_advice(key):
    f = bloomx.BloomFilter(10)
    for call in (f.add, f.__contains__, lambda key: f.contains_many([0, key])):
        with pytest.raises(TypeError, match=r"convert|flatten"):
            call(key)
    assert not f


@pytest.mark.parametrize(
    "dtype", [complex, np.longdouble, "(2,)i4,i4", [("a", "i1,i1"), ("b", "i1")]]
)
def test_other_dtypes_are_refused_with_advice(dtype):
    with pytest.raises(TypeError, match=r"convert|flatten"):
        bloomx.BloomFilter(10).update(np.zeros(2, dtype))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (np.array([1], "m8[M]"), "fixed length"),
        ([np.timedelta64(1, "Y")], "fixed length"),
        (np.array([1], "M8[ps]"), "fraction of a nanosecond"),
        (np.array([0x110000], np.uint32).view("U1"), "code point"),
        ([Decimal("1e999999999")], "digits"),
        ([(0,) * 4097], "parts"),
    ],
)
def test_values_without_an_encoding_are_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        bloomx.BloomFilter(10).update(keys)


def test_a_reused_buffer_is_read_when_it_is_yielded():
    def keys(buffer):
        for value in range(50):
            buffer[0] = value
            yield buffer

    assert encoded(keys(bytearray(3))) == [bytes([value, 0, 0]) for value in range(50)]


def test_text_is_not_left_holding_its_utf8():
    text = "é" * 1000 + str(1)
    before = sys.getsizeof(text)
    bloomx.BloomFilter(10).update([text])
    assert sys.getsizeof(text) == before


def test_a_list_that_changes_during_a_batch_is_an_error_after_a_prefix():
    class Meddler(dt.datetime):
        def utcoffset(self):
            keys.clear()

    keys = [f"key {i}" for i in range(1500)] + [Meddler(2020, 1, 1), "after"]
    f = bloomx.BloomFilter(2000)
    with pytest.raises(RuntimeError, match="changed size") as caught:
        f.update(keys)
    assert caught.value.index == 1501
    assert f.contains_many(f"key {i}" for i in range(1500)).all()


def test_the_advice_for_a_list_fits_single_keys_and_batches():
    f = bloomx.BloomFilter(10)
    for call, argument in ((f.add, [1, 2]), (f.update, [[1, 2], [3, 4]])):
        with pytest.raises(TypeError, match=r"tuple if it is one key, or .* one flat batch"):
            call(argument)
