"""The readers' short cuts for whole chunks, on every tier, against the plain-Python reference."""

import collections
import datetime as dt
import uuid
import zoneinfo
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import bloomx
from bloomx._engine.evaluator import hash_keys
from bloomx._keys.batches import open_batch

from support.reference import key_hash, positions

COUNT = 1237  # a whole chunk, and one that ends within a vector
RANDOM = np.random.default_rng(0)
NULLS = RANDOM.random(COUNT) < 0.2


def assert_keys(batch, keys):
    assert hash_keys(batch).tolist() == [key_hash(key) for key in keys]


def with_one(values, rare):
    changed = values.copy()
    changed[777] = rare
    return changed


def under_nulls(array, nulls=NULLS):
    """The same buffers, with nulls over some of their values."""
    validity = pa.py_buffer(np.packbits(~nulls, bitorder="little"))
    return pa.Array.from_buffers(array.type, len(array), [validity, *array.buffers()[1:]])


def nulled(keys):
    return [None if null else key for key, null in zip(keys, NULLS, strict=True)]


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("rare", [1.0, 2.0**63, -(2.0**63), 2.0**64, -1e30])
def test_floats(tier, dtype, rare):
    edges = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 5e-324, 0.5, 1 - 2**-53, 2**62, 2**52 + 1]
    powers = 2.0 ** RANDOM.integers(-3, 52, COUNT)
    floats = RANDOM.integers(-1000, 1000, COUNT) * powers
    floats[: 8 * len(edges)] = edges * 8
    floats = with_one(floats, rare).astype(dtype)
    assert_keys(floats, floats.tolist())
    assert_keys(pa.array(floats)[3:], floats.tolist()[3:])


def test_floats_and_times_keep_their_types(tier):
    longs = bloomx.BloomFilter(10_000, scheme="guava", key_type="long")
    longs.update(np.arange(-8.0, COUNT))
    assert longs.contains_many(range(-8, COUNT)).all()
    for other in (0.5, np.inf, np.nan, 2.0**63):
        with pytest.raises(TypeError, match="JVM") as refusal:
            longs.update(with_one(np.zeros(COUNT), other))
        assert refusal.value.index == 777
    for missing in (np.nan, np.datetime64("NaT", "s")):
        assert not bloomx.BloomFilter.from_keys(np.full(COUNT, missing)).recorded_key_type.parts
    assert bloomx.BloomFilter.from_keys(np.zeros(1000, "M8[s]")).recorded_key_type.parts == (
        "time",
    )


@pytest.mark.parametrize(("unit", "tick"), [("ns", 1), ("us", 1000), ("s", 10**9)])
@pytest.mark.parametrize("beyond", [0, 1, -1])
def test_times(tier, unit, tick, beyond):
    most = (2**63 - 1) // tick
    ticks = RANDOM.integers(-most, most, COUNT)
    ticks[:2] = most, -most
    ticks[777] = np.clip(beyond * (most + 1), -(2**63) + 1, 2**63 - 1)
    assert_keys(pa.array(ticks, pa.timestamp(unit)), [n * tick for n in ticks.tolist()])
    ticks[NULLS] = -(2**63)
    assert_keys(ticks.view(f"M8[{unit}]"), nulled([n * tick for n in ticks.tolist()]))
    assert_keys(pa.array(ticks, pa.duration(unit)), [n * tick for n in ticks.tolist()])


@pytest.mark.parametrize("rare", [0, 2_932_896])
def test_dates_of_four_bytes(tier, rare):
    dates = pa.array(with_one(RANDOM.integers(-99_999, 99_999, COUNT, "i4"), rare), pa.date32())
    assert_keys(dates, dates.to_pylist())


@pytest.mark.parametrize(
    "keys",
    [
        range(0), range(COUNT), range(5, -3000, -3), range(1 - 2**62, 2**62 - 1, 2**55),
        range(2**63 - 5, 2**63 + 5), range(0, 1, 2**70), range(-(2**63), 2**63, 2**61),
    ],
    ids=str,
)  # fmt: skip
def test_ranges(tier, keys):
    assert_keys(keys, keys)
    rows = np.arange(len(keys))[::-2]
    for column in open_batch(keys):
        assert column.pick(rows) == [keys[row] for row in rows]


