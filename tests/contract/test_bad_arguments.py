"""Bad arguments get a prompt, plain error."""

import math

import numpy as np
import pytest

import bloomx

from support.kinds import kinds

REFUSALS = (ValueError, TypeError, MemoryError)


@kinds("adds", "sized")
def test_bad_sizes_are_refused(kind):
    for rate in (0, 1, 2, -1, math.nan, math.inf, 10**400, "0.01", None, True):
        with pytest.raises(REFUSALS, match="error_rate"):
            kind.empty(1000, rate)
    for capacity in (0, -1, 2**63, 1e30, 10**5000, 1.5, math.nan, "10", None, True):
        with pytest.raises(REFUSALS, match="capacity"):
            kind.empty(capacity, 0.01)
    for arguments in ((0.01, 1000), (2**47, 0.01), (2**48, 1e-300), (10, 5e-324)):
        with pytest.raises(REFUSALS):
            kind.empty(*arguments)
    assert kind.empty(1e6).capacity == kind.empty(np.int32(10**6)).capacity == 10**6


@kinds()
def test_bad_seeds_are_refused(kind):
    for seed in (-1, 2**64, 0.5, "1", None):
        with pytest.raises(REFUSALS, match="seed"):
            kind.holding([], seed=seed)


@kinds("sized")
@pytest.mark.parametrize("rate", [0.999, 0.5, 1e-6, 1e-9, 1e-18, 1e-100])
def test_an_extreme_rate_works_or_names_a_kind_that_can(kind, rate):
    try:
        f = kind.holding(range(300), 300, rate)
    except ValueError as error:
        assert "BloomFilter" in str(error).replace(kind.name, "")
    else:
        assert f.contains_many(range(300)).all()
        assert rate > 1e-6 or f.contains_many(np.arange(300, 20_000)).sum() <= 1


@kinds()
def test_bad_batches_are_refused(kind):
    f = kind.holding([1, 2, 3])
    for bare in ("abc", b"abc", bytearray(3), memoryview(b"abc"), np.str_("abc")):
        with pytest.raises(TypeError, match="one key"):
            f.contains_many(bare)
    for not_iterable in (5, None):
        with pytest.raises(TypeError, match="not iterable"):
            f.contains_many(not_iterable)
    for threads in (0, -1, 1.5, "2"):
        with pytest.raises(REFUSALS, match="threads"):
            f.contains_many([1], threads=threads)


@kinds()
def test_a_bad_out_is_refused(kind):
    f, frozen = kind.holding([1, 2, 3]), np.zeros(3, bool)
    frozen.flags.writeable = False
    for out in (np.zeros(2, bool), np.zeros(4, bool), np.zeros((3, 1), bool), frozen):
        for keys in (np.arange(3), iter(range(3))):
            with pytest.raises(ValueError, match="out"):
                f.contains_many(keys, out=out)
    for out in (np.zeros(3, np.uint8), [False] * 3):
        with pytest.raises(TypeError, match="out"):
            f.contains_many([1, 2, 3], out=out)


@kinds()
def test_a_closed_or_unmade_filter_raises(kind):
    closed = kind.holding([1])
    closed.close()
    closed.close()
    for f in (closed, kind.cls.__new__(kind.cls)):
        uses = [f.copy, f.to_bytes, f.estimated_count, f.__bool__]
        uses += [lambda f=f: 1 in f, lambda f=f: f.contains_many([])]
        if kind.has("adds"):
            uses += [f.clear, lambda f=f: f.add(1), lambda f=f: f.update([1])]
        for use in uses:
            with pytest.raises(bloomx.FilterAccessError, match="closed"):
                use()
        assert "closed" in repr(f)


@kinds("adds", "sized")
def test_from_keys_explains_that_it_takes_no_capacity(kind):
    with pytest.raises(TypeError, match=rf"capacity from the keys.*{kind.name}\(capacity\)"):
        kind.cls.from_keys([1], capacity=100)
