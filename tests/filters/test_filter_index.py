import copy
import functools
import pickle
import random
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bloomx
from bloomx import FilterIndex
from bloomx._filters.index import catalog, size_classes, view
from bloomx._filters.spilling import sorter

from support.fingerprint_models import within_rate
from support.index_model import IndexReader


def index_of(sets, *arguments, **options):
    index = FilterIndex(*arguments, **options)
    for name, keys in sets.items():
        index.add(name, keys)
    return index


def pairs(index, keys, threads=None):
    return list(zip(*(part.tolist() for part in index.matches(keys, threads)), strict=True))


def assert_answers_as(sets, index, keys):
    """At a rate so low that nothing matches by chance."""
    assert index.names == tuple(sets) and len(index) == len(sets)
    assert index.candidates(keys) == [name for name in sets if not sets[name].isdisjoint(keys)]
    numbered = list(enumerate(sets.values()))
    assert pairs(index, keys) == [
        (i, n) for i, key in enumerate(keys) for n, own in numbered if key in own
    ]


@given(
    st.lists(st.tuples(st.sampled_from("abcdef"), st.lists(st.integers(0, 60)))),
    st.lists(st.integers(0, 60)),
)
def test_any_series_of_changes_agrees_with_sets(changes, asked):
    index, sets = FilterIndex(1e-12), {}
    for name, keys in changes:
        if sets.pop(name, None) is None:
            index.add(name, keys)
            sets[name] = set(keys)
        else:
            index.remove(name)
    assert_answers_as(sets, index, asked)
    assert_answers_as(sets, bloomx.from_bytes(index.to_bytes()), asked)


@pytest.mark.parametrize("stripe_bits", [8 << 30, 40_000])
def test_stripes_of_every_width_fill_and_empty(stripe_bits, monkeypatch):
    monkeypatch.setattr(size_classes, "_STRIPE_BITS", stripe_bits)
    chance, index, sets, widths = random.Random(0), FilterIndex(1e-10), {}, set()
    for step in range(2600):
        if chance.random() < (0.1 if step < 1400 else 0.9) and sets:
            index.remove(name := chance.choice(list(sets)))
            del sets[name]
        else:
            sets[str(step)] = set(chance.sample(range(500), chance.choice([9, 10, 11])))
            index.add(str(step), sets[str(step)])
        if step % 23 == 0:
            assert_answers_as(sets, index, chance.sample(range(500), 20))
            found = IndexReader(index).widths
            assert len(sets) >= 0.75 * sum(found) and len(found) <= len(sets) / 24 + 2
            widths.update(found)
        if step % 500 == 0:
            index = index.copy()
    assert widths >= {*range(32, 65 if stripe_bits < 1e6 else 513, 32)} and len(widths) > 25


@pytest.mark.parametrize("rate", [0.9, 0.2, 1e-3])
def test_a_reader_of_the_documented_format_agrees(rate):
    sizes = [0, 1, 2, 300, *[10] * 620, *[20] * 45]
    index = index_of({f"é{n}": range(n, n + size) for n, size in enumerate(sizes)}, rate, seed=7)
    index.remove("é50")
    reader = IndexReader(index)
    assert reader.notes == {"names": list(index.names)}
    assert pairs(index, range(90)) == [(key, n) for key in range(90) for n in reader.sets_of(key)]


@pytest.mark.parametrize("size", [1, 2, 3, 11, 64, 65, 1000, 1024])
@pytest.mark.parametrize("rate", [0.3, 0.01])
def test_the_rate_is_a_ceiling_for_sets_of_any_size(size, rate):
    index = index_of({str(n): range(n * size, (n + 1) * size) for n in range(400)}, rate)
    hits = len(index.matches(range(-2000, 0))[0])
    assert 0 < hits < 1.03 * rate * 400 * 2000
    if size == 1024:  # it fills its column, so there is nothing to spare
        assert hits > 0.9 * rate * 400 * 2000


