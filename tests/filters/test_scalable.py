import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bloomx
from bloomx import ScalableBloomFilter, sizing
from bloomx._filters.chains import scalable

from support import variants
from support.variants import NUMBERS, TEXTS, forged, measured_rate, noise, stored_fields


def stages(f):
    return np.array(stored_fields(f)[2:]).reshape(-1, 3).tolist()


@pytest.mark.parametrize(
    ("keys", "capacity", "rate", "growth", "tightening"),
    [
        (NUMBERS, 1, 0.3, 4, 0.5),
        (TEXTS, 100, 0.01, 1.5, 0.9),
        (TEXTS, 1100, 0.05, 2, 0.9),
        (NUMBERS, 300, 1e-4, 1, 0.8),
    ],
)
def test_follows_the_specification(keys, capacity, rate, growth, tightening):
    f = ScalableBloomFilter(capacity, rate, seed=5, growth=growth, tightening=tightening)
    model = variants.Scalable(capacity, rate, 5, growth, tightening)
    variants.assert_follows(f, model, keys)
    assert list(stored_fields(f)) == model.fields
    assert (f.growth, f.tightening, f.num_stages) == (growth, tightening, len(model.stages))


def test_known_stages():
    f = ScalableBloomFilter(1000, 0.01)
    f.update(np.arange(20_000))
    capacities, bits, hashes = zip(*stages(f), strict=True)
    assert capacities == (1000, 2000, 4000, 8000, 16_000)
    assert hashes == (10, 11, 11, 11, 11)
    assert np.divide(bits, hashes) == pytest.approx([1439, 2661, 5396, 10946, 22200], rel=5e-4)
    assert f.num_bits == sum(bits)
    passes = [1 - sizing.partitioned_error_rate(m, k, n) for n, m, k in stages(f)]
    assert 0.00407 < 1 - math.prod(passes) <= 0.004088


@pytest.mark.parametrize("piece", [10**6, 777])
def test_rate_holds_after_ten_thousand_fold_growth(piece):
    f, keys = ScalableBloomFilter(100, 0.01), np.arange(10**6)
    for start in range(0, len(keys), piece):
        f.update(keys[start : start + piece])
    assert f.contains_many(keys).all()
    rate = measured_rate(f, 200_000)
    assert rate < 0.01
    assert f.estimated_error_rate() == pytest.approx(rate, abs=noise(rate, 200_000) + 2e-4)
    assert f.estimated_count() == pytest.approx(10**6, rel=2e-3)


@pytest.mark.parametrize("capacity", [1, 2, 5, 100])
@pytest.mark.parametrize(("rate", "tightening"), [(0.01, 0.9), (0.01, 0.5), (0.3, 0.1), (0.9, 0.1)])
def test_rate_holds_from_a_tiny_first_stage(capacity, rate, tightening):
    rates = []
    for seed in range(40):
        f = ScalableBloomFilter(capacity, rate, seed=seed, tightening=tightening)
        f.update(np.arange(5000))
        rates.append(measured_rate(f, 4000))
    assert np.mean(rates) <= rate + 3 * np.std(rates) / math.sqrt(len(rates))


def test_a_strict_rate_holds_from_one_key():
    f = ScalableBloomFilter(1, 1e-9)
    assert f.add_many(np.arange(50_000)).all()
    assert measured_rate(f, 10**6) == 0
    assert sum(sizing.partitioned_error_rate(m, k, n) for n, m, k in stages(f)) < 1e-9


def test_repeats_take_no_room():
    f = ScalableBloomFilter(10, 1e-6)
    f.update(np.arange(100_000) % 10)
    assert (f.num_stages, f.estimated_count()) == (1, 10)
    assert f.add(10)
    assert f.num_stages == 2
    assert "about 11 keys in 2 stages" in repr(f)


def test_clear_goes_back_to_the_first_stage():
    f = ScalableBloomFilter(10, growth=3)
    f.update(range(1000))
    f.clear()
    assert f == ScalableBloomFilter(10, growth=3)


def test_goes_on_growing_after_loading():
    whole, half = ScalableBloomFilter(10, seed=3), ScalableBloomFilter(10, seed=3)
    whole.update(range(2000))
    half.update(range(100))
    loaded = bloomx.from_bytes(half.to_bytes())
    loaded.update(range(100, 2000))
    assert loaded == whole


def test_threads_share_the_growth():
    f, keys = ScalableBloomFilter(1, 1e-9), np.arange(30_000)
    with ThreadPoolExecutor(4) as pool:
        heard_new = sum(pool.map(f.add_many, [keys] * 4))
    assert (heard_new == 1).all()
    assert (f.num_stages, round(f.estimated_count())) == (15, 30_000)


def test_a_filter_that_cannot_grow_says_so_and_keeps_its_keys():
    f = ScalableBloomFilter(1, 1e-12, tightening=1e-100)
    with pytest.raises(bloomx.FilterFullError, match="cannot open stage 4") as caught:
        f.update(range(100))
    assert caught.value.index == 7
    assert f.contains_many(range(100)).tolist() == [True] * 7 + [False] * 93
    assert not f.add(3)


@pytest.mark.parametrize(
    ("option", "value", "error"),
    [
        *[("growth", value, ValueError) for value in (0.5, 0, -2, 65, math.nan, math.inf)],
        *[("tightening", value, ValueError) for value in (0, 1, 1.5, math.nan)],
        ("growth", "2", TypeError),
        ("tightening", None, TypeError),
    ],
)
def test_bad_ratios(option, value, error):
    with pytest.raises(error, match=option):
        ScalableBloomFilter(100, **{option: value})


def test_invalid_files_are_refused():
    f = ScalableBloomFilter(10)
    f.update(range(20))
    fields = stored_fields(f)
    changes = [(0, 0), (0, 2**63 - 1), (1, fields[0]), (2, 11), (5, 0), (5, 2**40), (7, 0)]
    files = [forged(f, (*fields[:at], value, *fields[at + 1 :])) for at, value in changes]
    files += [forged(f, fields[:count]) for count in range(len(fields))]
    files.append(forged(f, payload=bytes([21]) + variants.stored_payload(f)[1:]))
    assert bloomx.from_bytes(forged(f)) == f
    for data in files:
        with pytest.raises(bloomx.FormatError):
            bloomx.from_bytes(data)


def test_a_new_stage_does_not_rebuild_the_older_ones(monkeypatch):
    f, built = bloomx.ScalableBloomFilter(1, growth=1), []
    make = scalable.sliced_bits
    monkeypatch.setattr(scalable, "sliced_bits", lambda *given: built.append(1) or make(*given))
    f.update(range(300))
    assert len(built) == f.num_stages - 1 > 280
    assert bloomx.from_bytes(f.to_bytes()).contains_many(range(300)).all()
