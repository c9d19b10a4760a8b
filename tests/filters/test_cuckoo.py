import math

import numpy as np
import pyarrow as pa
import pytest

import bloomx
from bloomx import CuckooFilter, FilterFullError
from bloomx._keys.batches import open_batch

from support.fingerprint_models import within_rate

STRANGERS = np.arange(-1_000_000, 0)


def fill_to_failure(f):
    with pytest.raises(FilterFullError, match="is full") as refusal:
        f.update(np.arange(4 * f.num_buckets + 1))
    return refusal.value.index


@pytest.mark.parametrize(("num_buckets", "bits"), [(10_007, 8), (10_000, 12), (2**14, 21)])
def test_a_table_of_any_size_fills_to_96_percent_at_the_predicted_rate(num_buckets, bits):
    f = CuckooFilter.from_size(num_buckets, bits)
    count = fill_to_failure(f)
    load = count / (4 * num_buckets)
    assert load >= 0.96
    assert f.contains_many(np.arange(count)).all()
    rate = 1 - (1 - 1 / (2**bits - 1)) ** (8 * load)
    assert within_rate(f.contains_many(STRANGERS).sum(), len(STRANGERS), rate)
    assert f.estimated_error_rate() == pytest.approx(rate, rel=3e-3)


def test_the_figures_of_the_paper():
    f = CuckooFilter.from_size(2**17, 12)
    count = round(0.952 * 2**19)
    f.update(np.arange(count))
    assert 8 * f.nbytes / count == pytest.approx(12.60, abs=0.01)
    assert within_rate(f.contains_many(STRANGERS).sum(), len(STRANGERS), 0.00186)


def test_it_always_holds_its_capacity():
    for capacity in [*range(1, 200), 1000, 4321]:
        for seed in range(12):
            f = CuckooFilter.from_keys(np.arange(capacity), 0.1, seed=seed)
            assert f.estimated_count() == capacity


@pytest.mark.parametrize("rate", [0.5, 0.03, 0.01, 1e-3, 1e-4, 1e-6, 2e-9])
def test_fingerprints_are_packed_and_no_wider_than_the_formula(rate):
    f = CuckooFilter.from_keys(np.arange(50_000), rate)
    assert 8 <= f.fingerprint_bits <= max(8, math.ceil(math.log2(8 / rate)))
    assert f.nbytes <= f.fingerprint_bits * (50_000 + 2 * 224 + 32) / 0.94 / 8 + 64
    assert f.estimated_error_rate() <= rate
    assert within_rate(f.contains_many(STRANGERS).sum(), 10**6, f.estimated_error_rate())


@pytest.mark.parametrize("step", [1, 2**8, 2**32, 2**32 + 1, 2**44])
def test_regular_keys_behave_as_random_ones(step):
    keys = np.arange(400_000, dtype=np.uint64) * np.uint64(step)
    f = CuckooFilter.from_keys(keys[:100_000], 0.002)
    assert within_rate(f.contains_many(keys[100_000:]).sum(), 300_000, f.estimated_error_rate())


def test_a_failed_insert_changes_nothing(tmp_path):
    f = CuckooFilter(100)
    accepted = list(range(fill_to_failure(f)))
    for key in range(1000, 1100):
        before = f.to_bytes()
        try:
            f.add(key)
            accepted.append(key)
        except FilterFullError:
            assert f.to_bytes() == before
    f.save(tmp_path / "full")
    loaded = bloomx.load(tmp_path / "full")
    assert loaded.contains_many(accepted).all()
    assert loaded.estimated_count() == len(accepted) < 200


@pytest.mark.parametrize("capacity", [5, 10_000])
def test_a_repeated_key_is_refused_with_the_cause(capacity):
    f = CuckooFilter(capacity)
    with pytest.raises(FilterFullError, match=r"repeated too often.*at most 8 times") as refusal:
        f.update(["a"] * 1000)
    assert refusal.value.index == f.count("a") == 8
    assert f.nbytes == CuckooFilter(capacity).nbytes
    assert f.add("b")


def test_long_chains_of_repeated_keys_give_way():
    f = CuckooFilter(100_000)  # four copies fill a bucket, and such tables can be half filled
    f.update(np.repeat(np.arange(11_000), 4))
    assert (f.count_many(np.arange(11_000)) >= 4).all()


def test_crowding_by_many_repeated_keys_is_named_too():
    with pytest.raises(FilterFullError, match="repeated keys crowd"):
        CuckooFilter.from_keys(np.repeat(np.arange(1000), 7))


def test_crowding_is_named_without_a_capacity():
    with pytest.raises(bloomx.FilterFullError, match="repeated keys crowd"):
        CuckooFilter.from_size(1000, 16).update(np.repeat(np.arange(800), 5))


def test_a_rate_beyond_32_bits_is_refused_with_a_kind_that_can():
    with pytest.raises(ValueError, match=r"below 1\.7e-09; CountingBloomFilter can"):
        CuckooFilter(10**6, 1e-9)


@pytest.mark.parametrize("geometry", [(0, 8), (10, 7), (10, 33), (2**48, 32), (1.5, 8)])
def test_bad_geometry_is_refused(geometry):
    with pytest.raises(ValueError, match=r"must be|limit"):
        CuckooFilter.from_size(*geometry)


@pytest.mark.parametrize("copies", [2, 3, 4])
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, iter, pa.array, open_batch])
def test_from_keys_makes_room_for_modest_repeats(copies, form):
    distinct = np.arange(20_000 // copies)
    keys = np.repeat(distinct, copies)
    f = CuckooFilter.from_keys(form(keys), seed=3)
    assert (f.count_many(distinct) >= copies).all()
    assert f.estimated_count() == len(keys) < f.capacity <= 2.5 * len(keys)
    assert (f.seed, f.error_rate) == (3, 0.01) and f.estimated_error_rate() <= 0.01


def test_from_keys_takes_no_more_room_than_it_must():
    keys = [*range(5000), *range(50)]
    plain = CuckooFilter(len(keys))
    plain.update(keys)
    assert CuckooFilter.from_keys(keys).to_bytes() == plain.to_bytes()


def test_from_keys_soon_gives_up_on_a_ninth_copy():
    capacities = []

    class Watched(CuckooFilter):
        def __init__(self, capacity, error_rate):
            capacities.append(capacity)
            super().__init__(capacity, error_rate)

    with pytest.raises(FilterFullError, match="at most 8 times") as refusal:
        Watched.from_keys([*range(991), *["a"] * 9])
    assert (refusal.value.index, capacities) == (999, [1000, 1250])


def test_from_keys_goes_on_when_small_tables_are_crowded_at_one_place():
    for seed in range(100):
        assert CuckooFilter.from_keys([0, 1, 2] * 5, seed=seed).estimated_count() == 15
