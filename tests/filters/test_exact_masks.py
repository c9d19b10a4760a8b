import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bloomx
from bloomx import is_first, isin

from support import exact_model as model

COUNT = 300_000
SHAPES = {
    "sparse": lambda chance: chance.integers(0, 400_000, COUNT) * 1_000_003 - 2**40,
    "dense": lambda chance: chance.integers(-5000, 200_000, COUNT),
    "dense with outliers": lambda chance: np.where(
        chance.random(COUNT) < 0.001, SHAPES["sparse"](chance), SHAPES["dense"](chance)
    ),
    "at the lowest": lambda chance: chance.integers(-(2**63), -(2**63) + 90_000, COUNT),
    "across 2^63": lambda chance: chance.integers(2**63 - 90_000, 2**63 + 900, COUNT, np.uint64),
    "sorted": lambda chance: np.sort(SHAPES["sparse"](chance)),
    "repeats": lambda chance: chance.zipf(1.2, COUNT) % 10**9,
    "floats": lambda chance: chance.integers(0, 300_000, COUNT) / 4,
    "times": lambda chance: chance.integers(0, 300_000, COUNT).astype("M8[s]"),
    "texts": lambda chance: chance.integers(0, 400_000, COUNT).astype("S7"),
}


def firsts(values):
    seen = set()
    return [value not in seen and not seen.add(value) for value in values]


@pytest.mark.parametrize("shape", SHAPES)
def test_masks_are_those_of_a_python_set_on_any_number_of_threads(shape):
    keys, others = (SHAPES[shape](np.random.default_rng(seed)) for seed in (1, 2))
    values = keys.tolist()
    expected = np.array(firsts(values))
    for threads in 1, 2, 3:
        assert np.array_equal(is_first(keys, threads=threads), expected)
    for count, members in (COUNT, others), (COUNT, others[:500]), (9000, others):
        listed = set(members.tolist())
        expected = np.array([value in listed for value in values[:count]])
        for threads in 1, 3:
            assert np.array_equal(isin(keys[:count], members, threads=threads), expected)


def test_each_tier_gives_the_same(tier):
    for shape in "sparse", "dense with outliers", "texts":
        keys = SHAPES[shape](np.random.default_rng(3))
        assert np.array_equal(isin(keys, keys[::9]), np.isin(keys, keys[::9]))
        places = np.sort(np.unique(keys, return_index=True)[1])
        assert np.array_equal(np.flatnonzero(is_first(keys, threads=2)), places)


KEYS = st.lists(st.sampled_from([*model.OF_EACH_CLASS, float("nan"), 1, 1.0, "a", b"a", (1, "a")]))


@pytest.mark.filterwarnings("ignore::bloomx.KeyTypeWarning")
@given(KEYS, KEYS)
def test_small_batches_of_any_keys(keys, members):
    values, listed = list(map(model.value_of, keys)), set(map(model.value_of, members))
    assert is_first(keys).tolist() == is_first(iter(keys)).tolist() == firsts(values)
    for given_members in members, iter(members), bloomx.ExactSet.from_keys(members):
        assert isin(keys, given_members).tolist() == [value in listed for value in values]


def test_the_result_has_the_shape_of_the_keys():
    keys = np.random.default_rng(0).integers(0, 2**40, (400, 900))
    keys[7] = keys[3]
    for some in keys, keys.T, keys[:9, :5], keys[:0]:
        assert np.array_equal(isin(some, keys[::2]), np.isin(some, keys[::2]))
        expected = np.array(firsts(some.ravel().tolist()), bool).reshape(some.shape)
        assert np.array_equal(is_first(some, threads=2), expected)


def test_a_generator_may_refill_one_array():
    keys, buffer = np.arange(400_000) % 300_000 * 7919, np.empty(50_000, np.int64)

    def refilled():
        for part in np.split(keys, 8):
            buffer[:] = part
            yield buffer

    assert np.array_equal(is_first(refilled(), threads=2), np.arange(400_000) < 300_000)
    assert isin(keys[::99], refilled()).all()
    assert np.array_equal(isin(refilled(), keys[:1000]), np.isin(keys, keys[:1000]))


@pytest.mark.parametrize("threads", [1, 3])
def test_a_bad_key_is_named_by_its_place(threads):
    keys = (np.arange(1_200_000) * 1000).astype("m8[ps]")
    keys[[1_100_001, 1_150_000]] += np.timedelta64(1, "ps")
    for call in (is_first, lambda keys, threads: isin(keys[:5], keys, threads=threads)):
        with pytest.raises(ValueError, match="nanosecond") as caught:
            call(keys, threads=threads)
        assert caught.value.index == 1_100_001


@pytest.mark.parametrize("count", [10, 100_000])
def test_keys_of_another_type_are_warned_of(count):
    with pytest.warns(bloomx.KeyTypeWarning, match="text"):
        assert not isin(["1", "2"], np.arange(count)).any()
    for members in np.arange(count), bloomx.ExactSet.from_keys(np.arange(count)):
        with pytest.warns(bloomx.KeyTypeWarning, match="a time and an integer"):
            assert not isin(np.arange(3).astype("M8[ns]"), members).any()


def test_bad_arguments_are_refused():
    for call in (lambda: is_first("abc"), lambda: isin([1], 5), lambda: isin("abc", ["a"])):
        with pytest.raises(TypeError):
            call()
    for call in (lambda: is_first([1], threads=0), lambda: isin([1], [1], threads=0)):
        with pytest.raises(ValueError, match="threads"):
            call()
