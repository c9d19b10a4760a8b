import math
import struct
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bloomx
from bloomx import RibbonFilter
from bloomx._filters.plan import plan_for
from bloomx._filters.ribbon import exclusion
from bloomx._filters.ribbon.kernel import stage_names

from support.fingerprint_models import WORD, within_rate
from support.libraries import duckdb, pl
from support.reference import key_hash, splitmix64
from support.ribbon_model import levels_of, ribbon_reader
from support.variants import without_record

STRANGERS = np.arange(-1_000_000, 0)
MURMUR = 0xC6A4A7935BD1E995


def key_with_hash(wanted, prefix=0):
    """Sixteen bytes that start with a number and have this h_0, by running MurmurHash backwards."""
    inverse = pow(MURMUR, -1, WORD)

    def shifted(x):  # its own inverse
        return x ^ x >> 47

    state = splitmix64(0, 0) ^ 16 * MURMUR % WORD
    state = (state ^ shifted(prefix * MURMUR % WORD) * MURMUR % WORD) * MURMUR % WORD
    mixed = shifted(shifted(wanted) * inverse % WORD) * inverse % WORD ^ state
    key = struct.pack("<2Q", prefix, shifted(mixed * inverse % WORD) * inverse % WORD)
    assert key_hash(key) == wanted
    return key


@pytest.mark.parametrize("rate", [0.9, 0.5, 0.3, 0.01, 2**-8, 0.003, 2**-16, 1e-5, 1e-9, 1e-14])
def test_a_reader_of_the_documented_format_agrees(rate, tier):
    f = RibbonFilter.from_keys(range(700), rate, seed=5)
    answers = list(map(ribbon_reader(f), range(1400)))
    assert len(levels_of(f)) > 1 and all(answers[:700])
    assert f.contains_many(range(1400)).tolist() == answers == [key in f for key in range(1400)]


def test_the_reader_agrees_across_shards(tier):
    f = RibbonFilter.from_keys(np.arange(300_000), 0.2)
    assert levels_of(f)[0].shards > 3
    asked = range(298_000, 302_000)
    assert f.contains_many(asked).tolist() == list(map(ribbon_reader(f), asked))


@pytest.mark.parametrize("rate", [0.03, 0.0225, 0.01, 2**-8, 1e-6, 100 * 10**6 / 2**64])
def test_a_million_keys_come_close_to_the_bound(rate):
    f = RibbonFilter.from_keys(np.arange(10**6), rate)
    assert 1 < 8 * f.nbytes / 10**6 / -math.log2(rate) < 1.021
    assert f.contains_many(np.arange(10**6)).all()
    assert 0.99 * rate < f.estimated_error_rate() <= rate
    assert within_rate(f.contains_many(STRANGERS).sum(), 10**6, rate)
    assert 0.998 < f.nbytes / plan_for(RibbonFilter, 10**6, rate).nbytes <= 1


def test_every_small_size_builds_and_keeps_its_rate():
    hits, expected = 0, 0
    for count in range(1, 601):
        f = RibbonFilter.from_keys(np.arange(count), 0.02, seed=count)
        assert f.contains_many(np.arange(count)).all() and f.estimated_error_rate() <= 0.02
        hits += f.contains_many(STRANGERS[:2000]).sum()
        expected += f.estimated_error_rate() / 600
    assert within_rate(hits, 600 * 2000, expected)


@pytest.mark.parametrize("step", [1, 2**16, 2**32, 2**44])
def test_regular_keys_keep_the_rate(step):
    f = RibbonFilter.from_keys(np.arange(200_000) * step, 0.01)
    assert within_rate(f.contains_many(np.arange(200_000, 500_000) * step).sum(), 300_000, 0.01)


def test_order_repeats_container_threads_and_tier_do_not_show(tier):
    keys = np.random.default_rng(0).permutation([*range(300_000), *range(500), *[7] * 1000])
    given_keys = keys.copy()
    for batch, threads in (given_keys, 1), (given_keys.reshape(100, -1), 2), (map(int, keys), 7):
        data = without_record(RibbonFilter.from_keys(batch, threads=threads))
        assert zlib.crc32(data) == 0xF0156DA8
    assert (given_keys == keys).all()


@pytest.mark.parametrize("wrap", [iter, list])
@pytest.mark.parametrize("make", [np.array, pa.array, pd.Series, lambda keys: pl.Series(keys)])
def test_a_stream_may_be_of_arrays_or_columns(make, wrap):
    def chunks(*starts):
        return wrap([make([start, start + 1]) for start in starts])

    expected = RibbonFilter.from_keys(range(6), 0.5, exclude=range(6, 10))
    assert RibbonFilter.from_keys(chunks(0, 2, 4), 0.5, exclude=chunks(6, 8)) == expected
    with pytest.raises(TypeError, match="cannot also hold a tuple"):
        RibbonFilter.from_keys(wrap([make([1]), (2, 3)]))


def test_numpy_scalars_are_keys_and_not_arrays():
    assert RibbonFilter.from_keys(iter(np.arange(5))) == RibbonFilter.from_keys(range(5))


def test_no_keys_means_no_to_everything(tmp_path):
    for exclude in None, [], range(10):
        RibbonFilter.from_keys([], 0.9, exclude=exclude).save(tmp_path / "f")
        f = bloomx.load(tmp_path / "f", "r")
        assert not f and "a" not in f and not f.contains_many(range(1000)).any()
        assert f.estimated_count() == f.estimated_error_rate() == 0


