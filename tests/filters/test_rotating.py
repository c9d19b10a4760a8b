import collections

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import bloomx
from bloomx import RotatingBloomFilter

from support import variants
from support.variants import NUMBERS, TEXTS, forged, measured_rate, noise, stored_fields


@pytest.mark.parametrize("keys", [NUMBERS, TEXTS], ids=["numbers", "texts"])
@pytest.mark.parametrize(("capacity", "generations"), [(1, 2), (100, 4), (1000, 2), (2100, 3)])
def test_follows_the_specification(keys, capacity, generations):
    f = RotatingBloomFilter(capacity, 0.1, seed=9, generations=generations)
    model = variants.Rotating(9, *stored_fields(f))
    variants.assert_follows(f, model, keys)
    f.rotate()
    model.rotate()
    assert variants.stored_payload(f) == model.payload()
    assert (f.generations, f.num_bits) == (generations, generations * model.stages[0].m)


class Window(RuleBasedStateMachine):
    """Against a Counter of the last adds, at a rate too low to meet a false positive."""

    keys = st.integers(0, 60)

    @initialize(capacity=st.integers(1, 12), generations=st.integers(2, 5))
    def make(self, capacity, generations):
        self.filter = RotatingBloomFilter(capacity, 1e-15, generations=generations)
        self.promised = collections.deque(maxlen=capacity)
        self.possible = collections.deque(maxlen=generations * -(-capacity // (generations - 1)))

    @rule(keys=st.lists(keys, max_size=20))
    def add_many(self, keys):
        for key, was_new in zip(keys, self.filter.add_many(keys), strict=True):
            assert key not in self.promised if was_new else key in self.possible
            self.promised.append(key)
            self.possible.append(key)

    @rule(key=keys)
    def add(self, key):
        assert (key not in self.filter) == self.filter.add(key)
        self.promised.append(key)
        self.possible.append(key)

    @rule()
    def reload(self):
        self.filter = bloomx.from_bytes(self.filter.to_bytes())

    @invariant()
    def holds_the_window(self):
        present = {key for key in range(61) if key in self.filter}
        assert collections.Counter(self.promised).keys() <= present <= set(self.possible)


TestWindow = Window.TestCase
TestWindow.settings = settings(
    max_examples=30, stateful_step_count=20, derandomize=True, deadline=None, database=None
)


@pytest.mark.parametrize("generations", [2, 3, 8])
def test_the_ceiling_covers_all_generations(generations):
    f = RotatingBloomFilter(42_000, 0.02, generations=generations)
    held = 42_000 // (generations - 1) * generations
    f.update(np.arange(3 * held))  # every generation is full
    rate = measured_rate(f, 300_000)
    assert 0.018 < rate < 0.02 + noise(0.02, 300_000)
    assert f.estimated_error_rate() == pytest.approx(rate, rel=0.08)
    assert f.estimated_count() == pytest.approx(held, rel=0.02)


def test_estimates_count_a_recurring_key_once():
    f = RotatingBloomFilter(20_000, 0.03, generations=3)
    f.update(np.arange(30_000) % 10_000)
    assert f.estimated_count() == pytest.approx(10_000, rel=0.02)
    assert f.estimated_error_rate() == pytest.approx(measured_rate(f, 300_000), rel=0.08)


def test_an_add_refreshes_a_key_and_a_lookup_does_not():
    f = RotatingBloomFilter(10, 1e-9)
    f.update(["added", "asked"])
    for i in range(30):
        f.update([f"filler {i}"])
        assert not f.add("added")
        last_answer = "asked" in f
    assert not last_answer


@pytest.mark.parametrize("generations", [2, 5])
def test_a_key_survives_all_rotations_but_the_last(generations):
    f = RotatingBloomFilter(100 * (generations - 1), generations=generations)
    f.update(range(100))  # fills a generation exactly, which must not count as a rotation
    for _ in range(generations):
        assert f.contains_many(range(100)).all()
        f.rotate()
    assert not f
    assert f == RotatingBloomFilter(f.capacity, generations=generations)


def test_rotate_needs_a_writable_filter(tmp_path):
    RotatingBloomFilter.from_keys(["a"]).save(tmp_path / "f")
    f = bloomx.load(tmp_path / "f", mmap_mode="r")
    with pytest.raises(bloomx.FilterAccessError, match="read-only"):
        f.rotate()
    assert "a" in f
    f.close()
    with pytest.raises(bloomx.FilterAccessError, match="closed"):
        f.rotate()


@pytest.mark.parametrize("generations", [1, 0, -1, 2.5, 10**9])
def test_bad_generations(generations):
    with pytest.raises(ValueError, match="generations"):
        RotatingBloomFilter(100, generations=generations)


def test_a_file_cannot_make_every_add_rotate_a_large_filter():
    f = RotatingBloomFilter(10_000)
    with pytest.raises(bloomx.FormatError, match="too large"):
        bloomx.from_bytes(forged(f, (*stored_fields(f)[:3], 1)))
    assert RotatingBloomFilter(1, 1e-307).add("the strictest rate is within the limit")


def test_invalid_files_are_refused():
    f = RotatingBloomFilter.from_keys(range(10))
    m, k, generations, adds = stored_fields(f)
    for fields in [
        (m, k, generations),
        (m, 0, generations, adds),
        (m, k, 2**60, adds),
        (m, k, generations, 0),
        (m, k, generations, adds - 1),
    ]:
        with pytest.raises(bloomx.FormatError):
            bloomx.from_bytes(forged(f, fields))
