import itertools
import pickle

import numpy as np
import pytest

import bloomx
from bloomx import CountMinSketch
from bloomx._filters import cell_sums, count_min

from support.fingerprint_models import CountMinModel, stored

EVERY_FORM = pytest.mark.parametrize(
    "options",
    [{"counter_bits": bits, "conservative": rule} for bits in (32, 64) for rule in (False, True)],
    ids=str,
)


def zipf_stream(packets=100_000, flows=10_000):
    shares = 1 / np.arange(1, flows + 1)
    return np.random.default_rng(1).choice(flows, packets, p=shares / shares.sum())


def test_the_geometry_follows_from_epsilon_and_delta():
    sketch = CountMinSketch(0.001, 0.01)
    assert (sketch.width, sketch.depth, sketch.epsilon, sketch.delta) == (2719, 5, 0.001, 0.01)
    assert sketch.nbytes == 2719 * 5 * 8 + 8
    assert pickle.loads(pickle.dumps(sketch)).epsilon == 0.001
    exact = CountMinSketch.from_size(2719, 5)
    assert exact.epsilon is exact.delta is None
    assert exact == sketch != CountMinSketch(0.001, 0.01, conservative=True)


@EVERY_FORM
def test_weighted_batches_follow_the_documented_rule_into_saturation(options):
    rng = np.random.default_rng(0)
    keys = rng.integers(0, 300, 2500)
    weights = rng.integers(0, 1000, 2500).astype(np.uint64)
    weights[2000::100] = [2**32 - 5, 2**32, 2**63, 2**64 - 1, 2**63]
    bulk, flagged, single = (CountMinSketch.from_size(101, 3, **options) for _ in range(3))
    model = CountMinModel(stored(bulk)[0], 0)
    fresh = []
    for key, weight in zip(keys.tolist(), weights.tolist(), strict=True):
        fresh.append(model.count(key) == 0)
        model.add(key, weight)
        assert single.add(key, weight) == fresh[-1]
    bulk.update(keys, weights)
    assert flagged.add_many(iter(keys.tolist()), weights).tolist() == fresh
    assert stored(bulk)[1] == model.payload()
    assert bulk == flagged == single
    assert bulk.count(keys[2300]) == 2**bulk.counter_bits - 1
    assert bulk.total == 2**64 - 1


@EVERY_FORM
def test_threads_do_not_change_the_bytes(options):
    keys = zipf_stream(300_000)
    one, two = (
        CountMinSketch.from_keys(keys, weights=np.arange(len(keys)) % 7, threads=n, **options)
        for n in (1, 2)
    )
    assert one == two


def test_the_excess_is_within_epsilon_of_the_total():
    keys, weights = zipf_stream(), np.random.default_rng(2).integers(40, 1500, 100_000)
    truth = np.bincount(keys, weights, 10_000)
    plain, conservative = (
        CountMinSketch.from_keys(keys, 0.002, 0.05, weights=weights, conservative=rule)
        for rule in (False, True)
    )
    high, close = plain.count_many(np.arange(10_000)), conservative.count_many(np.arange(10_000))
    assert plain.total == conservative.total == weights.sum()
    assert ((truth <= close) & (close <= high)).all()
    assert np.mean(high - truth > 0.002 * plain.total) <= 0.05
    assert (close - truth).sum() < 0.7 * (high - truth).sum()


@pytest.mark.parametrize(("conservative", "about"), [(False, 880), (True, 117)])
def test_heavy_flows_in_2000_counters(conservative, about):
    sketch, keys = CountMinSketch.from_size(500, 4, conservative=conservative), zipf_stream()
    sketch.update(keys)
    flagged = sketch.count_many(np.arange(10_000)) > 100
    assert flagged[np.bincount(keys, minlength=10_000) > 100].all()
    assert flagged.sum() == pytest.approx(about, rel=0.2)


@pytest.mark.parametrize("bits", [32, 64])
def test_a_sum_is_the_sketch_of_the_joint_stream(bits):
    def sketch(keys, weights):
        return CountMinSketch.from_keys(keys, 0.1, weights=weights, counter_bits=bits)

    big = 2 ** (bits - 1)
    total = sketch([1, 2], [5, big]) + sketch([2, 3], [big, 7])
    assert total == sketch([1, 2, 2, 3], [5, big, big, 7])
    assert total.count_many([1, 2, 3]).tolist() == [5, 2**bits - 1, 7]


