"""What is particular to the split-block filter: its 32-bit hashes, its sizes and its limits."""

import math

import numpy as np
import pytest
from hash_floor import PATTERNS

from bloomx import SplitBlockBloomFilter, sizing

from support.reference import binomial_ceiling


@pytest.mark.parametrize("pattern", PATTERNS)
def test_regular_keys_keep_the_rate(pattern):
    keys = PATTERNS[pattern](np.arange(12_000_000, dtype=np.uint64))
    f = SplitBlockBloomFilter.from_keys(keys[:4_000_000], 1e-4)
    assert f.contains_many(keys[4_000_000:]).sum() <= binomial_ceiling(8_000_000, 1e-4)


@pytest.mark.parametrize(
    ("blocks", "count"), [(1, 20), (3, 40), (1000, 25_000), (3 * 2**26, 10**9)]
)
def test_the_formula_by_summing_over_loads(blocks, count):
    def rate_at(chance):
        rate, weight = 0.0, math.exp(count * math.log1p(-chance)) if chance < 1 else 0.0
        for load in range(min(count, 200) + 1 if chance < 1 else 0):
            rate += weight * (1 - (31 / 32) ** load) ** 8
            weight *= (count - load) / (load + 1) * chance / (1 - chance)
        return rate if chance < 1 else (1 - (31 / 32) ** count) ** 8

    fewer, larger = divmod(2**32, blocks)
    shares = {fewer / 2**32: blocks - larger, (fewer + 1) / 2**32: larger}
    plain = sum(number * chance * rate_at(chance) for chance, number in shares.items() if number)
    collisions = count / blocks / 2**32 + count / 2**53
    found = sizing.split_block_error_rate(256 * blocks, 8, count)
    assert found == pytest.approx(plain + collisions, rel=1e-5)


@pytest.mark.parametrize("rate", [0.5, 0.01, 1e-4, 1e-6])
@pytest.mark.parametrize("count", [1, 77, 54_321, 9 * 10**7])
def test_a_size_meets_the_rate_with_little_to_spare(count, rate):
    bits, hashes = sizing.split_block_size(count, rate)
    fewer = int(bits / 256 / 1.008) * 256
    assert sizing.split_block_error_rate(bits, hashes, count) <= rate
    assert not fewer or sizing.split_block_error_rate(fewer, hashes, count) > rate


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: SplitBlockBloomFilter(10, 1e-7), "below 1e-06; BloomFilter can"),
        (lambda: SplitBlockBloomFilter(7 * 10**9), "limit of 8 GiB"),
        (lambda: SplitBlockBloomFilter(10**9, 1e-5), "error_rate below 1.2e-05"),
        (lambda: SplitBlockBloomFilter(2**48), "BloomFilter can"),
        (lambda: SplitBlockBloomFilter(10**12, 0.5), "BloomFilter can"),
        (lambda: SplitBlockBloomFilter.from_size(256 * (2**28 + 1)), "num_bits"),
        (lambda: SplitBlockBloomFilter.from_size(1000), "multiple of 256"),
    ],
)
def test_refusals(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
