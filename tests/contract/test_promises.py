"""No false negatives, a ceiling on the rate, loud trouble, and prefixes after failures."""

import warnings

import numpy as np
import pytest

import bloomx
from bloomx._engine import cpu

from support.kinds import kinds
from support.reference import binomial_ceiling

COUNT = 30_000


def structured_keys():
    numbers = np.arange(11 * COUNT)
    return {
        "consecutive": numbers,
        "negative": ~numbers,
        "multiples of 2**32": numbers << 32,
        "one repeated word": numbers * (2**32 + 1),
        "three bytes": numbers.astype("<u4")
        .view("V1")
        .reshape(-1, 4)[:, :3]
        .copy()
        .view("V3")[:, 0],
        "big-endian counters": numbers.astype(">u4").view("V4"),
        "decimal text": numbers.astype("S6"),
    }


STRUCTURED = structured_keys()


@kinds("sized")
@pytest.mark.parametrize("family", STRUCTURED)
def test_structured_keys_get_the_promised_rate(kind, family):
    present, absent = STRUCTURED[family][:COUNT], STRUCTURED[family][COUNT:]
    f = kind.holding(present, COUNT, 0.002)
    assert f.contains_many(present).all()
    # The fill of one filter varies too, by about 1.5% of the rate at this size.
    assert f.contains_many(absent).sum() <= binomial_ceiling(len(absent), 0.002 * 1.03)


@kinds("sized")
@pytest.mark.parametrize("capacity", [1, 2, 5, 20])
def test_tiny_filters_keep_the_rate_on_average(kind, capacity):
    absent = np.arange(100, 4100)
    hits = [
        kind.holding(range(capacity), capacity, 0.001, seed).contains_many(absent).sum()
        for seed in range(100)
    ]
    assert np.mean(hits) <= 0.001 * len(absent) + 4 * np.std(hits) / 10


@kinds()
def test_threads_and_tiers_change_neither_bytes_nor_answers(kind, tier):
    keys = np.random.default_rng(1).integers(0, 2**63, 320_000)
    keys[1000:300_000:1000] = keys[999:299_999:1000]
    asked = np.concatenate([keys[:160_000], keys[160_000:] + 1])
    results = []
    for level, threads in ((tier, 3), (tier, 2), ("scalar", 1)):
        cpu.limit_tier(level)
        f = kind.holding(keys, len(keys), threads=threads)
        results.append([f.to_bytes(), f.contains_many(asked, threads=threads).tobytes()])
        if kind.has("adds"):
            results[-1].append(kind.empty(len(keys)).add_many(keys, threads=threads).tobytes())
        if kind.has("counts"):
            results[-1].append(f.count_many(asked, threads=threads).tobytes())
        if kind.has("removes"):
            results[-1] += [f.remove_many(asked, threads=threads).tobytes(), f.to_bytes()]
    assert results[0] == results[1] == results[2]


@kinds("fills")
@pytest.mark.parametrize("singly", [False, True])
def test_overfilling_warns_once(kind, singly):
    f = kind.holding(range(5000), 5000)
    with pytest.warns(bloomx.CapacityWarning, match="5,000") as caught:
        if singly:
            for key in range(5000, 12_000):
                f.add(key)
        else:
            f.update(np.arange(100_000))
        f.update(np.arange(300_000))
    assert [warning.filename for warning in caught] == [__file__]
    assert f.contains_many(np.arange(300_000)).all()
    assert f.estimated_count() > 20_000
    assert 0.5 < f.estimated_error_rate() <= 1
    assert kind.name in repr(f)


@kinds("fills")
def test_the_warning_comes_when_the_rate_has_doubled(kind):
    f = kind.holding(range(50_000), 50_000)
    with pytest.raises(bloomx.CapacityWarning):  # warnings are errors here
        for start in range(50_000, 200_000, 100):
            f.update(np.arange(start, start + 100))
    assert 0.02 <= f.estimated_error_rate() < 0.023


@kinds("fills")
@pytest.mark.parametrize("capacity", [1, 3, 5000])
def test_repeats_do_not_warn(kind, capacity):
    with warnings.catch_warnings(record=True) as caught:
        for seed in range(20 if capacity < 10 else 1):
            f = kind.holding(range(capacity), capacity, seed=seed)
            f.update(np.zeros(20 * capacity + 100, int))
    assert not caught


@kinds("fills", "merges")
def test_a_merge_can_overfill(kind):
    with pytest.warns(bloomx.CapacityWarning):
        kind.holding(range(1000)).merge(kind.holding(range(1000, 2000)))


@kinds()
def test_a_batch_of_another_family_warns(kind):
    f = bloomx.from_bytes(kind.holding([17, None]).to_bytes())
    for keys in (["17"], np.array([b"17"]), [(17, 17), None]):
        with pytest.warns(bloomx.KeyTypeWarning, match="only integers"):
            f.contains_many(keys)
    assert f.contains_many(["17", 17.0])[1]
    assert f.contains_many([None]).all()
    assert not kind.holding([]).contains_many(["17"]).any()


@kinds("adds")
@pytest.mark.parametrize("index", [0, 1, 999, 1000, 1001, 2500])
def test_a_bad_key_leaves_a_prefix(kind, index):
    keys = [*range(index), object(), *range(5000, 5100)]
    for call in ("update", "add_many"):
        f = kind.empty(3000)
        with pytest.raises(TypeError, match="convert") as caught:
            getattr(f, call)(keys)
        assert caught.value.index == index
        assert f == kind.holding(range(index), 3000)


@kinds("adds")
@pytest.mark.parametrize("threads", [1, 2, 4])
def test_a_bad_key_leaves_a_prefix_on_any_number_of_threads(kind, threads):
    keys = (np.arange(420_000) * 1000).astype("m8[ps]")
    keys[[170_001, 175_000, 400_000]] += np.timedelta64(1, "ps")
    expected = kind.holding(np.arange(170_001).astype("m8[ns]"), len(keys))
    for call in ("update", "add_many", "contains_many"):
        f = kind.empty(len(keys))
        with pytest.raises(ValueError, match="nanosecond") as caught:
            getattr(f, call)(keys, threads=threads)
        assert caught.value.index == 170_001
        assert f == expected or call == "contains_many"


@kinds("adds")
def test_a_failing_iterator_leaves_a_prefix(kind):
    def keys():
        yield from range(1234)
        raise OSError("the source broke")

    f = kind.empty(2000)
    with pytest.raises(OSError, match="broke") as caught:
        f.update(keys())
    assert caught.value.index == 1234
    assert f == kind.holding(range(1234), 2000)