def test_a_merge_that_is_cut_short_can_be_saved_and_loaded(monkeypatch):
    def add_then_interrupt(*arguments):
        cell_sums.add_cells(*arguments)
        raise KeyboardInterrupt

    sketch = CountMinSketch.from_keys(["a"])
    monkeypatch.setattr(count_min, "add_cells", add_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        sketch.merge(CountMinSketch.from_keys(["b"] * 9))
    assert bloomx.from_bytes(sketch.to_bytes()).count("a") == 1


def test_a_weight_of_zero_adds_nothing():
    sketch = CountMinSketch(0.1, 0.1)
    assert sketch.add("a", weight=0)
    assert not sketch
    assert "a" not in sketch


@pytest.mark.parametrize(
    "weights",
    [
        (3, 0, 2**53 + 1),
        [3.0, 0, 2**53 + 1],
        np.array([3, 9, 0, 9, 2**53 + 1], ">i8")[::2],
        np.array([3, 0, 2**53 + 1], object),
        np.frombuffer(b"x" + np.array([3, 0, 2**53 + 1], "<u8").tobytes(), "<u8", offset=1),
    ],
)
def test_weights_of_any_form_stay_exact(weights):
    for given in weights, iter(weights):
        sketch = CountMinSketch.from_keys(["a", "b", "c"], weights=given)
        assert sketch.count_many(["a", "b", "c"]).tolist() == [3, 0, 2**53 + 1]


@pytest.mark.parametrize(
    ("module", "column"), [("pandas", "Series"), ("polars", "Series"), ("pyarrow", "array")]
)
def test_weights_may_be_a_column(module, column):
    make = getattr(pytest.importorskip(module), column)
    assert CountMinSketch.from_keys(make(["a", "b", "a"]), weights=make([1, 2, 4])).count("a") == 5
    with pytest.raises(ValueError, match="weight 1 is nan"):
        CountMinSketch.from_keys([1, 2], weights=make([1, None]))


def test_weights_follow_the_shape_of_the_keys():
    keys = np.arange(6).reshape(2, 3).T
    assert (CountMinSketch.from_keys(keys, weights=keys * 10).count_many(keys) == keys * 10).all()
    with pytest.raises(ValueError, match="shape"):
        CountMinSketch.from_keys(keys, weights=keys.T)


@pytest.mark.parametrize(
    ("weights", "error"),
    [
        ([1, -1], ValueError),
        ([1, 0.5], ValueError),
        ([1, 2**64], ValueError),
        (np.array([1, np.inf]), ValueError),
        (np.array([1, 2.0**64]), ValueError),
        (np.ma.array([1, 2], mask=[0, 1]), ValueError),
        ([1], ValueError),
        ([1, 2, 3], ValueError),
        ([1, None], TypeError),
        (["1", "2"], TypeError),
        (np.array([1, 2], "m8[s]"), TypeError),
        (itertools.repeat(1), ValueError),
        ({1: 5, 2: 6}, TypeError),
        (5, TypeError),
        (b"12", TypeError),
    ],
)
def test_bad_weights_change_nothing(weights, error):
    sketch = CountMinSketch(0.1, 0.1)
    with pytest.raises(error, match="weight") as refusal:
        sketch.update(["a", "b"], weights)
    assert refusal.value.index == 0
    assert sketch == CountMinSketch(0.1, 0.1)


def test_weights_are_read_no_further_than_keys_of_unknown_number_need():
    sketch, weights = CountMinSketch(0.01, 0.01), iter(range(10**6))
    with pytest.raises(ValueError, match="weight"):
        sketch.update(iter("ab"), weights)
    assert next(weights) == 3
    assert sketch.add_many(iter("aba"), iter([5, 6, 7])).tolist() == [True, True, False]
    assert sketch.count_many(["a", "b"]).tolist() == [12, 6]


@pytest.mark.parametrize("weight", [-1, 0.5, 2**64, float("nan"), "1", None])
def test_a_bad_single_weight_is_refused(weight):
    with pytest.raises((ValueError, TypeError), match="weight must be"):
        CountMinSketch(0.1, 0.1).add("a", weight)


def test_a_bad_key_leaves_a_prefix_with_its_total():
    sketch = CountMinSketch(0.01, 0.01)
    with pytest.raises(TypeError) as refusal:
        sketch.update(["a", "b", object(), "c"], [1, 2, 4, 8])
    assert (refusal.value.index, sketch.total, sketch.count("c")) == (2, 3, 0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("epsilon", value) for value in (0, 1, 1000, float("nan"), 1e-15, 5e-324)],
        *[("delta", value) for value in (0, 1, -0.1)],
        ("counter_bits", 16),
        ("conservative", "no"),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        CountMinSketch(**{"epsilon": 0.1, "delta": 0.1, name: value})


def test_sketches_of_different_rules_do_not_merge():
    with pytest.raises(bloomx.IncompatibleFiltersError, match="conservative"):
        CountMinSketch(0.1, 0.1).merge(CountMinSketch(0.1, 0.1, conservative=True))