@pytest.mark.parametrize("size", [1, 8, 12, 16, 24, 32, 40])
def test_keys_of_one_size(tier, size):
    digests = RANDOM.integers(0, 256, COUNT * size, "u1").view(f"V{size}")
    keys = digests.tolist()
    assert_keys(digests, keys)
    assert_keys(pa.array(keys, pa.binary(size))[1:], keys[1:])
    assert_keys(under_nulls(pa.array(keys, pa.binary(size))), nulled(keys))
    f = bloomx.BloomFilter.from_size(100_000, 5)
    f.update(digests[:100])
    expected = sorted({at for key in keys[:100] for at in positions(key, 100_000, 5)})
    assert np.unpackbits(f.bits, bitorder="little").nonzero()[0].tolist() == expected
    assert f.contains_many(digests).tolist() == [key in f for key in keys]


@pytest.mark.parametrize("size", [16, 24, 32])
@pytest.mark.parametrize("capacity", [COUNT, 2_000_000])  # the larger one prefetches
def test_keys_of_one_size_in_blocks(tier, size, capacity):
    digests = RANDOM.integers(0, 256, 2 * COUNT * size, "u1").view(f"V{size}")
    keys = digests.tolist()
    singly, updated, added = (bloomx.BlockedBloomFilter(capacity) for _ in range(3))
    updated.update(digests[:COUNT])
    assert added.add_many(digests[:COUNT]).tolist() == [singly.add(key) for key in keys[:COUNT]]
    assert updated == added == singly
    assert singly.contains_many(digests).tolist() == [key in singly for key in keys]


@pytest.mark.parametrize("start", [0, 1, 7, 8, 61])
def test_nulls_over_any_values(tier, start):
    numbers = RANDOM.integers(0, 2**62, COUNT)
    fractions = [Decimal("0.5") if null else Decimal(7) for null in NULLS]
    for keys in (numbers.tolist(), [str(n) for n in numbers], fractions):
        assert_keys(under_nulls(pa.array(keys))[start:], nulled(keys)[start:])
    assert (numbers > 0).all()  # which an Arrow array of them borrows
    assert_keys(under_nulls(pa.array(numbers)), nulled(numbers.tolist()))
    assert (numbers < 2**62).all()


@pytest.mark.parametrize("types", ["ii", "iii", "iiiii", "is", "si", "sis", "in", "fl"])
def test_rows(tier, types):
    def part(code):
        numbers = RANDOM.integers(0, 2**63, COUNT).tolist()
        return {
            "i": lambda: numbers,
            "n": lambda: nulled(numbers),
            "f": lambda: [n / 7 * 2 ** (n % 40 - 30) for n in numbers],
            "s": lambda: nulled(["é"[: n % 2] + "x" * (n % 70) for n in numbers]),
            "l": lambda: ["y" * (n % 3 * 400) for n in numbers],
        }[code]()

    parts = [part(code) for code in types]
    rows, names = list(zip(*parts, strict=True)), list("abcde"[: len(types)])
    assert_keys(pa.table(parts, names), rows)
    assert_keys(pa.StructArray.from_arrays(parts, names, mask=pa.array(NULLS)), nulled(rows))
    assert_keys(rows, rows)


def test_rows_stop_at_the_first_bad_part(tier):
    def bad_at(row):
        return [Decimal("0.5" if at == row else 1) for at in range(COUNT)]

    for first, second in ((1100, 1050), (30, 1000)):
        with pytest.raises(TypeError, match="fraction") as refusal:
            hash_keys(pa.table({"a": bad_at(first), "b": bad_at(second)}))
        assert refusal.value.index == min(first, second)


def test_rows_under_nulls_are_of_no_family():
    rows = pa.StructArray.from_arrays([range(9), range(9)], "ab", mask=pa.array([True] * 9))
    assert not bloomx.BloomFilter.from_keys(rows).recorded_key_type.parts


