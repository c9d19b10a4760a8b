import itertools

import numpy as np
import pytest

import bloomx
from bloomx import CountingBloomFilter, VariableIncrementBloomFilter
from bloomx._filters.variable_increment.sums import increment_sums

from support.fingerprint_models import IncrementModel, stored

STRANGERS = np.arange(-500_000, 0)
DEFAULT = (8, 12, 14, 15)


def test_the_worked_example():
    f = VariableIncrementBloomFilter.from_size(10, 2)
    model = IncrementModel(stored(f)[0], 0)
    x, y, z = (
        next(key for key in itertools.count() if model.probes(key) == probes)
        for probes in ([(2, 8), (5, 12)], [(5, 8), (6, 15)], [(5, 14), (6, 12)])
    )
    f.update([x, y])
    assert list(stored(f)[1][:10]) == [0, 0, 8, 0, 0, 20, 15, 0, 0, 0]
    assert z not in f  # though neither of its counters is zero


def test_the_values_that_the_default_increments_cannot_add_up_to():
    unreachable = np.flatnonzero(increment_sums(DEFAULT, 8).reachable == 0)
    assert unreachable.tolist() == [*range(1, 8), 9, 10, 11, 13, 17, 18, 19, 21, 25, 33]


@pytest.mark.parametrize(
    ("increments", "bits_per_key", "num_hashes", "rate"),
    [
        (DEFAULT, 30, 6, 0.003982),
        (DEFAULT, 50, 10, 0.000100),
        ((4, 5, 6, 7), 30, 5, 0.008242),
        ((4, 5, 6, 7), 50, 8, 0.000334),
    ],
)
def test_the_rates_of_the_paper(increments, bits_per_key, num_hashes, rate):
    width = 4 + max(increments).bit_length()
    size = bits_per_key * 100_000 // width
    assert increment_sums(increments, width).rate(size, num_hashes, 100_000) == pytest.approx(
        rate, abs=5e-7
    )
    f = VariableIncrementBloomFilter.from_size(size, num_hashes, increments=increments)
    f.update(np.arange(100_000))
    assert 8 * f.nbytes == pytest.approx(bits_per_key * 100_000, abs=128)
    assert f.contains_many(STRANGERS).mean() == pytest.approx(rate, abs=4 * (rate / 500_000) ** 0.5)
    assert f.estimated_error_rate() == pytest.approx(rate, rel=0.04)
    assert f.estimated_count() == pytest.approx(100_000, rel=0.01)


def test_30_bits_a_key_give_0_4_percent_where_plain_counters_give_2_7():
    sized = VariableIncrementBloomFilter(100_000, 0.004)
    assert (round(8 * sized.nbytes / 100_000, 1), sized.num_hashes) == (30.0, 6)
    plain = CountingBloomFilter.from_size(750_000, 5)
    plain.update(np.arange(100_000))
    assert plain.contains_many(STRANGERS).mean() == pytest.approx(0.027276, abs=0.001)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"increments": [1]},
        {"increments": {13, 1, 8, 4}},
        {"increments": range(2, 4)},
        {"increments": range(128, 256)},
        {"increments": [3, 100, 1000], "counter_bits": 11},
    ],
)
def test_any_increments_meet_the_ceiling_without_waste(options):
    f = VariableIncrementBloomFilter.from_keys(np.arange(50_000), 0.02, **options)
    assert f.contains_many(np.arange(50_000)).all()
    assert f.contains_many(STRANGERS).mean() == pytest.approx(0.02, rel=0.06)


@pytest.mark.parametrize("capacity", [1, 5, 10, 19, 20, 39])
@pytest.mark.parametrize("rate", [0.01, 1e-6])
def test_tiny_filters_meet_the_ceiling(capacity, rate):
    empty = VariableIncrementBloomFilter(capacity, rate)
    rates = []
    for keys in np.arange(300 * capacity).reshape(300, capacity):
        f = empty.copy()
        f.update(keys)
        rates.append(f.estimated_error_rate())
    assert np.mean(rates) <= rate


def test_a_saturated_counter_passes_every_probe_and_never_falls():
    f = VariableIncrementBloomFilter(100)
    f.update(["a"] * 40 + [f"key {i}" for i in range(50)])
    assert f.remove_many(["a"] * 39).all()
    assert f.contains_many(["a", *(f"key {i}" for i in range(50))]).all()
    assert stored(f)[1].count(255) == f.num_hashes


@pytest.mark.parametrize("increments", [DEFAULT, range(4, 8), (100, 4095)])
def test_a_merge_is_the_filter_of_all_the_keys(increments):
    def filled(keys):
        f = VariableIncrementBloomFilter.from_size(999, 3, increments=increments)
        f.update(keys)
        return f

    first, second = [*range(200), *[7] * 15], [*range(100, 300), *[7] * 15]
    merged = filled(first) + filled(second)
    assert merged == filled(first + second)
    merged += merged
    assert merged == filled(2 * (first + second))


def test_different_increments_do_not_merge():
    a, b = (VariableIncrementBloomFilter.from_size(64, 2, increments=[8, n]) for n in (9, 10))
    assert a != b
    with pytest.raises(bloomx.IncompatibleFiltersError, match="increments"):
        a.merge(b)


def test_capacity_counts_insertions_but_one_key_does_not_overfill():
    VariableIncrementBloomFilter(1000).update(["a"] * 100_000)
    with pytest.warns(bloomx.CapacityWarning):
        VariableIncrementBloomFilter(1000).update([*range(900)] * 4)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"increments": []}, ValueError),
        ({"increments": [0, 8]}, ValueError),
        ({"increments": [4096]}, ValueError),
        ({"increments": [1.5]}, ValueError),
        ({"increments": itertools.count(1)}, ValueError),
        ({"increments": 8}, TypeError),
        ({"increments": b"\x08"}, TypeError),
        ({"counter_bits": 4}, ValueError),
        ({"counter_bits": 17}, ValueError),
    ],
)
def test_bad_options_are_named(options, error):
    with pytest.raises(error, match=r"increment|counter_bits"):
        VariableIncrementBloomFilter(100, **options)
