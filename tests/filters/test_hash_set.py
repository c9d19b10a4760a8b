import struct
import sys
import threading
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bloomx
from bloomx import FilterFullError, FormatError, HashSetFilter

from support.children import run_python
from support.fingerprint_models import HashSetModel, stored
from support.reference import key_hash, splitmix64


def with_payload(f, payload):
    """Its file with other contents, and checksums that fit them."""
    head = bytearray(f.to_bytes()[: -len(payload)])
    struct.pack_into("<II", head, 16, 0, zlib.crc32(payload))
    struct.pack_into("<I", head, 16, zlib.crc32(head))
    return bytes(head + payload)


@pytest.mark.parametrize("capacity", [1, 20, 3000])
def test_answers_and_bytes_are_those_of_the_format_page(tier, capacity):
    keys = np.random.default_rng(capacity).integers(0, 4000, 5000)
    f, model = HashSetFilter(capacity, seed=3), HashSetModel(capacity, seed=3)
    assert f.add_many(keys).tolist() == [model.add(key) for key in keys.tolist()]
    assert stored(f) == ((len(model.buckets),), model.payload())
    assert f.contains_many(range(4000)).nonzero()[0].tolist() == sorted(set(keys.tolist()))


@pytest.mark.parametrize("threads", [1, 2])
def test_it_equals_a_set_through_every_way_of_growing(threads):
    keys = np.random.default_rng(0).integers(0, 8_000_000, 4_000_000)
    distinct, firsts = np.unique(keys, return_index=True)
    f = HashSetFilter(1000, 1e-9)
    assert np.array_equal(f.add_many(keys, threads=threads).nonzero()[0], np.sort(firsts))
    for same in (f, bloomx.from_bytes(f.to_bytes())):
        assert np.array_equal(same.contains_many(range(8_000_000)).nonzero()[0], distinct)
    assert f.estimated_count() == len(distinct)
    assert 9 < f.nbytes / len(distinct) < 12


def test_a_loaded_table_grows_and_leaves_its_file_and_copies_alone(tmp_path):
    HashSetFilter.from_keys(range(700_000)).save(tmp_path / "f")
    f, mapped = bloomx.load(tmp_path / "f"), bloomx.load(tmp_path / "f", "r")
    copy = f.copy()
    f.update(range(700_000, 701_000))
    assert f.num_buckets > copy.num_buckets
    assert f.contains_many(range(701_000)).all()
    assert copy == mapped == bloomx.load(tmp_path / "f")


def test_the_key_whose_hash_is_a_vacancy():
    c, mask = 0xC6A4A7935BD1E995, 2**64 - 1
    inverse = pow(c, -1, 2**64)
    mixed = (splitmix64(0, 0) ^ 8 * c) * inverse & mask
    key = (mixed ^ mixed >> 47) * inverse & mask
    assert key_hash(key) == 0
    f = HashSetFilter(1)
    assert key not in f
    assert f.add_many([key, key, *range(50), key]).tolist() == [True, False] + [True] * 50 + [False]
    assert key in bloomx.from_bytes(f.to_bytes())


def test_the_error_rate_is_a_ceiling():
    rate = 101 / 2**64
    with pytest.raises(ValueError, match="cannot give an error_rate below"):
        HashSetFilter(101, rate)
    f = HashSetFilter(5, rate)
    with pytest.raises(FilterFullError, match="would pass its error_rate") as refusal:
        f.update(range(200))
    assert refusal.value.index == 100
    assert not f.add_many(range(100)).any()
    assert f.estimated_error_rate() < rate


def test_clear_goes_back_to_the_first_size():
    f = HashSetFilter(10)
    f.update(range(1000))
    f.clear()
    assert f.to_bytes() == HashSetFilter(10).to_bytes()


def test_readers_miss_nothing_while_it_grows(eager_switching):
    f, done, missed = HashSetFilter.from_keys(range(5000)), threading.Event(), []

    def read():
        while not done.is_set():
            missed.append(4999 not in f or not f.contains_many(range(5000)).all())

    reader = threading.Thread(target=read)
    reader.start()
    try:
        for start in range(0, 2_000_000, 50_000):
            f.update(range(start, start + 50_000))
    finally:
        done.set()
        reader.join()
    assert not any(missed)


@given(st.lists(st.tuples(st.integers(0, 32), st.integers(0, 32) | st.integers(33, 2**64 - 1))))
def test_a_changed_table_is_refused_or_keeps_every_hash_in_reach(tmp_path_factory, changes):
    f = HashSetFilter.from_keys(range(28))
    words = np.frombuffer(stored(f)[1], "<u8").copy()
    for at, other in changes:
        if other < 32 > at:
            words[[at, other]] = words[[other, at]]
        else:
            words[at] = other
    data = with_payload(f, words.tobytes())
    kept = [key for key in range(28) if key_hash(key) in words[:32].tolist()]
    try:
        assert bloomx.from_bytes(data).contains_many(kept).all()
    except FormatError:
        assert changes
    (path := tmp_path_factory.getbasetemp() / "changed-table").write_bytes(data)
    unchecked = bloomx.load(path, verify=False)
    unchecked.contains_many(range(100))
    if words[32] < 2**50:  # or it takes itself for full
        unchecked.update(range(100, 200))
        assert unchecked.contains_many(range(100, 200)).all()


@pytest.mark.unsanitized
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_growing_does_not_hold_both_tables():
    code = """
        def peak():
            return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        f, before = bloomx.HashSetFilter(7_000_000), peak()
        f.update(range(7_000_100), threads=1)
        print((peak() - before) / f.nbytes)
    """
    assert 0.9 < float(run_python(code)) < 1.3


@pytest.mark.parametrize("capacity", [30, 700, 20_000])
def test_batches_of_lookups_between_inserts_are_exact(tier, capacity):
    """Lookups make their hints bit by bit, and inserts come before, during and after that."""
    rng, f, held = np.random.default_rng(capacity), HashSetFilter(capacity), set()
    for _ in range(3):  # it is full at the end of the first, and then grows
        for step in range(20):
            keys = rng.integers(0, 50 * capacity, capacity // 20)
            f.update(keys) if step % 2 else [f.add(key) for key in keys]
            held.update(keys.tolist())
            asked = np.r_[keys[:20], rng.integers(0, 50 * capacity, 16)].tolist()
            asked += [*held, *range(capacity)] if step in (15, 17, 19) else []
            assert f.contains_many(asked).tolist() == [key in held for key in asked]


def test_threads_that_hint_a_loaded_table_miss_no_key():
    keys = np.arange(300_000)
    data = HashSetFilter.from_keys(keys).to_bytes()
    for _ in range(5):
        f = bloomx.from_bytes(data)
        found = f.contains_many(np.r_[keys, -1 - keys, keys], threads=4).reshape(3, -1)
        assert found.sum(axis=1).tolist() == [len(keys), 0, len(keys)]


def test_a_mapped_table_shows_what_is_written_to_its_file(tmp_path):
    f, keys = HashSetFilter(7000), np.arange(7000)
    f.update(keys[:100])
    f.save(path := tmp_path / "set")
    with bloomx.load(path, mmap_mode="r") as mapped:
        assert mapped.contains_many(keys).sum() == 100
        f.update(keys)
        with path.open("r+b") as file:
            file.write(f.to_bytes())
        assert mapped.contains_many(keys).all()
