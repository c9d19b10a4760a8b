"""The short cuts for single objects, against the plain-Python reference and against columns."""

import datetime as dt
import decimal
import enum
import random
import sys
import zoneinfo
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import bloomx
from bloomx._engine.evaluator import hash_keys
from bloomx._keys.batches import open_batch

from support.reference import MISSING, encode, key_hash

INT, WIDE_INT = (next(open_batch([key])).encoded()[0][1] for key in (1, 2**64))
EDGES = [0, 0x7F, 0x80, 0xFF, 0x100, 0x7FF, 0x800, 0xD800, 0xDFFF, 0xFFFF, 0x10000, 0x10FFFF]
PARIS = zoneinfo.ZoneInfo("Europe/Paris")


class Text(str):
    pass


def tagged(keys):
    return [pair for column in open_batch(keys) for pair in column.encoded()]


def assert_same(keys, plain):
    """As a batch, as parts of rows, and singly. A class has its short cut from its second key."""
    assert [data for data, _ in tagged(keys + keys)] == [encode(key) for key in plain + plain]
    rows = hash_keys([(key, "x", key) for key in keys])
    assert rows.tolist() == [key_hash((key, "x", key)) for key in plain]
    one_by_one = bloomx.HashSetFilter(len(keys))
    for key in keys:
        one_by_one.add(key)
    assert one_by_one.contains_many(plain).all()


@pytest.mark.parametrize("highest", [0xFF, 0xFFFF, 0x10FFFF])
def test_text_of_every_width_and_length(tier, highest):
    rng, points = random.Random(highest), [point for point in EDGES if point <= highest]
    texts = [
        "".join(chr(rng.choice([*points, rng.randint(0, highest)])) for _ in range(length))
        for length in [*range(20)] * 5 + [*range(120, 130), *range(160, 172), *range(244, 258)]
    ] + [chr(highest) * length for length in (123, 124, 125, 165, 166, 248, 249)]
    sizes = [*map(sys.getsizeof, texts)]
    assert_same(texts, texts)
    assert_same([*map(Text, texts)], texts)
    assert [*map(sys.getsizeof, texts)] == sizes
    assert hash_keys(np.array(texts)).tolist() == [key_hash(text.rstrip("\0")) for text in texts]


def test_every_character(tier):
    every = np.random.default_rng(0).permutation(0x110000).astype("<u4")
    for points in (every, every[every < 0x10000], every[every < 0x100]):
        text = points.tobytes().decode("utf-32-le", "surrogatepass")
        pieces = [text[start : start + 99] for start in range(0, len(text), 99)]
        assert b"".join(data for data, _ in tagged(pieces)) == encode(text)


def test_integers_near_each_limit():
    wholes = [
        sign * 2**power + step
        for power in (0, 30, 60, 63, 64, 90, 120, 126, 127, 128)
        for sign in (1, -1)
        for step in (-1, 0, 1)
    ]
    tags = [INT if -(2**63) <= whole < 2**63 else WIDE_INT for whole in wholes]
    members = enum.IntEnum("Whole", {f"n{i}": whole for i, whole in enumerate(wholes)})
    for form in (int, members, Decimal, lambda whole: Decimal(f"{whole}.000")):
        assert_same([*map(form, wholes)], wholes)
        assert [tag for _, tag in tagged([*map(form, wholes)])] == tags


@pytest.mark.parametrize("capitals", [0, 1])
def test_odd_decimals(capitals):
    texts = ["-0", "0.000", "0e-9", "0e9", "1e3", "1.0e3", "-1.50e2", "100e-2", "9" * 38, "9" * 39]
    texts += ["1.25e5", "-9.9e37", "1e38", "1e400", "-0e3"]
    with decimal.localcontext(prec=2, capitals=capitals):
        assert_same([*map(Decimal, texts)], [int(Decimal(text)) for text in texts])
        specials = ["NaN", "NaN12", "Infinity", "-Infinity"]
        assert_same([*map(Decimal, specials)], [None, None, float("inf"), float("-inf")])
        for fraction in ("1.01", "0.10", "-1." + "0" * 50 + "1", "1e-9"):
            with pytest.raises(TypeError, match="fraction"):
                tagged([Decimal(1), Decimal(fraction)])


@pytest.mark.parametrize(
    "dtype",
    [*"?bBhHiIlLqQefd", "U3", "m8[25ms]", "M8[M]"]
    + [f"{kind}8[{unit}]" for kind in "Mm" for unit in ("W", "D", "h", "m", "s", "ms", "us", "ns")],
)
def test_numpy_scalars_are_their_arrays_keys(dtype):
    rng = np.random.default_rng(0)
    words = np.r_[rng.integers(-(2**63), 2**63, 300) >> rng.integers(0, 64, 300), -(2**63), -1]
    array = words.view(dtype) if dtype in "efd" else words.astype(dtype)
    assert tagged(list(array)) == tagged(array)


def test_bytes_of_other_classes():
    plain = [b"", b"a\0", b"8 bytes!", bytes(range(256)) * 2, bytes(513)]
    assert_same([*map(bytearray, plain)], plain)
    assert_same([*map(np.bytes_, plain)], plain)


@pytest.mark.parametrize(("unit", "ns"), [("s", 10**9), ("ms", 10**6), ("us", 1000), ("ns", 1)])
def test_pandas_times_in_and_beyond_the_range_of_nanoseconds(unit, ns):
    ticks = [0, 1, -1, 1_700_000_001_234_567_891 // ns]
    ticks += [sign * (2**63 // ns + step) for sign in (1, -1) for step in (-1, 0, 1)]
    ticks = [tick for tick in ticks if abs(tick) < 2**63]
    moments = [pd.Timestamp(np.datetime64(tick, unit)) for tick in ticks]
    spans = [pd.Timedelta(np.timedelta64(tick, unit)) for tick in ticks]
    zoned = [moment.tz_localize("UTC").tz_convert(PARIS) for moment in moments[:4]]
    for times in (moments, spans, zoned):
        assert_same(times, [tick * ns for tick in ticks[: len(times)]])
    assert [data for data, _ in tagged([pd.NaT, pd.NA] * 2)] == [MISSING] * 4


def test_subclasses_do_not_take_the_short_cut_of_their_base():
    class Price(Decimal):
        def __str__(self):
            return "7"

    class Stamp(pd.Timestamp):
        value = 7

    assert_same([Decimal(1), Price(2), pd.Timestamp(3), Stamp(4)], [1, 2, 3, 4])


def test_zones():
    repeated = [dt.datetime(2025, 10, 26, 2, 30, tzinfo=PARIS, fold=fold) for fold in (0, 1)]
    assert_same(repeated, [int(moment.timestamp()) * 10**9 for moment in repeated])

    class Zone(dt.tzinfo):
        def __init__(self, offset):
            self.offset = offset

        def utcoffset(self, _):
            return self.offset

    assert_same([dt.datetime(1970, 1, 1, tzinfo=Zone(None))], [0])
    for offset, error in (
        (dt.timedelta(1), ValueError),
        (dt.timedelta(-1), ValueError),
        (1, TypeError),
    ):
        with pytest.raises(error, match="offset"):
            tagged([dt.datetime(1970, 1, 1, tzinfo=Zone(offset))])


def test_a_row_of_one_part_is_that_part():
    parts = [7, 2**70, "é" * 9, "ascii", b"b", None, np.float32(0.5), Decimal(3), dt.date.min]
    assert tagged([(part,) for part in parts]) == tagged(parts)