def test_it_is_immutable():
    f = RibbonFilter.from_keys(["a"])
    assert not any(hasattr(f, name) for name in ("add", "update", "remove", "clear", "merge"))
    with pytest.raises(TypeError, match="from_keys"):
        RibbonFilter(1000, 0.01)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"error_rate": 1e-19}, ValueError, "BloomFilter can"),
        ({"threads": 0}, ValueError, "threads"),
        ({"exclude": "a"}, TypeError, "exclude"),
        ({"exclude": 17}, TypeError, "exclude"),
        ({"temp_dir": "/nowhere/at/all"}, FileNotFoundError, "/nowhere/at/all"),
    ],
)
def test_bad_arguments_are_refused_before_keys_are_read(options, error, cause):
    keys = iter(range(5))
    with pytest.raises(error, match=cause):
        RibbonFilter.from_keys(keys, **options)
    assert next(keys) == 0


def test_a_rate_that_the_hashes_cannot_give_is_refused():
    with pytest.raises(ValueError, match="1,000 keys cannot give"):
        RibbonFilter.from_keys(range(1000), 1e-15)


def test_hashes_that_crowd_one_place_still_build():
    keys = [key_with_hash(2**63 + 2 * n) for n in range(5000)]
    f = RibbonFilter.from_keys(keys)
    assert f.contains_many(keys).all() and f.estimated_error_rate() <= 0.01


@pytest.mark.parametrize("bad", [0, 70_000])
def test_a_bad_key_is_named_by_its_position(bad):
    for streams in {"keys": iter([*range(bad), {}])}, {"keys": [-1], "exclude": [*range(bad), {}]}:
        with pytest.raises(TypeError) as caught:
            RibbonFilter.from_keys(**streams)
        assert caught.value.index == bad


@pytest.mark.parametrize(("rate", "stages"), [(0.001, [0, 2]), (0.1, [0, 1, 2]), (0.7, [0, 1, 2])])
def test_the_reader_agrees_on_every_stage(rate, stages, tier):
    words = [f"key {n}" for n in range(22_000)]
    f = RibbonFilter.from_keys(words[:500], rate, seed=9, exclude=words[500:20_000])
    assert sorted({level.stage for level in levels_of(f)}) == stages
    answers = list(map(ribbon_reader(f), asked := words[:1500] + words[20_000:]))
    assert answers[:1500] == [True] * 500 + [False] * 1000
    assert f.contains_many(asked).tolist() == answers == [key in f for key in asked]


@pytest.mark.parametrize("rate", [0.4, 0.01, 1e-4])
@pytest.mark.parametrize(("count", "universe"), [(30_000, 2_000_000), (400_000, 800_000)])
def test_it_is_exact_near_the_bound_and_keeps_its_rate(count, universe, rate):
    f = RibbonFilter.from_keys(range(count), rate, exclude=range(count, universe))
    assert (f.contains_many(range(universe)) == (np.arange(universe) < count)).all()
    assert f.capacity == count and f.estimated_error_rate() <= rate
    assert within_rate(f.contains_many(STRANGERS).sum(), 10**6, f.estimated_error_rate())
    exact = (math.lgamma(universe) - math.lgamma(count) - math.lgamma(universe - count)) / count
    assert 8 * f.nbytes / count < max(exact / math.log(2), -math.log2(rate)) + 1


@given(st.sets(st.integers(0, 400)), st.lists(st.integers(0, 400)), st.floats(0.001, 0.99))
def test_exclusion_agrees_with_sets(keys, excluded, rate):
    if shared := keys.intersection(excluded):
        with pytest.raises(ValueError, match="also among the keys") as caught:
            RibbonFilter.from_keys(keys, rate, exclude=excluded)
        assert excluded[caught.value.index] in shared
    excluded = [key for key in excluded if key not in keys]
    f = RibbonFilter.from_keys(keys, rate, exclude=excluded)
    assert f.contains_many(keys).all() and not f.contains_many(excluded).any()
    assert f == RibbonFilter.from_keys([*keys] * 2, rate, exclude=iter(excluded[::-1] * 2))


def test_both_streams_may_come_from_one_connection():
    sql = duckdb.connect().sql
    f = RibbonFilter.from_keys(sql("FROM range(1500000)"), exclude=sql("FROM range(-1500000, 0)"))
    assert f == RibbonFilter.from_keys(range(1_500_000), exclude=range(-1_500_000, 0))


def test_keys_that_share_a_hash_are_told_apart():
    same = [key_with_hash(12345678 << 32, prefix) for prefix in range(3000)]
    f = RibbonFilter.from_keys(same[:1000], exclude=same[1000:])
    assert f.contains_many(same).tolist() == [True] * 1000 + [False] * 2000


def test_names_that_collide_in_the_last_stage_are_drawn_again(monkeypatch):
    def few_names(rows, stage):
        return stage_names(rows, stage) & np.uint64(6 if stage == 2 else WORD - 1)

    monkeypatch.setattr(exclusion, "stage_names", few_names)
    f = RibbonFilter.from_keys(range(100), 0.3, exclude=range(100, 200))
    assert levels_of(f)[-1].stage == 3
    assert f.contains_many(range(200)).tolist() == [True] * 100 + [False] * 100


def test_it_knows_the_types_of_its_keys():
    for keys, others in ([17], ["17"]), ([(1, "a")], [("1", "a")]), ([(1, 2)], [1]):
        with pytest.raises(TypeError, match="would not all be excluded"):
            RibbonFilter.from_keys(keys, exclude=others)
    f = RibbonFilter.from_keys([17], exclude=[17.5])
    with pytest.warns(bloomx.KeyTypeWarning):
        f.contains_many(["17"])
