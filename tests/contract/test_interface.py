"""The calls that every kind shares."""

import copy
import inspect
import math

import numpy as np
import pytest

import bloomx

from support.kinds import KINDS, kinds

KEYS = np.arange(500) * 7919
MIXED = [*range(60), *(f"key {i}" * (i % 9) for i in range(1, 60)), None, (1, "a"), 0.5, 2**80]


def test_every_public_filter_is_under_contract():
    public = {name for name in bloomx.__all__ if hasattr(getattr(bloomx, name), "contains_many")}
    registered = {kind.name for kind in KINDS}
    assert public - {"Filter", "MutableFilter"} == registered, "see _kinds.py and __init__.py"


@kinds()
def test_batch_lookup_is_the_single_lookup_for_each_key(kind, tier):
    f = kind.holding(MIXED[::2], capacity=100, error_rate=0.2)
    asked = MIXED + list(range(1000, 2200))
    found = f.contains_many(asked)
    assert found.dtype == bool
    assert found.tolist() == [key in f for key in asked]
    assert found[: len(MIXED) : 2].all()
    assert not found.all()


@kinds("adds")
def test_three_ways_to_insert_agree(kind, tier):
    keys = MIXED + MIXED[:40] + list(range(100, 1300))
    singly, answered, bulk = (kind.empty(1500, 0.2) for _ in range(3))
    with pytest.warns(bloomx.KeyTypeWarning):  # at the first key of each further type
        expected = [singly.add(key) for key in keys]
    assert answered.add_many(keys).tolist() == expected
    assert bulk.update(keys) is None
    assert kind.state(singly) == kind.state(answered) == kind.state(bulk)


@kinds("adds")
def test_only_the_first_of_equal_keys_is_new(kind):
    f = kind.empty()
    assert f.add_many(np.array([7, 7, 7])).tolist() == [True, False, False]
    assert f.add(8) is True
    assert f.add(8) is False


@kinds("adds")
def test_single_key_calls_have_no_python_frame(kind):
    assert not inspect.isfunction(kind.cls.add)
    assert not inspect.isfunction(kind.cls.__contains__)


@kinds()
def test_results_have_the_shape_of_an_array(kind):
    f = kind.holding(KEYS)
    assert f.contains_many(KEYS.reshape(5, 10, 10).T).shape == (10, 10, 5)
    assert f.contains_many(np.array(0)).shape == ()
    assert f.contains_many(np.empty((0, 3), int)).shape == (0, 3)
    assert f.contains_many(key for key in ()).shape == (0,)


@kinds()
def test_out_receives_the_answers(kind):
    f, out = kind.holding(KEYS), np.zeros(1000, bool)
    assert f.contains_many(iter(KEYS), out=out[::2]).all()
    assert out[::2].all()
    assert not out[1::2].any()
    assert f.contains_many(np.tile(KEYS, 2), out=out) is out
    assert out.all()


@kinds("removes")
def test_removal_is_that_of_a_multiset(kind, tier):
    f = kind.holding([*KEYS, "twice", "twice"], error_rate=1e-4)
    assert f.remove("absent") is False
    assert f.remove("twice") is True
    assert "twice" in f
    assert f.remove_many(["twice", "twice"]).tolist() == [True, False]
    assert f.remove_many(KEYS[:250]).all()
    assert f.contains_many(KEYS[250:]).all()
    assert f.remove_many(KEYS[250:]).all()
    assert not f


@kinds("counts")
def test_counts_are_never_too_low(kind):
    times = np.arange(len(KEYS)) % 3
    f = kind.holding(np.repeat(KEYS, times))
    counts = f.count_many(KEYS)
    assert counts.tolist() == [f.count(key) for key in KEYS]
    assert (counts >= times).all()
    assert (counts == times).mean() > 0.9


@kinds("merges")
def test_merging_keeps_every_key_and_changes_only_the_target(kind):
    a, b, c = (kind.holding(part) for part in np.array_split(KEYS, 3))
    before = b.to_bytes()
    assert a.merge(b, c) is None
    assert a.contains_many(KEYS).all()
    assert a == kind.holding(KEYS)
    assert b.to_bytes() == before
    b.merge(b)
    assert b.contains_many(np.array_split(KEYS, 3)[1]).all()


@kinds("merges")
def test_a_refused_merge_changes_nothing(kind):
    f = kind.holding(KEYS[:10])
    before = f.to_bytes()
    stranger = bloomx.CountingBloomFilter(1000) if kind.has("or") else bloomx.BloomFilter(1000)
    unlike = [] if kind.has("exact") else [kind.empty(seed=1), kind.empty(capacity=5000)]
    for other in (*unlike, kind.empty(spelling="trim"), stranger):
        with pytest.raises(bloomx.IncompatibleFiltersError, match="differ in"):
            f.merge(kind.holding(KEYS), other)
    with pytest.raises(TypeError):
        f.merge({1, 2})
    assert f.to_bytes() == before


