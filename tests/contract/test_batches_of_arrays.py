"""An iterable of arrays or columns is one batch, and a 0-d array is one key, in every call."""

import io
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pytest

import bloomx
from bloomx import apps, interop, similarity
from bloomx.ring import HashRing

from support.kinds import kinds

pa, pq = map(pytest.importorskip, ("pyarrow", "pyarrow.parquet"))
KEYS = list(range(0, 900, 3))


class Tensor:
    """As torch's: its items are tensors too, and it is no number."""

    def __init__(self, values):
        self._array = np.asarray(values)
        self.ndim = self._array.ndim

    def __array__(self, dtype=None, copy=None):
        return self._array

    def __iter__(self):
        return map(Tensor, iter(self._array))


def refilled(keys):
    buffer = np.array(keys[:100])
    for start in range(0, len(keys), 100):
        buffer[:] = keys[start : start + 100]
        yield buffer


def streams(keys):
    yield refilled(keys)
    yield (np.array(keys[:100]).reshape(10, 10), pa.array(keys[100:]))
    yield [pa.table({"id": keys[:100]}), Tensor(keys[100:])]
    yield map(Tensor, refilled(keys))


@kinds()
def test_from_keys_holds_on_to_what_a_refilled_buffer_had(kind):
    if kind.name == "CountMinSketch":
        made = kind.empty()
        made.update(refilled(KEYS), iter([2] * len(KEYS)))
        assert made.count_many(KEYS).min() == 2
        return
    expected = kind.cls.from_keys(KEYS, **kind.required)
    for stream in streams(KEYS):
        assert kind.state(kind.cls.from_keys(stream, **kind.required)) == kind.state(expected)


def parquet_filters(column):
    file = io.BytesIO()
    pq.write_table(pa.table({"c": column}), file, bloom_filter_options={"c": {"ndv": 1000}})
    return interop.ParquetFilters(file, "c")


def added_and_removed(keys):
    f = bloomx.CountingBloomFilter(1000, 1e-9)
    f.update(KEYS[::2])
    return f.remove_many(keys)


def indexed(keys):
    index = bloomx.FilterIndex()
    index.add("some", KEYS[::2])
    return index.matches(keys)


def in_redis(keys):
    f = interop.RedisFilter(1000, 1e-9)
    f.update([str(key) for key in KEYS[::2]])
    return f.contains_many(keys)


@pytest.mark.parametrize(
    "call",
    [
        added_and_removed,
        indexed,
        in_redis,
        interop.spark_xxhash64,
        lambda keys: bloomx.BloomFilter(1000).add_many(keys),
        lambda keys: bloomx.CountingBloomFilter.from_keys(KEYS[::2]).count_many(keys),
        lambda keys: apps.AddressList(KEYS[::2]).contains_many(keys),
        lambda keys: parquet_filters(KEYS[::2]).contains_many(keys),
        lambda keys: parquet_filters(list(map(Decimal, KEYS[::2]))).contains_many(keys),
    ],
)
def test_a_stream_gives_the_answers_of_its_keys(call):
    expected = call(KEYS)
    assert np.any(expected)
    for stream in streams(KEYS):
        assert np.array_equal(call(stream), expected)


def test_a_list_of_text_columns_is_one_corpus():
    texts = ["a b c d e f g", "h i j k l m n", "a b c d e f g"]
    found = similarity.near_duplicates([np.array(texts[:2]), pa.array(texts[2:])])
    assert found.keep.tolist() == [True, True, False]


def test_arrays_stay_the_items_of_a_batch_of_sets_or_pairs():
    rows, family = [[1, 2], [1, 3], [2, 2], [2, 3]], similarity.MinHash()
    expected = family.sign_sets(rows).matrix
    assert np.array_equal(family.sign_sets(list(np.array(rows))).matrix, expected)
    for pairs in (list(np.array(rows)), pa.array(rows)):
        assert similarity.similar_items(pairs).pairs.tolist() == [[2, 3]]


def test_a_key_that_can_become_an_array_is_still_a_key():
    class Point(namedtuple("Point", "x y")):
        def __array__(self, dtype=None, copy=None):
            return np.array(tuple(self))

    assert bloomx.estimate_distinct(iter([Point(1, 2), (1, 2)])) == 1


@pytest.mark.parametrize("stray", [7, [7], np.array(7)])
def test_a_stray_key_stops_a_stream_after_the_arrays_before_it(stray):
    f = bloomx.BloomFilter(100, 1e-9)
    with pytest.raises(TypeError, match="cannot also hold a") as caught:
        f.update([np.arange(5), stray, np.arange(5, 9)])
    assert caught.value.index == 5 and f.contains_many(range(9)).sum() == 5


def test_an_address_list_checks_each_array_of_a_stream():
    with pytest.raises(TypeError, match="text or packed addresses"):
        apps.AddressList().contains_many([np.array(["1.2.3.4"]), np.array([b"1::2"])])


@pytest.mark.parametrize(
    ("held", "key"),
    [
        (np.array(3), 3),
        (Tensor(3), 3),
        (Tensor(np.float32(2.5)), 2.5),
        (np.array("é"), "é"),
        (np.array(b"ab\0").view("V3"), b"ab\0"),
        (np.array(np.datetime64(5, "s")), 5 * 10**9),
        (np.array(2**70, object), 2**70),
        (np.ma.masked_array(3, mask=True), None),
    ],
)
def test_a_zero_dimensional_array_is_the_key_that_it_holds(held, key):
    f = bloomx.BloomFilter.from_keys([key, (key, 1)], 1e-9)
    assert held in f and (held, 1) in f and f.contains_many([held, (held, 1)]).all()
    ring = HashRing(list("abcdefgh"))
    assert ring.owner(held) == ring.owner(key)
    flows = apps.HeavyFlows(1)
    flows.update([held, key])
    assert list(flows.report().values()) == [2]


def test_records_and_refilled_cells_reach_tools_as_their_values():
    flows, cell = apps.HeavyFlows(0), np.array(0)
    flows.add(np.array((1, "a"), "i4,U1"))
    flows.add(np.ma.masked_array(np.array((1, 2), "i4,i4"), (False, True)))
    flows.update(np.add(cell, 1, out=cell) for _ in range(2))
    assert flows.report() == {(1, "a"): 1, (1, None): 1, 1: 1, 2: 1}
    assert in_redis([np.array(6), Tensor(3), np.array("6")]).tolist() == [True, False, True]


def test_an_array_that_holds_itself_is_refused():
    cell, row, record = np.empty((), object), np.empty((), object), np.empty(1, "O,i4")
    cell[()], row[()], record["f0"][0] = cell, (row, 1), record[0]
    for key in (cell, row, record[0]):
        for call in (bloomx.BloomFilter(10).add, apps.HeavyFlows(0).add):
            with pytest.raises(TypeError, match="cannot be nested"):
                call(key)


def test_a_digest_in_one_cell_or_record_is_refused():
    for key in (np.array(b"\xff\x01\0"), np.array([(1, b"\xff\x01\0")], "i4,S3")[0]):
        with pytest.raises(TypeError, match="V3"):
            bloomx.BloomFilter(10).add(key)
