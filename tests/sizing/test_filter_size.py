import numpy as np
import pytest

import bloomx
from bloomx.sizing import filter_size

from support.kinds import kinds


@kinds("adds")
def test_it_is_the_size_of_the_real_filter(kind):
    if kind.name in ("CountMinSketch", "ExactSet"):
        with pytest.raises(TypeError, match=kind.name):
            filter_size(kind.cls, 1000)
        return
    options = kind.required | dict(kind.options)
    made, size = kind.empty(5000, 0.02), filter_size(kind.cls, 5000, 0.02, **options)
    assert (size.capacity, size.nbytes) == (5000, made.nbytes)
    assert size.geometry == {name: getattr(made, name) for name in size.geometry}
    most = filter_size(kind.cls, None, 0.02, memory=made.nbytes, **options).capacity
    assert kind.empty(most, 0.02).nbytes <= made.nbytes < kind.empty(most + 1, 0.02).nbytes


def test_keys_are_counted_as_the_kind_needs():
    def stream():
        return (np.arange(start, start + 200_000) % 300_000 for start in (0, 200_000, 400_000))

    assert 300_000 <= filter_size(bloomx.BloomFilter, keys=stream()).capacity < 312_000
    assert filter_size(bloomx.CountingBloomFilter, keys=stream()).capacity == 600_000
    assert filter_size(bloomx.RibbonFilter, keys=["a", "A"], spelling="lowercase").capacity == 1
    assert filter_size(bloomx.BloomFilter, keys=[]).capacity == 1


@pytest.mark.parametrize(
    ("arguments", "options", "error", "cause"),
    [
        (["bloom", 9], {}, TypeError, "kind must be a class"),
        ([bloomx.Filter, 9], {}, TypeError, "kind must be a class"),
        ([bloomx.BloomFilter], {}, TypeError, "exactly one"),
        ([bloomx.BloomFilter, 9], {"memory": 9}, TypeError, "exactly one"),
        ([bloomx.BloomFilter], {"memory": 0}, ValueError, "memory"),
        ([bloomx.BloomFilter], {"memory": 1}, ValueError, "smallest"),
        ([bloomx.RibbonFilter, 0], {}, ValueError, "capacity"),
        ([bloomx.RibbonFilter, 9, 2], {}, ValueError, "error_rate"),
    ],
)
def test_bad_arguments(arguments, options, error, cause):
    with pytest.raises(error, match=cause):
        filter_size(*arguments, **options)
