import math

import numpy as np
import pytest

import bloomx
from bloomx import PartitionedBloomFilter, sizing

from support import variants
from support.variants import NUMBERS, TEXTS, forged, measured_rate, noise


@pytest.mark.parametrize("keys", [NUMBERS, TEXTS], ids=["numbers", "texts"])
@pytest.mark.parametrize(("m", "k"), [(9000, 5), (7001, 13), (3, 3), (2000, 1)])
def test_follows_the_specification(keys, m, k):
    f = PartitionedBloomFilter.from_size(m, k, seed=11)
    assert variants.stored_fields(f) == (m, k)
    variants.assert_follows(f, variants.Bits(11, m, k, variants.sliced_probes), keys)


def test_a_key_sets_one_bit_in_each_slice():
    f = PartitionedBloomFilter(1000, 0.001)
    f.add("a")
    ones = np.flatnonzero(np.unpackbits(f.bits, bitorder="little"))
    assert (ones // f.slice_bits).tolist() == list(range(10))


@pytest.mark.parametrize("rate", [0.5, 0.04, 0.001])
def test_measured_rate_matches_the_formula(rate):
    f = PartitionedBloomFilter.from_keys(np.arange(200_000), rate)
    assert rate * 0.999 < sizing.partitioned_error_rate(f.num_bits, f.num_hashes, 200_000) <= rate
    assert measured_rate(f, 200_000) == pytest.approx(rate, abs=1.2 * noise(rate, 200_000))
    assert f.estimated_error_rate() == pytest.approx(rate, rel=0.03)
    assert f.estimated_count() == pytest.approx(200_000, rel=0.01)


def test_unused_bits_do_not_hide_saturation():
    f = PartitionedBloomFilter.from_size(23, 6)
    f.update(range(500))
    assert (f.estimated_count(), f.estimated_error_rate()) == (math.inf, pytest.approx(1))


def test_intersection_keeps_the_common_keys():
    a, b = PartitionedBloomFilter(5000), PartitionedBloomFilter(5000)
    a.update(range(3000))
    b.update(range(2000, 5000))
    found = (a & b).contains_many(range(5000))
    assert found[2000:3000].all()
    assert found.sum() < 1040
    assert a.estimated_jaccard(b) == pytest.approx(0.2, abs=0.02)


def test_does_not_merge_with_a_classic_filter_of_the_same_size():
    with pytest.raises(bloomx.IncompatibleFiltersError, match="kind"):
        PartitionedBloomFilter.from_size(1024, 4) | bloomx.BloomFilter.from_size(1024, 4)


def test_writes_through_to_a_file(tmp_path):
    path = tmp_path / "seen.bloomx"
    PartitionedBloomFilter(1000).save(path)
    with bloomx.load(path, mmap_mode="r+") as mapped:
        mapped.update(range(1000))
    assert bloomx.load(path) == PartitionedBloomFilter.from_keys(range(1000))


def test_needs_a_bit_for_each_slice():
    with pytest.raises(ValueError, match="at least num_hashes"):
        PartitionedBloomFilter.from_size(3, 4)


@pytest.mark.parametrize("fields", [(), (23,), (23, 0), (23, 24), (23, 6, 0), (2**63, 6)])
def test_invalid_fields_are_refused(fields):
    with pytest.raises(bloomx.FormatError):
        bloomx.from_bytes(forged(PartitionedBloomFilter.from_size(23, 6), fields))


def test_a_set_bit_after_the_slices_is_refused():
    f = PartitionedBloomFilter.from_size(23, 6)
    bloomx.from_bytes(forged(f, payload=variants.bit_section([17], 512)))
    with pytest.raises(bloomx.FormatError):
        bloomx.from_bytes(forged(f, payload=variants.bit_section([18], 512)))
