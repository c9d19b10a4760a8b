"""Batches in long clusters are sorted and swept. They must equal the same keys one by one."""

import numpy as np
import pytest

import bloomx
from bloomx import FilterFullError, QuotientFilter

from support.effort import EFFORT
from support.fingerprint_models import QuotientModel, stored


def skewed(rng, count):
    """Some keys with thousands of copies, among keys with few."""
    keys = rng.integers(0, count, count)
    is_hot = rng.random(count) < rng.choice([0, 0.1, 0.6, 1])
    keys[is_hot] = rng.choice(rng.integers(0, 10**6, rng.integers(1, 4)), is_hot.sum())
    return keys


@pytest.mark.parametrize("seed", range(15 * EFFORT))
def test_every_batch_call_equals_single_calls(seed):
    rng = np.random.default_rng(seed)
    slots, bits = int(rng.integers(1500, 12_000)), int(rng.choice([1, 3, 8, 21, 45]))
    swept, single = (QuotientFilter.from_size(slots, bits, seed=seed) for _ in range(2))
    for _ in range(3):
        room = slots - 1 - int(single.estimated_count())
        keys = skewed(rng, room - int(rng.choice([0, 1, room // 3])))
        assert swept.add_many(keys).tolist() == [single.add(key) for key in keys.tolist()]
        assert swept == single

        asked = rng.permutation([*keys, *rng.integers(0, 2 * slots, slots)]).tolist()
        assert swept.count_many(asked).tolist() == [single.count(key) for key in asked]
        assert swept.contains_many(asked).tolist() == [key in single for key in asked]

        del asked[rng.integers(slots // 2, len(asked)) :]
        assert swept.remove_many(asked).tolist() == [single.remove(key) for key in asked]
        assert swept == single == bloomx.from_bytes(swept.to_bytes())


@pytest.mark.parametrize("seed", range(8))
def test_a_crowded_table_doubles_and_merges_as_the_model_does(seed):
    keys = skewed(np.random.default_rng(seed), 5999)
    f, model = QuotientFilter.from_size(6000, 9, seed=seed), QuotientModel((12_000, 8), seed)
    f.update(keys)
    f.double()
    f.merge(f)
    assert all(model.add(key) for key in keys.tolist() * 2)
    assert stored(f)[1] == model.payload()


@pytest.fixture(scope="module")
def hot():
    keys = np.arange(300_000)
    keys[::3] = -1
    return keys


@pytest.mark.parametrize("threads", [1, 4])
def test_any_form_and_any_number_of_threads_give_one_table(hot, threads):
    expected = QuotientFilter(len(hot))
    for part in np.array_split(hot, 7):
        expected.update(part)
    for keys in (hot, hot.tolist(), iter(hot.tolist())):
        f = QuotientFilter(len(hot))
        f.update(keys, threads=threads)
        assert f == expected
    fresh = bloomx.from_bytes(f.to_bytes())
    assert fresh.count_many(hot, threads=threads)[::3].min() >= len(hot) // 3
    assert fresh.contains_many(iter(hot.tolist()), threads=threads).all()


def test_a_failure_inside_a_group_leaves_a_prefix(hot):
    def failing():
        yield from hot[:250_123].tolist()
        raise OSError("the source broke")

    expected = QuotientFilter(len(hot))
    expected.update(hot[:250_123])
    for keys, error in ((failing(), OSError), ([*hot[:250_123].tolist(), [], 1], TypeError)):
        f = QuotientFilter(len(hot))
        with pytest.raises(error) as caught:
            f.update(keys)
        assert caught.value.index == 250_123 and f == expected

    f = QuotientFilter.from_size(250_124, 8)
    with pytest.raises(FilterFullError) as caught:
        f.update(hot.tolist())
    assert caught.value.index == 250_123 and f.contains_many(hot[:250_123]).all()


@pytest.mark.parametrize("seed", range(30))
def test_a_sweep_of_a_damaged_table_ends_and_stays_in_bounds(seed):
    rng = np.random.default_rng(seed)
    f, keys = QuotientFilter.from_size(3000, 5), skewed(rng, 2900)
    for section in f._sections[:4]:
        section[:] = np.packbits(rng.random(8 * len(section)) < rng.choice([0, 0.5, 0.999, 1]))
    for call in (f.add_many, f.contains_many, f.count_many, f.remove_many):
        assert len(call(keys)) == len(keys)
