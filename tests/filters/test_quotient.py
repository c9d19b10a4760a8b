import math
import threading

import numpy as np
import pytest

import bloomx
from bloomx import FilterFullError, QuotientFilter

from support.fingerprint_models import QuotientModel, stored, within_rate

STRANGERS = np.arange(-500_000, 0)


def filled(keys, num_slots=1000, bits=8):
    f = QuotientFilter.from_size(num_slots, bits)
    f.update(keys)
    return f


def test_rate_and_size_at_three_quarters_full():
    f = filled(np.arange(75_000), 100_000, 8)
    assert 8 * f.nbytes / 75_000 == pytest.approx(14.67, abs=0.01)
    assert f.estimated_error_rate() == pytest.approx(0.002925, rel=0.005)
    assert within_rate(f.contains_many(STRANGERS).sum(), len(STRANGERS), 0.002925)


@pytest.mark.parametrize("rate", [0.9, 0.1, 0.01, 1e-4, 1e-12])
def test_remainders_are_no_wider_than_the_formula(rate):
    f = QuotientFilter.from_keys(np.arange(30_000), rate)
    assert f.remainder_bits <= max(1, math.ceil(math.log2(0.75 / rate)))
    assert f.nbytes <= 40_000 * (f.remainder_bits + 3) / 8 + 64
    assert f.estimated_error_rate() <= rate
    assert within_rate(f.contains_many(STRANGERS).sum(), len(STRANGERS), f.estimated_error_rate())


def test_the_lowest_rate_that_one_hash_allows():
    assert QuotientFilter.from_keys([7], 100 / 2**64).count(7) == 1
    with pytest.raises(ValueError, match="BloomFilter can"):
        QuotientFilter(10**6, 1e-12)


def test_long_runs_and_clusters_that_wrap_around():
    f, model = QuotientFilter.from_size(1001, 5), QuotientModel((1001, 5), 0)
    late = [key for key in range(3000) if model.value(key) >> 5 > 980]
    keys = np.random.default_rng(0).permutation(late * 5 + late[:1] * 300 + [*range(300)]).tolist()
    f.update(keys)
    assert all(model.add(key) for key in keys)
    for start in range(0, len(keys), 100):
        assert stored(f)[1] == model.payload()
        counts = [model.count(key) for key in range(3000)]
        assert f.count_many(range(3000)).tolist() == counts
        assert f.contains_many(range(3000)).tolist() == [count > 0 for count in counts]
        assert f.remove_many(keys[start : start + 100]).all()
        assert all(model.remove(key) for key in keys[start : start + 100])
    assert f == QuotientFilter.from_size(1001, 5)


def test_capacity_counts_repeats():
    f = QuotientFilter.from_keys(["a"] * 20_000)
    assert f.remove_many(["a"] * 19_999).all()
    assert f.count("a") == 1


def test_repeats_do_not_raise_the_estimated_rate():
    f = QuotientFilter.from_keys(np.repeat(np.arange(5000), 4))
    measured = f.contains_many(STRANGERS).mean()
    assert f.estimated_error_rate() == pytest.approx(measured, rel=0.15)


def test_one_slot_stays_empty():
    f = QuotientFilter.from_size(1000, 8)
    with pytest.raises(FilterFullError, match=r"full with 999 insertions.*double\(\)") as refusal:
        f.update(range(2000))
    assert refusal.value.index == 999
    assert f == filled(range(998, -1, -1))
    assert f.contains_many(range(999)).all()
    f.double()
    assert f.add(999)


def test_a_merge_is_the_filter_of_all_the_keys():
    a, b, c = filled(range(300)), filled(range(200, 400)), filled([5] * 40)
    assert a + b == filled([*range(300), *range(200, 400)])
    b.merge(a, c)
    assert b == filled([*range(300), *range(200, 400), *[5] * 40])
    a += a
    assert a == filled([*range(300)] * 2)


def test_a_merge_that_does_not_fit_changes_nothing():
    a = filled(range(400))
    before = a.to_bytes()
    for others in [filled(["x"] * 300), filled(range(300))], [filled(range(100)), a]:
        with pytest.raises(FilterFullError, match="1,000 insertions, but it has room for 999"):
            a.merge(*others)
        assert a.to_bytes() == before


def test_a_damaged_table_is_neither_merged_nor_doubled():
    good, damaged = filled(range(100)), filled(range(100))
    damaged._sections[2][:10] = 255
    for attempt in damaged.double, lambda: good.merge(damaged):
        with pytest.raises(bloomx.FormatError, match="contradict"):
            attempt()
    assert good == filled(range(100))


def test_doubling_keeps_every_answer_and_then_the_doubled_ceiling():
    f = QuotientFilter.from_keys(np.arange(9000) // 2, 0.002, seed=3)
    answers, slots, bits = f.count_many(np.arange(-99_000, 9000)), f.num_slots, f.remainder_bits
    f.double()
    assert (f.num_slots, f.remainder_bits) == (2 * slots, bits - 1)
    assert (f.capacity, f.error_rate, f.seed) == (18_000, 0.004, 3)
    assert (f.count_many(np.arange(-99_000, 9000)) == answers).all()
    direct = QuotientFilter.from_size(2 * slots, bits - 1, seed=3)
    direct.update(np.arange(9000) // 2)
    assert f == direct
    f.update(np.arange(9000, 18_000))
    assert bloomx.from_bytes(f.to_bytes()).contains_many(STRANGERS).mean() <= 0.004


def test_doubling_ends_at_one_bit():
    f = QuotientFilter.from_keys(range(48), 0.1)
    while f.remainder_bits > 1:
        f.double()
    with pytest.raises(FilterFullError, match="down to one bit"):
        f.double()
    assert f.contains_many(range(48)).all()


def test_a_read_only_map_does_not_double(tmp_path):
    filled(range(10)).save(tmp_path / "table")
    with pytest.raises(bloomx.FilterAccessError, match="read-only"):
        bloomx.load(tmp_path / "table", mmap_mode="r").double()


def test_doubling_loses_nothing_that_another_thread_adds():
    f = QuotientFilter.from_size(2**17, 20)
    writer = threading.Thread(target=f.update, args=(iter(range(100_000)),))
    writer.start()
    for _ in range(3):
        f.double()
    writer.join()
    assert f == filled(np.arange(100_000), 2**20, 17)


@pytest.mark.parametrize("geometry", [(63, 8), (64, 0), (64, 57), (256, 56), (2**50, 8)])
def test_bad_geometry_is_refused(geometry):
    with pytest.raises(ValueError, match=r"must be|64 bits|limit"):
        QuotientFilter.from_size(*geometry)
