"""The kinds that remove or count, against a Counter and against models of their bytes."""

import contextlib
import random
import struct
import zlib
from collections import Counter
from functools import partial

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import bloomx
from bloomx import (
    CountingBloomFilter,
    CountMinSketch,
    CuckooFilter,
    QuotientFilter,
    VariableIncrementBloomFilter,
)

from support.fingerprint_models import (
    CountMinModel,
    CuckooModel,
    IncrementModel,
    QuotientModel,
    stored,
)

KEYS = st.integers(0, 59)
# Small enough to collide, saturate and fill. With each, the count from which saturation may show.
CRAMPED = {
    "counting": (partial(CountingBloomFilter.from_size, 61, 3), 15),
    "counting, 8 bits": (partial(CountingBloomFilter.from_size, 7, 4, counter_bits=8), 255),
    "increments": (partial(VariableIncrementBloomFilter.from_size, 37, 3), 17),
    "increment range": (
        partial(VariableIncrementBloomFilter.from_size, 11, 4, increments=range(4, 8)),
        18,
    ),
    "cuckoo": (partial(CuckooFilter.from_size, 7, 8), 2**64),
    "quotient": (partial(QuotientFilter.from_size, 67, 3), 2**64),
    "count-min": (partial(CountMinSketch.from_size, 13, 3, counter_bits=32), 2**32 - 1),
    "conservative": (partial(CountMinSketch.from_size, 13, 3, conservative=True), 2**64 - 1),
}


