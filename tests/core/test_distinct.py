"""estimate_distinct, against exact counts."""

import tracemalloc

import numpy as np
import pytest

import bloomx


@pytest.mark.parametrize("count", [0, 1, 1000, 65_535])
def test_a_small_count_is_exact(count):
    keys = np.random.default_rng(count).permutation(np.arange(count).repeat(3))
    assert bloomx.estimate_distinct(keys) == count
    assert bloomx.estimate_distinct(map(str, keys.tolist())) == count


def test_equal_keys_count_once():
    assert bloomx.estimate_distinct([1, 1.0, True, "a", b"a", None, float("nan"), (1, "a")]) == 4


def test_a_large_count_has_the_stated_error():
    random, errors = np.random.default_rng(1), []
    for _ in range(40):
        keys = random.integers(0, 800_000, 1_000_000)
        exact = np.count_nonzero(np.bincount(keys))
        errors.append(bloomx.estimate_distinct(keys * random.integers(1, 2**40)) / exact - 1)
    assert abs(np.mean(errors)) < 0.002
    assert 0.002 < np.std(errors) < 0.005


def test_the_answer_depends_on_neither_order_nor_threads_nor_form():
    keys = np.arange(700_000)
    answers = [bloomx.estimate_distinct(keys[::-1], threads=threads) for threads in (1, 3)]
    assert answers == [bloomx.estimate_distinct(iter(range(700_000)))] * 2


def peak_for(keys):
    tracemalloc.start()
    try:
        bloomx.estimate_distinct(keys)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("make", [np.arange, lambda count: np.zeros(count, np.int8)])
def test_memory_does_not_grow_with_the_keys(make):
    assert peak_for(make(8_000_000)) < 1.1 * peak_for(make(2_000_000)) < 30e6


def test_an_error_names_the_key():
    with pytest.raises(TypeError) as caught:
        bloomx.estimate_distinct(iter([*range(70_000), object()]))
    assert caught.value.index == 70_000
    with pytest.raises(TypeError, match="one key, not a batch"):
        bloomx.estimate_distinct("text")
    with pytest.raises(ValueError, match="threads"):
        bloomx.estimate_distinct([], threads=0)
