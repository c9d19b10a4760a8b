"""What is particular to the classic, blocked and counting filters."""

import numpy as np
import pytest

import bloomx
from bloomx import sizing

from support import reference


def counters(f):
    payload = np.frombuffer(f.to_bytes()[128:], np.uint8)
    if f.counter_bits == 4:
        return np.stack([payload & 15, payload >> 4], axis=1).ravel()[: f.num_counters]
    return payload.view(f"<u{f.counter_bits // 8}")[: f.num_counters]


@pytest.mark.parametrize("rate", [0.3, 0.01, 0.0005])
def test_measured_rates_match_the_formulas(rate):
    present, absent = np.arange(200_000), np.arange(200_000, 2_200_000)
    classic = bloomx.BloomFilter.from_keys(present, rate)
    blocked = bloomx.BlockedBloomFilter.from_keys(present, rate)
    split = bloomx.SplitBlockBloomFilter.from_keys(present, rate)
    for f, predicted, least in (
        (classic, sizing.error_rate(classic.num_bits, classic.num_hashes, len(present)), 0.99),
        (blocked, sizing.blocked_error_rate(blocked.num_bits, 8, len(present)), 0.99),
        (split, sizing.split_block_error_rate(split.num_bits, 8, len(present)), 0.95),
    ):
        assert least * rate < predicted <= rate
        spread = 4 * (predicted / len(absent)) ** 0.5 + 0.01 * predicted
        assert f.contains_many(absent).mean() == pytest.approx(predicted, abs=spread)


def test_memory_is_the_formula_plus_rounding():
    assert bloomx.BloomFilter(10**6).num_bits == 9_593_024  # 9,592,956 + 7, in whole words
    assert bloomx.CountingBloomFilter(10**6).nbytes == 9_593_024 // 2
    assert bloomx.BlockedBloomFilter(10**6).num_bits / 10**6 == pytest.approx(10.10, abs=0.005)


def test_no_floor_under_a_very_low_rate():
    f = bloomx.BloomFilter.from_keys(np.arange(10**6), 1e-9)
    assert f.contains_many(np.arange(10**6, 11 * 10**6)).sum() <= 1


@pytest.mark.parametrize("capacity", [1, 2, 5, 20])
def test_the_exact_rate_of_a_tiny_filter_is_under_the_ceiling(capacity):
    f = bloomx.BloomFilter(capacity, 1e-6)
    assert sizing.exact_error_rate(f.num_bits, f.num_hashes, capacity) <= 1e-6


def test_from_size_has_no_capacity_and_never_warns():
    f = bloomx.BloomFilter.from_size(1, 1)
    f.update(range(100))
    assert (f.capacity, f.error_rate, f.bits.tolist()) == (None, None, [1])
    assert (f.estimated_count(), f.estimated_error_rate()) == (np.inf, 1)
    assert np.isnan(f.estimated_jaccard(f))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bloomx.BloomFilter.from_size(0, 1), "num_bits"),
        (lambda: bloomx.BloomFilter.from_size(2**43 + 1, 1), "num_bits"),
        (lambda: bloomx.BloomFilter.from_size(64, 1025), "num_hashes"),
        (lambda: bloomx.BloomFilter(10, scheme="md5"), "murmur3_32"),
        (lambda: bloomx.BloomFilter(10, key_type="long"), "guava"),
        (lambda: bloomx.BloomFilter(10**9, scheme="murmur3_32"), "default scheme"),
        (lambda: bloomx.BlockedBloomFilter(10, 1e-7), "; BloomFilter can"),
        (lambda: bloomx.BlockedBloomFilter.from_size(1000), "multiple of 512"),
        (lambda: bloomx.CountingBloomFilter(10, counter_bits=5), "4, 8, 16 or 32"),
    ],
)
def test_impossible_geometry_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_schemes_do_not_mix():
    with pytest.raises(bloomx.IncompatibleFiltersError, match="scheme"):
        bloomx.BloomFilter(10).merge(bloomx.BloomFilter(10, scheme="murmur2_32"))


