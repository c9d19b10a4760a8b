"""Bad Arrow data gets a clear error and leaves a prefix, and nothing leaks."""

import datetime as dt
import gc
import threading
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import bloomx
from bloomx._keys.batches import open_batch

from support.frames import StreamOnly, assert_keys, encoded


def reader_of(batches):
    return pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), batches)


def failing_reader(error):
    def batches():
        yield pa.record_batch({"n": [1, 2, 3]})
        raise error

    return reader_of(batches())


def assert_fails_after(keys, prefix, error, message):
    ours, theirs = bloomx.BloomFilter(5000), bloomx.BloomFilter(5000)
    with pytest.raises(error, match=message) as caught:
        ours.update(keys)
    theirs.update(prefix)
    assert caught.value.index == len(prefix)
    assert ours == theirs


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (pa.array([dt.time(1)]), "times of day.*cast it to a duration"),
        (pa.chunked_array([], pa.time32("s")), "times of day"),
        (pa.table({"a": [1], "tags": [[1]]}), "column 'tags' holds lists.*explode"),
        (pa.array([[1]], pa.list_(pa.int8(), 1)), "lists"),
        (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), "maps"),
        (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), "unions"),
        (pa.table({"a": [1], "b": [{"x": 1, "y": 2}]}), "column 'b' holds rows within rows"),
        (pa.array([b"x"], pa.opaque(pa.binary(), "geometry", "postgis")), "cast it to text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_types_that_hold_no_keys(keys, message):
    with pytest.raises(TypeError, match=message):
        bloomx.BloomFilter(10).update(keys)


def test_rows_without_columns():
    with pytest.raises(ValueError, match="no columns"):
        encoded(pa.array([{}, {}], pa.struct([])))
    assert encoded(pa.table({})) == []


def test_a_fraction_fails_at_its_row():
    amounts = pa.array([*map(Decimal, range(1500)), Decimal("0.5"), Decimal(9)])
    assert_fails_after(amounts, range(1500), TypeError, "fraction")
    table = pa.table({"id": range(1502), "amount": amounts})
    assert_fails_after(table, [(n, n) for n in range(1500)], TypeError, "fraction")


def test_an_absurd_scale_is_refused():
    array = pa.Array.from_buffers(
        pa.decimal128(5, -(2**30)), 1, [None, pa.py_buffer(np.array([1, 0], "i8"))]
    )
    with pytest.raises(ValueError, match="scale"):
        encoded(array)


def test_a_c_stream_that_fails_midway():
    stream = StreamOnly(failing_reader(RuntimeError("the disk is gone")))
    assert_fails_after(stream, [1, 2, 3], (ValueError, OSError), "stream failed.*the disk is gone")


def test_a_python_reader_keeps_its_own_exception():
    assert_fails_after(failing_reader(LookupError("no page")), [1, 2, 3], LookupError, "no page")
    with pytest.raises(KeyboardInterrupt):
        bloomx.BloomFilter(10).update(failing_reader(KeyboardInterrupt()))


def test_a_batch_of_another_type_than_its_stream():
    batches = [pa.record_batch({"n": [1]}), pa.record_batch({"n": ["a"]})]
    assert_fails_after(reader_of(batches), [1], ValueError, "schema")


def test_streams_without_rows():
    assert bloomx.BloomFilter(10).contains_many(StreamOnly(reader_of([]))).shape == (0,)
    assert not bloomx.BloomFilter.from_keys(reader_of([]))


def test_a_stream_may_use_the_filter_from_another_thread():
    seen = bloomx.BloomFilter(100, 1e-9)

    def batches():
        for n in range(3):
            worker = threading.Thread(target=seen.add, args=[n])
            worker.start()
            worker.join()
            yield pa.record_batch({"n": [n, 50]})

    assert seen.contains_many(StreamOnly(reader_of(batches()))).tolist() == [True, False] * 3


def test_a_code_beyond_the_dictionary():
    keys = pa.DictionaryArray.from_arrays([0, 1, 2, 0], ["a", "b"], safe=False)
    assert_fails_after(keys, ["a", "b"], ValueError, "damaged")


@pytest.mark.parametrize("offset", [0, 2**31 - 1, -1])
def test_offsets_outside_the_data(offset):
    offsets = np.array([0, 1, 2, 3], "i4")
    keys = pa.Array.from_buffers(
        pa.string(), 3, [None, pa.py_buffer(offsets), pa.py_buffer(b"abc")]
    )
    offsets[2] = offset
    assert_fails_after(keys, ["a"], ValueError, "damaged")


@pytest.mark.parametrize("view", [[13, 0, 1, 0], [13, 0, 0, 8], [13, 0, -1, 0], [-1, 0, 0, 0]])
def test_views_outside_the_data(view):
    buffers = [
        None,
        pa.py_buffer(np.array([1, ord("a"), 0, 0, *view], "i4")),
        pa.py_buffer(bytes(20)),
    ]
    assert_fails_after(
        pa.Array.from_buffers(pa.string_view(), 2, buffers), ["a"], ValueError, "damaged"
    )


def test_runs_that_end_too_soon():
    ends = np.array([1, 3], "i4")
    keys = pa.RunEndEncodedArray.from_arrays(pa.array(ends), ["a", "b"])
    ends[1] = 2
    assert_fails_after(keys, ["a", "b"], ValueError, "damaged")


def test_wrong_and_used_capsules():
    schema, array = pa.array([1]).__arrow_c_array__()
    with pytest.raises(TypeError, match="capsule named 'arrow_schema'"):
        encoded(SimpleNamespace(__arrow_c_array__=lambda: (array, schema)))
    with pytest.raises(TypeError, match="capsule named 'arrow_array_stream'"):
        encoded(SimpleNamespace(__arrow_c_stream__=lambda: None))
    stream = pa.chunked_array([[1]]).__arrow_c_stream__()
    for once in (
        SimpleNamespace(__arrow_c_array__=lambda: (schema, array)),
        SimpleNamespace(__arrow_c_stream__=lambda: stream),
    ):
        assert_keys(once, [1])
        with pytest.raises(ValueError, match="already used"):
            encoded(once)


@pytest.fixture
def held_bytes():
    """Arrow memory taken since the test began. Nothing may wait for the cycle collector."""
    gc.collect()
    gc.disable()
    before = pa.total_allocated_bytes()
    yield lambda: pa.total_allocated_bytes() - before
    gc.enable()


def test_calls_release_everything_even_when_they_fail(held_bytes):
    sources = [
        lambda: pa.array(["a", None]),
        lambda: pa.table({"a": [1, 2], "b": pa.array(["x", "y"]).dictionary_encode()}),
        lambda: pa.chunked_array([[Decimal("1.0")], [Decimal("0.5")], [Decimal("2.0")]]),
        lambda: pa.array([[1]]),
        lambda: pa.table({"a": [[1]]}),
        lambda: StreamOnly(failing_reader(ValueError)),  # an instance would be in a cycle
    ]
    failures = 0
    for source in sources:
        for call in (bloomx.BloomFilter.from_keys, bloomx.BloomFilter(10).contains_many):
            try:
                call(source())
            except (TypeError, ValueError):
                failures += 1
            assert held_bytes() == 0
    assert failures == 8


@pytest.mark.parametrize("values", [[1, 2], ["a", "b"]])
def test_a_column_keeps_its_chunk_alive_and_no_other(values, held_bytes):
    column = next(open_batch(pa.chunked_array([values, values * 10_000])))
    assert 0 < held_bytes() < 1000
    assert column.encoded() == encoded(values)
    del column
    assert held_bytes() == 0
