import datetime
import decimal
import pickle
import re
import struct
import sys
import threading
import uuid
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bloomx
from bloomx import ExactSet, FormatError, _resources

from support import exact_model as model
from support.children import run_python
from support.exact_model import OF_EACH_CLASS, value_of
from support.reference import splitmix64
from support.variants import forged, stored_fields, stored_payload

pytestmark = pytest.mark.filterwarnings("ignore::bloomx.KeyTypeWarning")

EPOCH = datetime.datetime(1970, 1, 1)


def with_the_bytes_of(word):
    """Keys that a filter takes for one."""
    data = struct.pack("<Q", word)
    (signed,), (double,) = struct.unpack("<q", data), struct.unpack("<d", data)
    keys = [word, signed, data, double]
    for number in {word, signed} if word % 1000 == 0 or signed % 1000 == 0 else ():
        span = datetime.timedelta(microseconds=number // 1000)
        keys += [span, EPOCH + span]
    return keys


WORDS = [0, 1000, 2**64 - 1000, 2**63 + 192, 0x7FF8 << 48, 0x3FE0 << 48, 0x6161616161616161]
TWINS = [key for word in WORDS for key in with_the_bytes_of(word)]
TWINS += [None, "aaaaaaaa", "", b"", "\0", 17, 17.0, decimal.Decimal(17), True, 1, -0.0, 2.0**70]
TWINS += [2**70, (2**70).to_bytes(16, "little"), uuid.UUID(bytes_le=bytes(16)), bytes(16)]
TWINS += [b"\1\0\0\0a\1\0\0\0b", b"\1\0\0\0a\1\0\0\0b\6\6", ("a", "b"), *OF_EACH_CLASS]
PARTS = st.one_of(
    st.sampled_from([key for key in TWINS if not isinstance(key, tuple)]),
    st.integers(),
    st.floats(),
    st.text(max_size=70),
    st.dates(),
    st.timedeltas(),
)
BATCHES = st.lists(PARTS | st.lists(PARTS, min_size=1, max_size=3).map(tuple), max_size=40)
STEPS = st.sampled_from(["batch", "singly", "merge", "reload"])


def adding(shadow, keys):
    return [value not in shadow and not shadow.add(value) for value in map(value_of, keys)]


@given(st.lists(st.tuples(STEPS, BATCHES), max_size=8), BATCHES)
def test_it_is_a_python_set_through_any_series_of_calls(steps, asked):
    ours, shadow = ExactSet(), set()
    for step, keys in steps:
        expected = adding(shadow, keys)
        if step == "merge":
            ours |= ExactSet.from_keys(keys, seed=len(keys))
        elif step == "singly":
            assert [ours.add(key) for key in keys] == expected
        else:
            assert ours.add_many(keys).tolist() == expected
        ours = pickle.loads(pickle.dumps(ours)) if step == "reload" else ours
        asked = asked + keys
        assert len(ours) == len(shadow)
    expected = [value_of(key) in shadow for key in asked + TWINS]
    assert ours.contains_many(asked + TWINS).tolist() == expected
    assert [key in ours for key in asked + TWINS] == expected


@pytest.mark.parametrize(
    "shape", [lambda key: key, lambda key: (key, 1)], ids=["alone", "in a row"]
)
def test_keys_with_the_same_bytes_are_equal_only_if_their_values_are(tier, shape):
    keys = [shape(key) for key in TWINS if not isinstance(key, tuple)]
    for key in keys:
        expected = [value_of(other) == value_of(key) for other in keys]
        assert ExactSet.from_keys([key]).contains_many(keys).tolist() == expected, key


def test_arrays_of_one_bit_pattern_share_no_key(tier):
    words = np.arange(-3000, -1, dtype=np.int64) << 40
    forms = [words.view(dtype) for dtype in ("i8", "u8", "M8[ns]", "m8[ns]", "V8")]
    for form in forms:
        held = ExactSet.from_keys(form)
        assert [held.contains_many(other).sum() for other in forms] == [
            len(words) * (other is form) for other in forms
        ]


def test_a_reader_written_from_the_format_page_finds_just_its_keys(tier):
    keys = [*TWINS, *range(0, 3000, 3), *("é" * size + "x" for size in range(300))]
    absent = [*range(1001, 3000, 3), *("é" * size + "y" for size in range(300)), 0.25, (1, 2)]
    ours = ExactSet(seed=7)
    ours.update(keys[::2])
    for key in keys[1::2]:
        ours.add(key)
    tables = model.tables_of(ours)
    assert list(tables) == list(range(11))
    assert {table.seed for table in tables.values()} == {model.first_seed(7)}
    assert sum(table.count for table in tables.values()) == len(set(map(value_of, keys)))
    assert [key for key in keys if model.distance_to(tables, key) is None] == []
    assert {model.distance_to(tables, key) for key in absent} == {None}


@pytest.mark.parametrize("dtype", [np.int64, "S12"])
def test_it_stays_exact_and_small_while_it_grows(tier, dtype):
    numbers = np.random.default_rng(0).integers(10**8, 10**8 + 600_000, 400_000)
    ours, is_new, own_bytes = ExactSet(), [], 0 if dtype is np.int64 else 9
    for batch in np.array_split(numbers.astype(dtype), 80):
        is_new.append(ours.add_many(batch))
        assert len(ours) < 20_000 or ours.nbytes <= (24 + own_bytes) * len(ours)
    distinct, firsts = np.unique(numbers, return_index=True)
    assert np.array_equal(np.flatnonzero(np.concatenate(is_new)), np.sort(firsts))
    everything = np.arange(10**8, 10**8 + 600_000)
    for same in ours, bloomx.from_bytes(ours.to_bytes()):
        assert np.array_equal(everything[same.contains_many(everything.astype(dtype))], distinct)
        assert same.contains_many(distinct.astype(dtype)).all()  # which skips the front


def crafted_words(count):
    """Their hashes are 0, 1, 2 and so on, so all have the first bucket for a home."""
    words = [model.word_with_hash(wanted, model.first_seed()) for wanted in range(count)]
    return np.array(words, np.uint64).view(np.int64).tolist()


def crafted_strings(count):
    """One factor of their only term is zero, so all have one digest."""
    low = -splitmix64(model.first_seed(), 0) % 2**32
    return [struct.pack("<II", low, high) for high in range(count)]


@pytest.mark.parametrize("craft", [crafted_words, crafted_strings])
@pytest.mark.parametrize("way", ["batch", "singly", "merge"])
def test_crafted_keys_are_spread_out_by_a_new_seed(tier, craft, way):
    keys, ours = craft(3000), ExactSet()
    if way == "batch":
        assert ours.add_many(keys + keys).tolist() == [True] * 3000 + [False] * 3000
    elif way == "singly":
        assert all(map(ours.add, keys))
    else:
        ours |= ExactSet.from_keys(keys, seed=1)
    ours = bloomx.from_bytes(ours.to_bytes())
    assert np.array_equal(ours.contains_many(craft(4000)), np.arange(4000) < 3000)
    (table,) = (tables := model.tables_of(ours)).values()
    assert table.seed != model.first_seed()
    assert sum(model.distance_to(tables, key) for key in keys) < 3000


def test_the_key_whose_hash_is_a_vacancy(tier):
    (key,), ours = crafted_words(1), ExactSet.from_keys([5])
    assert key not in ours
    assert (
        ours.add_many([key, 5, key, *range(6, 99)]).tolist() == [True, False, False] + [True] * 93
    )
    assert model.tables_of(ours)[model.INTEGER].has_zero
    assert np.flatnonzero(ours.contains_many([*range(100, 900), key])).tolist() == [800]
    assert key in bloomx.from_bytes(ours.to_bytes()) and key in ExactSet(seed=1) | ours


def test_sets_are_equal_if_their_keys_are():
    ours = ExactSet.from_keys(TWINS)
    assert ours == ExactSet.from_keys(TWINS[::-1], seed=3) == ours | ExactSet(10**5)
    assert ExactSet.from_keys([-1]) != ExactSet.from_keys([2**64 - 1])
    assert ExactSet.from_keys(["a"]) != ExactSet.from_keys(["a"], spelling="trim")


def test_a_mapped_file_answers_and_takes_no_keys(tmp_path):
    ExactSet.from_keys([*TWINS, *range(0, 9000, 2)]).save(tmp_path / "f")
    with bloomx.load(tmp_path / "f", "r") as mapped:
        assert np.array_equal(
            np.flatnonzero(mapped.contains_many(range(20, 9000))), range(0, 8980, 2)
        )
        assert all(key in mapped for key in TWINS) and 3 not in mapped
        with pytest.raises(bloomx.BloomxError):
            mapped.add(3)
        assert mapped.copy().add(3)


@pytest.mark.parametrize("keys", [np.arange(20_000), np.arange(20_000).astype("S9")])
def test_in_a_mapped_file_few_absent_keys_get_past_the_front(tmp_path, keys):
    """The buckets have all keys and the front every other one, so a hit shows a look at them."""
    whole, half = ExactSet(20_000), ExactSet(20_000)
    whole.update(keys)
    half.update(keys[::2])
    groups, payload = stored_fields(whole)[1], bytearray(stored_payload(whole))
    payload[256 * groups : 288 * groups] = stored_payload(half)[256 * groups : 288 * groups]
    (tmp_path / "f").write_bytes(forged(whole, payload=bytes(payload)))
    with bloomx.load(tmp_path / "f", "r", verify=False) as mapped:
        assert mapped.contains_many(keys[::2]).all()
        assert mapped.contains_many(keys[1::2]).mean() < 0.01
        assert sum(key in mapped for key in keys[1:2000:2].tolist()) < 10
    with pytest.raises(FormatError, match="out of place"):
        bloomx.load(tmp_path / "f")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_only_a_file_that_memory_cannot_hold_is_not_read_ahead(tmp_path, monkeypatch):
    def random_share():
        areas = Path("/proc/self/smaps").read_text().split(f"{path}\n")[1:]
        flags = [re.search("VmFlags:(.*)", area)[1].split() for area in areas]
        sizes = [1024 * int(area.split()[1]) for area in areas]
        at_random = sum(size for size, own in zip(sizes, flags, strict=True) if "rr" in own)
        return at_random / path.stat().st_size

    ExactSet.from_keys(np.arange(2_200_000)).save(path := tmp_path / "f")
    (tmp_path / "meminfo").write_text("MemAvailable: 1000 kB\n")
    with bloomx.load(path, "r", verify=False):
        assert random_share() == 0
    monkeypatch.setattr(_resources, "_MEMORY_INFO", tmp_path / "meminfo")
    with bloomx.load(path, "r", verify=False) as mapped:
        assert random_share() == pytest.approx(8 / 9, abs=0.01)  # all but the front
        assert mapped.contains_many([5, -5]).tolist() == [True, False]


@pytest.mark.parametrize("bad", [-0.1, 1, float("nan"), "0", None, True])
def test_a_bad_error_rate_is_refused(bad):
    with pytest.raises((ValueError, TypeError), match="error_rate"):
        ExactSet(10, bad)


def test_a_capacity_is_only_a_guess():
    ours = ExactSet(2**47)
    assert ours.add_many([1, "a"]).all() and ours.nbytes < 1000


def test_threads_may_add_and_ask_at_once(eager_switching):
    ours, counts = ExactSet(), []

    def work(start):
        batches = np.array_split(np.arange(start, start + 60_000), 30)
        counts.append(sum(ours.add_many(keys).sum() for keys in batches))
        counts.append(-sum(not ours.contains_many(keys).all() for keys in batches))

    threads = [threading.Thread(target=work, args=(start,)) for start in (0, 20_000, 40_000)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sum(counts) == len(ours) == 100_000 and min(counts) == 0


@pytest.mark.parametrize(
    "groups", [("", "memory.max", "anon"), ("memory", "memory.limit_in_bytes", "total_rss")]
)
def test_it_does_not_outgrow_a_containers_memory(tmp_path, monkeypatch, groups):
    mount, limit, held = groups
    (folder := tmp_path / mount / "pod").mkdir(parents=True)
    (tmp_path / "own").write_text(f"0:{mount}:/pod/job\n")
    (folder / limit).write_text("50000000\n")
    (folder / "memory.stat").write_text(f"{held} 49000000\nshmem 0\ntotal_shmem 0\n")
    monkeypatch.setattr(_resources, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(_resources, "_GROUPS", tmp_path)
    ours = ExactSet()
    with pytest.raises(MemoryError, match="1,000,000 are free"):
        ours.update(np.arange(4_000_000))
    assert np.array_equal(
        np.flatnonzero(ours.contains_many(np.arange(4_000_000))), range(len(ours))
    )
    count = len(ours)
    with pytest.raises(MemoryError):
        ours |= ExactSet.from_keys([*"abc", *range(-5000, 0)])
    assert len(ours) == count > 1_000_000 and "a" not in ours


@pytest.mark.unsanitized
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("dtype", ["i8", "V8"])
def test_what_it_held_is_intact_when_the_system_refuses_memory(dtype):
    code = """
import resource, sys, numpy as np, bloomx
keys, ours = np.arange(6_000_000).view(sys.argv[1]), bloomx.ExactSet()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
limits = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (used + 50_000_000, limits[1]))
try:
    ours.update(keys, threads=1)
except MemoryError:
    resource.setrlimit(resource.RLIMIT_AS, limits)
    count = len(ours)
    print(count > 100_000, np.array_equal(ours.add_many(keys), np.arange(len(keys)) >= count))
"""
    assert run_python(code, dtype).split() == ["True", "True"]