@pytest.mark.parametrize("counter_bits", [4, 8, 16, 32])
def test_counters_match_the_reference_and_add_with_saturation(counter_bits):
    keys = [key for key in range(150) for _ in range(key % 7)] + [0] * 200
    f = bloomx.CountingBloomFilter.from_size(701, 3, seed=4, counter_bits=counter_bits)
    f.update(keys)
    hits = np.bincount(
        [at for key in keys for at in reference.positions(key, 701, 3, 4)], minlength=701
    )
    assert f.to_bloom_filter().bits.tolist() == np.packbits(hits > 0, bitorder="little").tolist()
    for _ in range(32):
        hits = np.minimum(hits, 2**counter_bits - 1)
        assert counters(f).tolist() == hits.tolist()
        f += f
        hits *= 2


def test_a_saturated_counter_stays_and_spares_its_neighbour():
    f = bloomx.CountingBloomFilter.from_size(2, 1)
    f.update(["a"] * 20)
    assert f.remove_many(["a"] * 19).all()
    assert "a" in f
    assert f.count("a") == 15
    assert sorted(counters(f)) == [0, 15]


def test_removal_needs_a_counter_to_cover_every_hit():
    twice = next(key for key in range(99) if reference.positions(key, 2, 2) == [0, 0])
    once_each = next(key for key in range(99) if reference.positions(key, 2, 2) == [0, 1])
    f = bloomx.CountingBloomFilter.from_size(2, 2)
    f.add(once_each)
    assert twice in f
    assert not f.remove(twice)
    assert counters(f).tolist() == [1, 1]


def test_a_subclass_keeps_its_overrides_and_attributes():
    class Loud(bloomx.BloomFilter):
        def add(self, key):
            return "added", super().add(key)

    class Louder(Loud):
        pass

    f = Louder(10)
    f.label = "mine"
    assert f.add(1) == ("added", True)
    assert (type(f.copy()), f.copy().label) == (Louder, "mine")


def test_every_error_of_a_batch_has_an_index():
    f = bloomx.BloomFilter(10)
    for keys, index in ((np.ones(3, complex), 0), ("bare", 0), (range(100), 100)):
        with pytest.raises((TypeError, bloomx.CapacityWarning)) as caught:
            f.update(keys)
        assert caught.value.index == index


def test_an_iterators_error_with_its_own_index_passes_unchanged():
    class OwnError(Exception):
        index = property(lambda _: "mine")

    def keys():
        yield 1
        raise OwnError

    with pytest.raises(OwnError):
        bloomx.BloomFilter(10).update(keys())


@pytest.mark.parametrize("threads", [1, 2])
def test_long_keys_among_short_ones(threads):
    keys = [b"%d" % i * (1_000_000 if i % 5000 == 7 else 1) for i in range(40_000)]
    column = pytest.importorskip("pyarrow").array(keys)
    f = bloomx.BloomFilter.from_keys(column[:20_000], threads=threads)
    assert f == bloomx.BloomFilter.from_keys(keys[:20_000])
    assert f.contains_many(column, threads=threads).tolist() == [key in f for key in keys]


@pytest.mark.parametrize("kind", [bloomx.BloomFilter, bloomx.BlockedBloomFilter])
def test_a_filter_beyond_the_cache_matches_single_keys(kind, tier):
    """From 2 MiB on, a tier may interleave hashing with memory access."""
    keys = np.random.default_rng(0).integers(0, 4000, 3003)
    singly, answered, bulk = (kind(2_000_000) for _ in range(3))
    assert answered.add_many(keys).tolist() == [singly.add(key) for key in keys.tolist()]
    bulk.update(keys)
    assert singly == answered == bulk
    assert bulk.contains_many(np.arange(4003)).tolist() == np.isin(np.arange(4003), keys).tolist()
