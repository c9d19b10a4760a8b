"""shrink() against filters that were built at the smaller size."""

import warnings

import numpy as np
import pytest

import bloomx
from bloomx import BlockedBloomFilter, BloomFilter, SplitBlockBloomFilter

from support.reference import binomial_ceiling

KINDS = [BloomFilter, BlockedBloomFilter, SplitBlockBloomFilter]
ABSENT = np.arange(-1, -400_001, -1)


def some_keys(count):
    return [*range(count // 2), *(f"{i}" * (i % 4 + 1) + "!" for i in range(count - count // 2))]


def built_like(small, keys, **options):
    f = type(small).from_size(small.num_bits, small.num_hashes, seed=small.seed, **options)
    f.update(keys)
    return f


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [0, 1, 70, 3000, 40_000])
def test_a_fold_is_the_filter_of_that_size_and_the_smallest(kind, count):
    keys, hashes = some_keys(count), 7 if kind is BloomFilter else 8
    big = kind.from_size(512 * 5040, hashes, seed=3)
    big.update(keys)
    before, small = big.copy(), big.shrink(0.01)
    assert big == before and big.num_bits % small.num_bits == 0
    assert small == built_like(small, keys)
    assert small.estimated_error_rate() <= small.error_rate == 0.01
    assert small.num_bits <= 13 * count + 512
    assert small.capacity >= 0.9 * count and bloomx.from_bytes(small.to_bytes()) == small


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cells", [10_007, 2 * 10_007])
@pytest.mark.parametrize("count", [5, 2000, 50_000])
def test_a_size_without_factors_shrinks_too_and_loses_no_key(kind, cells, count):
    keys = some_keys(count)
    big = kind.from_size(4_999_999 if kind is BloomFilter else 512 * cells, 8)
    big.update(keys)
    small = big.shrink(0.01)
    assert small.contains_many(keys).all() and small.num_bits <= 25 * count + 512
    assert small | built_like(small, keys) == small
    assert small.contains_many(ABSENT).sum() <= binomial_ceiling(len(ABSENT), 0.01)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("capacity", [10**6, 1_234_567, 3 * 10**6])
def test_default_sizes_shrink_to_about_the_size_that_fits(kind, capacity):
    big = kind(capacity, 0.001)
    big.update(range(20_000))
    small = big.shrink()
    assert small.contains_many(range(20_000)).all() and small.error_rate == 0.001
    assert small.nbytes < 2.1 * kind(20_000, 0.001).nbytes


@pytest.mark.parametrize("kind", KINDS)
def test_the_copy_keeps_the_rate_up_to_its_own_capacity_and_then_warns(kind):
    big = kind(10**6)
    big.update(range(30_000))
    small = big.shrink()
    small.update(range(small.capacity))
    assert small.contains_many(ABSENT).mean() == pytest.approx(0.01, rel=0.12)
    with pytest.warns(bloomx.CapacityWarning):
        small.update(range(2 * small.capacity))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [900, 1000, 100_000])
def test_a_filter_without_room_to_spare_is_copied(kind, count):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bloomx.CapacityWarning)
        (f := kind(1000)).update(range(count))
    small = f.shrink()
    assert small == f and small is not f and small.capacity == 1000


@pytest.mark.parametrize("scheme", ["murmur2_32", "murmur3_32", "guava", "spark_v1", "spark_v2"])
def test_the_schemes_of_other_programs_fold_by_their_own_rule(scheme):
    big = BloomFilter.from_size(64 * 2520, 5, scheme=scheme)
    big.update(keys := some_keys(1000))
    small = big.shrink(0.01)
    assert small.num_bits < 12_000 and small.num_bits % 64 == 0
    assert small == built_like(small, keys, scheme=scheme)


@pytest.mark.parametrize("scheme", ["guava", "spark_v1", "spark_v2"])
@pytest.mark.parametrize("count", [6, 200])
def test_a_scheme_with_few_patterns_for_few_bits_keeps_the_rate(scheme, count):
    big = BloomFilter.from_size(64 * 5040, 13, scheme=scheme)
    big.update(range(count))
    small = big.shrink(1e-4)
    assert small.nbytes < big.nbytes / 8
    assert small.contains_many(ABSENT).sum() <= binomial_ceiling(len(ABSENT), 1e-4)


def test_a_fold_that_just_fails_is_followed_by_the_next_factor():
    big = BlockedBloomFilter.from_size(512 * 1009)
    for count in range(9600, 10_800, 20):  # factor 4 ends among these
        big.update(range(count))
        assert big.shrink(0.01).num_bits <= 512 * 337


def test_a_prime_number_of_blocks_is_halved():
    big = BlockedBloomFilter.from_size(512 * 1009)
    big.update(range(15_000))
    small = big.shrink(0.01)
    assert small.num_bits == 512 * 505 and small.contains_many(range(15_000)).all()


def test_the_copy_of_a_mapped_file_keeps_spelling_types_class_and_attributes(tmp_path):
    class Names(SplitBlockBloomFilter):
        pass

    big = Names(100_000, spelling="lowercase")
    big.update(["Ant", "Bee"])
    big.save(tmp_path / "f")
    mapped = Names.load(tmp_path / "f", "r")
    mapped.owner = "me"
    small = mapped.shrink()
    assert (type(small), small.owner, small.nbytes) == (Names, "me", 32)
    assert "ANT" in small and small.add("Cow") and small.recorded_key_type == big.recorded_key_type


def test_refusals():
    with pytest.raises(ValueError, match="from_size has no error rate"):
        BloomFilter.from_size(6400, 3).shrink()
    with pytest.raises(ValueError, match="error_rate"):
        BloomFilter(100).shrink(0)
    with pytest.raises(ValueError, match="no fold can lower"):
        BloomFilter.from_keys(range(1000)).shrink(1e-9)
    with pytest.raises(ValueError, match="below 1e-06"):
        SplitBlockBloomFilter(10**6).shrink(1e-10)
    (closed := BloomFilter(100)).close()
    with pytest.raises(bloomx.FilterAccessError):
        closed.shrink()