@pytest.mark.parametrize("width", [1, 7, 8, 9, 16, 26, 100, 513])
@pytest.mark.parametrize("foreign", [0, 0.01, 1])
def test_numpy_text(tier, width, foreign):
    points = RANDOM.choice([0, 1, 97, 127], (COUNT, width))
    points[np.arange(width) >= RANDOM.integers(0, width + 1, (COUNT, 1))] = 0
    chosen = RANDOM.random(COUNT) < foreign
    points[chosen, -1] = RANDOM.choice([0x80, 0x100, 0xD800, 0x10061], chosen.sum())
    texts = points.astype("u4").view(f"U{width}").ravel()
    assert_keys(texts, texts.tolist())


def test_numpy_text_stops_at_a_bad_code_point(tier):
    with pytest.raises(ValueError, match="beyond U") as refusal:
        hash_keys(with_one(np.full(COUNT, 97, "u4"), 0x110061).view("U1"))
    assert refusal.value.index == 777


def test_lists_of_objects_beyond_one_arena():
    pair = collections.namedtuple("pair", "a b")
    zones = [None, dt.UTC, dt.timezone.min, zoneinfo.ZoneInfo("Europe/Dublin")]
    keys = []
    for n in range(3000):
        moment = dt.datetime(1600, 1, 1) + n * dt.timedelta(97, 12345, 678)
        ident, text = uuid.UUID(int=2**128 - 1 >> n % 129), "€𝄞éa"[n % 5 :] * (n % 50)
        keys += [
            moment.replace(tzinfo=zones[n % 4]),
            moment.date(),
            moment - dt.datetime(1970, 1, 1),
        ]
        keys += [ident, text, (n, text), pair(ident, moment), ("x" * (n % 520), n / 2, None, ident)]
    assert_keys(keys, keys)
    assert_keys(iter(keys), keys)
    assert (
        bloomx.BloomFilter.from_keys(keys, 1e-6).contains_many([*map(tuple, zip(keys[::8]))]).all()
    )


def test_objects_that_only_look_usual():
    class Reversed(tuple):
        def __iter__(self):
            return reversed(self[:])

    class Moved(uuid.UUID):
        bytes = b"moved"

    class Floating(dt.tzinfo):
        def utcoffset(self, moment):
            return None

    moment, usual = dt.datetime(2020, 10, 25, 1, 30), uuid.UUID(int=1)
    folded = moment.replace(tzinfo=zoneinfo.ZoneInfo("Europe/Dublin"), fold=1)
    keys = [usual, Reversed((1, 2)), Moved(int=1), moment.replace(tzinfo=Floating()), folded]
    assert_keys(keys, [usual, (2, 1), b"moved", moment, moment])
    for number in (-1, 2**128):
        object.__setattr__(broken := uuid.UUID(int=0), "int", number)
        with pytest.raises(OverflowError):
            hash_keys([usual, broken])
    with pytest.raises(AttributeError):
        hash_keys([usual, object.__new__(uuid.UUID)])


@pytest.mark.parametrize("scale", [0, 1, 2, 9, 18, 19])
@pytest.mark.parametrize("rare", [0, 2**63 - 1, -(2**63), 2**63, -(2**63) - 1])
def test_decimals_that_fit_a_word_and_one_that_may_not(scale, rare):
    def column(stored):
        data = b"".join(number.to_bytes(16, "little", signed=True) for number in stored)
        return pa.Array.from_buffers(pa.decimal128(38, scale), COUNT, [None, pa.py_buffer(data)])

    words = np.random.default_rng(scale).integers(-(2**63), 2**63, COUNT) >> np.arange(COUNT) % 64
    wholes = with_one([word // 10**scale for word in words.tolist()], rare)
    stored = [whole * 10**scale for whole in wholes]
    assert_keys(column(stored), wholes)
    for fraction in {1, -(2**scale), 5**scale} if scale else ():
        with pytest.raises(TypeError, match="fraction") as caught:
            hash_keys(column(with_one(stored, fraction)))
        assert caught.value.index == 777
