"""What the sweep times. A step does the untimed set-up, and returns the call."""

import collections
import time
from functools import partial

import bloomx

ONE = {"threads": 1}
NEXT_RACE = None  # a table that yields this has the rows so far timed, so that they can be freed


def step(call, *arguments, **options):
    return lambda: partial(call, *arguments, **options)


def fresh(make, method, *arguments, **options):
    """A call that changes its object, so each round makes another, before the clock starts."""
    return lambda: partial(getattr(make(), method), *arguments, **options)


def each(make, method, items, *arguments):
    """Single calls, on an object or on what a partial makes."""

    def prepare():
        call = getattr(make() if isinstance(make, partial) else make, method)
        return lambda: collections.deque((call(item, *arguments) for item in items), 0)

    return prepare


def maker(kind, count):
    """Makes an empty filter."""
    size = {"ScalableBloomFilter": count // 10, "CountMinSketch": min(30 / count, 0.1)}
    options = {"ttl": 86400} if kind.__name__.startswith("Expiring") else {}
    return partial(kind, size.get(kind.__name__, count), 0.01, **options)


def filled(kind, keys):
    if not issubclass(kind, bloomx.MutableFilter):
        return kind.from_keys(keys, **ONE)
    made = maker(kind, len(keys))()
    made.update(keys, **ONE)
    return made


def timed(rows):
    """Each row's best time. Rows take turns, and a quick one is run again while it is warm."""
    best = dict.fromkeys((name for name, _, _ in rows), float("inf"))
    for turn in range(3):
        for name, _, prepare in rows:
            end = time.perf_counter() + 0.01
            while time.perf_counter() < end and not (turn and best[name] > 1):
                call, start = prepare(), time.perf_counter()
                call()
                best[name] = min(best[name], time.perf_counter() - start)
    return best