class AgainstCounter(RuleBasedStateMachine):
    def __init__(self, make, saturation):
        super().__init__()
        self.make, self.saturation = make, saturation
        self.filter, self.truth = make(), Counter()

    @rule(key=KEYS)
    def add(self, key):
        was_absent = key not in self.filter
        with contextlib.suppress(bloomx.FilterFullError):
            assert self.filter.add(key) == was_absent
            self.truth[key] += 1

    @rule(keys=st.lists(KEYS, max_size=25), repeats=st.sampled_from([1, 1, 3, 20]))
    def update(self, keys, repeats):
        keys = keys[: 25 // repeats] * repeats
        try:
            self.filter.update(keys)
        except bloomx.FilterFullError as error:
            keys = keys[: error.index]
        self.truth.update(keys)

    @precondition(lambda self: isinstance(self.filter, CountMinSketch))
    @rule(key=KEYS, weight=st.integers(0, 2**64 - 1))
    def add_weight(self, key, weight):
        self.filter.add(key, weight)
        self.truth[key] += weight

    @precondition(lambda self: hasattr(self.filter, "remove") and self.truth.total())
    @rule(chooser=st.randoms(use_true_random=True), count=st.integers(1, 40))
    def remove(self, chooser, count):
        first, *rest = chooser.sample(list(self.truth.elements()), min(count, self.truth.total()))
        assert self.filter.remove(first)
        assert self.filter.remove_many(rest).all()
        self.truth -= Counter([first, *rest])

    @precondition(lambda self: hasattr(self.filter, "remove"))
    @rule(key=st.integers(100, 200))
    def remove_absent(self, key):
        if key not in self.filter:
            before = self.filter.copy()
            assert not self.filter.remove(key)
            assert self.filter == before

    @precondition(lambda self: hasattr(self.filter, "merge"))
    @rule(keys=st.lists(KEYS, max_size=10))
    def merge(self, keys):
        other = self.make()
        other.update(keys)
        with contextlib.suppress(bloomx.FilterFullError):
            self.filter += other
            self.truth.update(keys)

    @rule()
    def reload(self):
        self.filter = bloomx.from_bytes(self.filter.to_bytes())

    @invariant()
    def no_count_is_too_low(self):
        counts = self.filter.count_many(range(60))
        assert ((counts > 0) == self.filter.contains_many(range(60))).all()
        for key, count in self.truth.items():
            assert int(counts[key]) >= min(count, self.saturation)

    @invariant()
    def tallies_are_exact(self):
        if isinstance(self.filter, CuckooFilter | QuotientFilter):
            assert self.filter.estimated_count() == self.truth.total()
        if isinstance(self.filter, CountMinSketch):
            assert self.filter.total == min(self.truth.total(), 2**64 - 1)


@pytest.mark.parametrize("name", CRAMPED)
def test_against_a_counter(name):
    run_state_machine_as_test(
        lambda: AgainstCounter(*CRAMPED[name]),
        settings=settings(max_examples=12, stateful_step_count=40),
    )


def increments(size, hashes, chosen, bits=None):
    from_size = VariableIncrementBloomFilter.from_size
    return partial(from_size, size, hashes, increments=chosen, counter_bits=bits), IncrementModel


MODELLED = [
    *[(partial(CuckooFilter.from_size, 20 + f % 3, f), CuckooModel) for f in range(8, 33)],
    (partial(CuckooFilter.from_size, 1, 9), CuckooModel),
    *[(partial(QuotientFilter.from_size, 64 + 3 * r, r), QuotientModel) for r in (1, 2, 7, 8, 19)],
    *[(partial(QuotientFilter.from_size, 64 + r, r), QuotientModel) for r in (28, 29, 55, 56)],
    increments(101, 5, (8, 12, 14, 15)),
    increments(64, 4, range(4, 8)),
    increments(5, 6, (3, 7), bits=9),
    increments(90, 3, (1,), bits=4),
    increments(70, 2, (1, 40, 700, 4095)),
    (partial(CountMinSketch.from_size, 33, 3, counter_bits=32), CountMinModel),
    (partial(CountMinSketch.from_size, 33, 4, conservative=True), CountMinModel),
]


@pytest.mark.parametrize(("make", "model_class"), MODELLED)
def test_bytes_and_answers_follow_the_documented_rules(make, model_class):
    actual, chooser = make(seed=2**63 + 5), random.Random(1)
    model = model_class(stored(actual)[0], actual.seed)
    for _ in range(6):
        keys, fresh = [chooser.randrange(150) for _ in range(chooser.choice([30, 130]))], []
        for key in keys:
            fresh.append(model.count(key) == 0)
            if not model.add(key):
                with pytest.raises(bloomx.FilterFullError) as refusal:
                    actual.update(keys)
                assert refusal.value.index == len(fresh) - 1
                break
        else:
            assert actual.add_many(keys).tolist() == fresh
        assert stored(actual)[1] == model.payload()
        counts = [model.count(key) for key in range(200)]
        assert actual.count_many(range(200)).tolist() == counts
        assert actual.contains_many(range(200)).tolist() == [count > 0 for count in counts]
        assert bloomx.from_bytes(actual.to_bytes()) == actual
        if hasattr(model, "remove"):
            keys = [chooser.randrange(150) for _ in range(80)]  # strangers too
            assert actual.remove_many(keys).tolist() == [model.remove(key) for key in keys]
            assert stored(actual)[1] == model.payload()


@pytest.mark.parametrize(
    "make",
    [
        *[partial(CuckooFilter.from_size, 750 + f % 2, f) for f in (8, 9, 12, 15, 16, 17)],
        *[partial(QuotientFilter.from_size, 3100, r) for r in (1, 3, 7, 8, 14, 19, 28, 29)],
    ],
)
def test_vectors_agree_with_single_keys_on_every_tier(make, tier):
    f, keys = make(), [*range(2000), *range(100), *[5, 6] * 3]
    f.update(keys)
    for extra in range(0), range(2000, 2750):
        f.update(extra)
        expected = [key in f for key in range(4000)]
        assert all(expected[:2000])
        assert f.contains_many(np.arange(4000)).tolist() == expected
        assert (f.count_many(np.arange(4000)) > 0).tolist() == expected


REMOVING = [CountingBloomFilter, VariableIncrementBloomFilter, CuckooFilter, QuotientFilter]


@pytest.mark.parametrize("kind", REMOVING)
def test_two_keys_never_share_one_entry(kind):
    f = kind(2, 0.3)
    f.add(-1)
    twin = int(f.contains_many(np.arange(10**6)).argmax())
    assert not f.add(twin)
    assert f.remove(-1)
    assert twin in f


@pytest.mark.parametrize("kind", REMOVING)
def test_removing_every_key_leaves_an_empty_filter(kind):
    f = kind.from_keys(np.arange(20_000))
    assert f.remove_many(np.arange(10_000)).all()
    assert f.contains_many(np.arange(10_000, 20_000)).all()
    assert f.remove_many(np.arange(10_000, 20_000)).all()
    assert f == kind(20_000)
    assert not f


@pytest.mark.parametrize("kind", [CuckooFilter, QuotientFilter])
def test_a_small_table_warns_when_its_spare_slots_double_the_rate(kind):
    f = kind(2, 0.002)
    f.update([1, *[0] * 8])  # repeats do not count, and warnings are errors here
    f.remove_many([0] * 7)
    with pytest.warns(bloomx.CapacityWarning) as caught:
        for key in range(2, 25):
            f.add(key)
    assert len(caught) == 1
    assert f.contains_many(np.arange(100, 10**5)).mean() > 0.004


def with_payload(structure, payload):
    """The structure's file with other contents, and checksums to match."""
    header = bytearray(structure.to_bytes()[: -len(payload)])
    struct.pack_into("<II", header, 16, 0, zlib.crc32(payload))
    struct.pack_into("<I", header, 16, zlib.crc32(header))
    return bytes(header) + bytes(payload)


@pytest.mark.parametrize(
    ("name", "byte", "cause"),
    [
        ("increments", 1, "no sum of the increments"),
        ("cuckoo", 1, "slots in use"),
        ("quotient", 1, "contradict"),
        ("count-min", 9, "exceeds the total"),
    ],
)
def test_impossible_contents_are_refused_despite_good_checksums(name, byte, cause):
    empty = CRAMPED[name][0]()
    payload = bytearray(stored(empty)[1])
    payload[0] = byte
    with pytest.raises(bloomx.FormatError, match=cause):
        bloomx.from_bytes(with_payload(empty, payload))


def test_a_quotient_table_is_accepted_only_if_some_multiset_gives_it():
    f = QuotientFilter.from_size(64, 2)
    f.update(range(56))
    payload, accepted = stored(f)[1], 0
    keys = {QuotientModel((64, 2), 0).value(key): key for key in range(3000)}
    assert len(keys) == 256
    for bit in [512 * section + i for section in range(5) for i in range(128)]:
        changed = bytearray(payload)
        changed[bit // 8] ^= 1 << bit % 8
        with contextlib.suppress(bloomx.FormatError):
            loaded = bloomx.from_bytes(with_payload(f, changed))
            rebuilt = QuotientFilter.from_size(64, 2)
            rebuilt.update(
                np.repeat([*keys.values()], loaded.count_many(keys.values()).astype(int))
            )
            assert rebuilt == loaded
            accepted += 1
    assert 0 < accepted < 200


@pytest.mark.parametrize(
    "make", [partial(QuotientFilter.from_size, 500, 7), *(make for make, _ in MODELLED[::3])]
)
def test_kernels_finish_on_any_bytes(make):
    rng, keys = np.random.default_rng(0), np.arange(250)
    for _ in range(12):
        f = make()
        for section in f._sections:  # as a file that is read without verification can
            ones = rng.random(8 * len(section)) < rng.choice([0, 0.03, 0.5, 0.97, 1])
            section[:] = np.packbits(ones)
        assert f.contains_many(keys).view(np.uint8).max() <= 1
        assert f.count_many(keys).shape == keys.shape
        with contextlib.suppress(bloomx.FilterFullError):
            f.update(keys)
        if hasattr(f, "remove_many"):
            f.remove_many(keys)
        assert repr(f).startswith(f"<{type(f).__name__}")
