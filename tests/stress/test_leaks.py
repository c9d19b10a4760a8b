"""Calls that succeed and calls that fail leave no memory and no reference behind."""

import contextlib
import datetime
import gc
import os
import sys
import tracemalloc
import uuid
from pathlib import Path

import numpy as np
import pytest

import bloomx

from support.children import run_python
from support.effort import EFFORT

pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
]
ROUNDS = 1000 * EFFORT


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def test_nothing_leaks():
    """In a process of its own, as the heap that other tests leave behind moves by itself."""
    pytest.importorskip("pyarrow")
    run_python(
        "import runpy; runpy.run_path(sys.argv[1])['look_for_leaks']()",
        __file__,
        PYTHONPATH=os.pathsep.join(sys.path),
    )


def look_for_leaks():
    import pyarrow

    text, wide, bad = "é" * 100, 2**200, object()
    good = [text, "a" * 99, wide, (text, 1), datetime.date(9999, 1, 1), 0.5, None]
    good += [uuid.UUID(int=2**99), datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone.max)]
    coded = pyarrow.array([text, "a"] * 5).dictionary_encode()
    arrays = [np.array([text] * 3), np.array([(text, 1)], "U100,i8"), np.array([1000, 1], "m8[ps]")]
    f, full = bloomx.CountingBloomFilter.from_size(999, 3), bloomx.CuckooFilter(1)
    f.update(good)
    data = f.to_bytes()
    calls = [
        *(lambda key=key: f.add(key) for key in (*good, bad, (text, bad))),
        *(lambda keys=keys: f.add_many(keys) for keys in (good, [text, bad], *arrays)),
        lambda: f.contains_many(coded),
        lambda: bloomx.HashSetFilter(1).update(good),
        lambda: f.count_many(iter(good)),
        lambda: f.contains_many(good, out=np.zeros(2, bool)),
        lambda: f.update(pyarrow.table({"a": [text], "b": [1]})),
        lambda: f.update(pyarrow.array([[1]])),
        lambda: full.update([text] * 9),
        lambda: bloomx.from_bytes(data).merge(f),
        lambda: bloomx.from_bytes(data[:-1]),
    ]
    watched = [f, full, text, wide, bad, good, data, *arrays]

    def after(rounds):
        for _ in range(rounds):
            for call in calls:
                with contextlib.suppress(TypeError, ValueError, bloomx.FilterFullError):
                    call()
        gc.collect()
        # Python keeps up to 4,096 names that were looked up.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        held = [*map(sys.getrefcount, watched), pyarrow.total_allocated_bytes()]
        return held, tracemalloc.get_traced_memory()[0], resident_bytes()

    tracemalloc.start()
    try:
        (held, traced, resident), (held_after, traced_after, resident_after) = (
            after(300),
            after(ROUNDS),
        )
    finally:
        tracemalloc.stop()
    assert held_after == held, (held, held_after)
    assert traced_after - traced < 16_000, traced_after - traced  # under one small object a round
    assert resident_after - resident < 4_000_000, resident_after - resident