def test_repeats_take_no_room_and_a_large_set_may_spill(monkeypatch):
    expected = index_of({"a": range(30_000)}, 0.01)
    monkeypatch.setattr(sorter, "_BUFFER_HASHES", 9000)
    monkeypatch.setattr(sorter, "_RANGE_HASHES", 5000)
    index = index_of({"a": (np.arange(30_000) for _ in range(3))}, 0.01)
    assert index == expected and len(index.matches(range(30_000))[0]) == 30_000
    hits = len(index.matches(range(-100_000, 0))[0])
    assert within_rate(hits, 100_000, bloomx.sizing.partitioned_error_rate(315_000, 7, 30_000))
    with pytest.warns(bloomx.CapacityWarning, match="40,000 keys"):
        assert index.candidates(np.arange(80_000) % 40_000) == ["a"]


@pytest.mark.parametrize("sizes", [np.geomspace(1, 300_000, 40), [1025] * 33, range(1, 3000, 9)])
def test_it_takes_under_one_and_a_half_times_separate_filters(sizes):
    sets = {str(n): range(int(size)) for n, size in enumerate(sizes)}
    separate = sum(bloomx.BloomFilter(len(keys), 1e-6).nbytes for keys in sets.values())
    assert index_of(sets).nbytes < 1.5 * separate


def test_blocks_and_threads_do_not_show(monkeypatch):
    index = index_of({str(n): range(100 * n, 100 * n + n) for n in range(200)}, 1e-12)
    keys = np.arange(20_000)[::-3]
    expected = pairs(index, keys, 1), index.candidates(keys, 1)
    monkeypatch.setattr(view, "_LOOKUPS_AT_ONCE", 1)
    index = index.copy()
    assert (pairs(index, keys, 3), index.candidates(keys, 3)) == expected
    assert len(expected[0]) > 6000


def calls_in(work):
    """A measure of work that does not depend on the machine."""
    events, earlier = [], sys.getprofile()
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        work()
    finally:
        sys.setprofile(earlier)
    return events.count("call") + events.count("c_call")


def test_a_change_costs_no_step_for_each_other_set():
    index = index_of({str(n): [n] for n in range(1100)}, 1e-9)
    for ask in index.candidates, index.matches:
        query = functools.partial(ask, [7], 1)
        query()
        later = calls_in(query)
        index.add(ask.__name__, [7])
        assert calls_in(query) < later + 20
        index.remove(ask.__name__)
        assert calls_in(query) < later + 40
    names = random.Random(0).sample(index.names, len(index))
    assert calls_in(lambda: list(map(index.remove, names))) < 100 * len(names)
    assert len(index) == 0