@kinds()
def test_a_kind_has_just_the_operators_that_are_sound_for_it(kind):
    merges, counts, f = kind.has("merges"), kind.has("counts"), kind.holding([])
    for is_sound, names in [
        (merges and not counts, {"__or__", "__ior__"}),
        (merges and counts, {"__add__", "__iadd__"}),
        (kind.has("and") and not hasattr(f, "remove"), {"__and__", "__iand__"}),
        (isinstance(f, bloomx.MutableFilter), {"add", "update", "add_many", "clear"}),
    ]:
        assert names & set(dir(f)) == (names if is_sound else set())


@kinds("merges")
def test_operators_merge(kind):
    a, b, both = kind.holding(KEYS[:300]), kind.holding(KEYS[300:]), kind.holding(KEYS)
    assert (a | b if kind.has("or") else a + b) == both != a
    same = a
    if kind.has("or"):
        a |= b
    else:
        a += b
    assert same is a == both


@kinds("and")
def test_intersection_keeps_the_common_keys(kind):
    a, b = kind.holding(KEYS[:300]), kind.holding(KEYS[200:])
    both = a & b
    assert both.contains_many(KEYS[200:300]).all()
    assert both.contains_many(KEYS).sum() < 110
    a &= b
    assert a == both


@kinds()
def test_equality_copies_and_hashing(kind):
    f = kind.holding(KEYS, seed=5)
    for twin in (f.copy(), copy.copy(f), copy.deepcopy(f), kind.holding(KEYS, seed=5)):
        assert twin == f
        assert type(twin) is kind.cls
    assert f != kind.holding(KEYS[1:], seed=5)
    assert (f == kind.holding(KEYS, seed=6)) == kind.has("exact")
    assert f != set(KEYS)
    with pytest.raises(TypeError):
        hash(f)


@kinds("adds")
def test_a_copy_is_independent_and_clear_empties(kind):
    f = kind.holding(KEYS)
    twin = f.copy()
    twin.clear()
    assert f
    assert f.contains_many(KEYS).all()
    assert not twin
    assert twin.to_bytes() == kind.empty().to_bytes()


@kinds()
def test_an_empty_filter_finds_nothing(kind):
    f = kind.holding([])
    assert not f
    assert not f.contains_many(np.arange(5000)).any()
    assert f.estimated_count() == f.estimated_error_rate() == 0


@kinds("sized")
def test_properties_and_estimates(kind):
    keys = np.arange(20_000)
    f = kind.cls.from_keys(iter(keys), 0.02, seed=2**64 - 1, **kind.required)
    assert (f.capacity, f.error_rate, f.seed) == (20_000, 0.02, 2**64 - 1)
    assert f.contains_many(keys).all()
    assert f.nbytes <= len(f.to_bytes()) < f.nbytes + 1024
    assert f.estimated_count() == pytest.approx(20_000, rel=0.03)
    measured = f.contains_many(np.arange(20_000, 420_000)).mean()
    assert f.estimated_error_rate() == pytest.approx(measured, rel=0.15)
    assert kind.name in repr(f)
    assert f"{f.nbytes:,} bytes" in repr(f)


@kinds("bits")
def test_bits_are_a_read_only_view(kind):
    f = kind.empty()
    bits = f.bits
    assert (bits.dtype, len(bits)) == (np.uint8, math.ceil(f.num_bits / 8))
    f.add(1)
    assert 0 < np.unpackbits(bits).sum() <= f.num_hashes
    with pytest.raises(ValueError, match="WRITEABLE"):
        bits.flags.writeable = True


@kinds("jaccard")
def test_jaccard_is_corrected_for_chance(kind):
    a, b, c = (kind.holding(np.arange(s, s + 10_000), 10_000) for s in (0, 5000, 10_000))
    assert a.estimated_jaccard(b) == pytest.approx(1 / 3, abs=0.02)
    assert a.estimated_jaccard(c) < 0.02
    assert a.estimated_jaccard(a) == kind.empty().estimated_jaccard(kind.empty()) == 1


@kinds()
def test_estimated_count_is_of_distinct_keys_or_of_insertions_as_documented(kind):
    of_insertions = kind.name in ("CuckooFilter", "QuotientFilter", "VariableIncrementBloomFilter")
    count = kind.holding([*range(300)] * 2).estimated_count()
    assert count == pytest.approx(600 if of_insertions else 300, rel=0.1)