@pytest.mark.parametrize("step", ["move", "remove"])
def test_a_change_that_is_cut_short_leaves_the_answers_right(step, monkeypatch):
    sets = {str(n): {n, 100} for n in range(40)}
    index, finish = index_of(sets, 1e-12), getattr(catalog.Catalog, step)

    def interrupted(*arguments, **options):
        monkeypatch.undo()
        finish(*arguments, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(catalog.Catalog, step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        index.add("cut short", [1, 100]) if step == "move" else index.remove("3")
    sets = {name: sets[name] for name in index.names}
    index.add("late", sets.setdefault("late", {3, 100}))
    assert len(sets) >= 40
    assert_answers_as(sets, index, [1, 3, 39, 100])


def test_a_search_answers_for_the_sets_at_its_start():
    index = index_of({"a": [1], "b": [2], "c": [2]}, 1e-12)

    def keys():
        index.remove("a")
        index.add("d", [2])
        yield 2

    assert pairs(index, keys()) == [(0, 1), (0, 2)]
    assert index.names == ("b", "c", "d") and pairs(index, [2]) == [(0, 0), (0, 1), (0, 2)]


def test_a_key_in_every_set_and_keys_of_any_form():
    index = index_of({str(n): [("a", 1), (None, n)] for n in range(700)}, 1e-12)
    assert pairs(index, [("a", 1.0)] * 9) == [(key, n) for key in range(9) for n in range(700)]
    assert index.candidates(pd.DataFrame({"x": [None, "b"], "y": [5, 6]})) == ["5"]
    assert pairs(index_of({"a": [5]}), np.arange(8).reshape(2, 4)) == [(5, 0)]
    assert index.candidates([]) == pairs(index, []) == FilterIndex().candidates([1]) == []


def test_a_batch_that_is_too_large_gets_a_rate_that_works():
    sets = {str(n): range(1000 * n, 1000 * n + 1000) for n in range(200)}
    keys = range(0, 5000, 5)
    with pytest.warns(bloomx.CapacityWarning, match="1,000 keys are too many") as caught:
        assert len(index_of(sets, 0.01).candidates(keys)) == 200
    assert caught[0].filename == __file__
    rate = float(re.search(r"error_rate=(\S+)", str(caught[0].message))[1])
    assert rate == 1e-5 and 5 <= len(index_of(sets, rate).candidates(keys)) < 12
    assert "0" in index_of(sets, 0.01).candidates([5] * 1000)  # repeats do not count


def test_it_knows_the_families_of_its_keys():
    index = bloomx.from_bytes(index_of({"a": [17]}).to_bytes())
    for ask in index.candidates, index.matches:
        with pytest.warns(bloomx.KeyTypeWarning):
            ask(["17"])


def test_a_refusal_changes_nothing(monkeypatch):
    index, keys = index_of({"a": [1]}, 1e-15), iter([2])
    before = index.to_bytes()
    monkeypatch.setattr(size_classes, "MAX_SETS", 1)
    for call, error, cause in [
        (lambda: index.add("a", keys), ValueError, "remove that first"),
        (lambda: index.add(5, keys), TypeError, "must be a str"),
        (lambda: index.add("b", "text"), TypeError, "one key"),
        (lambda: index.add("b", [1, {}]), TypeError, "dict"),
        (lambda: index.add("b", range(1000)), ValueError, "1,000 keys cannot give"),
        (lambda: index.add("b", [1]), ValueError, "at most 1 sets"),
        (lambda: index.remove("b"), KeyError, "b"),
        (lambda: index.candidates([1], 0), ValueError, "threads"),
        (lambda: FilterIndex(1), ValueError, "error_rate"),
        (lambda: FilterIndex(1e-30), ValueError, "cannot give"),
        (lambda: FilterIndex(seed=-1), ValueError, "seed"),
    ]:
        with pytest.raises(error, match=cause):
            call()
    assert index.to_bytes() == before and next(keys) == 2


def test_it_is_saved_mapped_copied_and_closed(tmp_path):
    names = ["", 'a"\n\0', "é", "\udcff", "\ud83d\ude00", "😀", np.str_("x")]
    sets = {name: {n, 100} for n, name in enumerate(names)}
    index = index_of(sets, 1e-9, seed=5)
    index.save(tmp_path / "f")
    mapped = bloomx.load(tmp_path / "f", "r")
    for other in mapped, FilterIndex.load(tmp_path / "f"), pickle.loads(pickle.dumps(mapped)):
        assert other == index and (other.seed, other.error_rate) == (5, 1e-9)
        assert other.to_bytes() == (tmp_path / "f").read_bytes()
        assert_answers_as(sets, other, [1, 3, 4, 100])
    for change in lambda: mapped.add("new", [1]), lambda: mapped.remove(""):
        with pytest.raises(bloomx.FilterAccessError, match="read-only"):
            change()
    changed = copy.deepcopy(mapped)
    changed.add("new", [1])
    assert changed != mapped == index and "8 sets" in repr(changed)
    with mapped:
        assert sys.getsizeof(mapped) > mapped.nbytes
    assert "closed" in repr(mapped)
    with pytest.raises(bloomx.FilterAccessError, match="closed"):
        mapped.candidates([1])


def test_threads_may_share_it():
    index, barrier = index_of({"kept": range(50)}, 1e-12), threading.Barrier(4)

    def work(worker):
        barrier.wait(60)
        for n in range(80):
            name, first = f"{worker} {n}", 10_000 * worker + 100 * n + 100
            index.add(name, range(first, first + 50))
            snapshot = index if n % 10 else bloomx.from_bytes(index.to_bytes())
            assert snapshot.candidates([7, first]) == ["kept", name]
            if n % 2:
                index.remove(name)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(index) == 161 == len(index.candidates(range(0, 40_000, 100)))
