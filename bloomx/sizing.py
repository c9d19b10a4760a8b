"""The formulas that tie bits, hashes, capacity and false-positive rate together.

In the formulas, m is ``num_bits``, k is ``num_hashes``, n is ``count`` or ``capacity`` and p is
``error_rate``. *Textbook* sizes take k for a real number and so miss p a little; *strict* sizes
meet it. The constructors start from strict sizes.

>>> from bloomx import sizing
>>> size = sizing.strict_size(1_000_000, 0.01)
>>> size
Size(num_bits=9592956, num_hashes=7)
>>> round(sizing.error_rate(*size, count=2_000_000), 2)
0.16
"""

from typing import Any, NamedTuple

from bloomx._arguments import check_capacity, check_error_rate, check_int
from bloomx._distinct import count_keys
from bloomx._filters.base import Filter
from bloomx._filters.count_min import CountMinSketch
from bloomx._filters.exact import ExactSet
from bloomx._filters.plan import counts_repeats, largest_plan, plan_for
from bloomx._formulas import (
    Size,
    approximate_error_rate,
    best_num_hashes,
    blocked_error_rate,
    blocked_size,
    deletability,
    error_rate,
    estimated_count,
    exact_error_rate,
    floom_error_rate,
    partitioned_error_rate,
    partitioned_size,
    split_block_error_rate,
    split_block_size,
    strict_capacity,
    strict_size,
    textbook_capacity,
    textbook_error_rate,
    textbook_size,
)  # fmt: skip
from bloomx._keys.spelled import spelled
from bloomx._keys.spelling import Spelling
from bloomx._memory import MAX_BYTES
from bloomx._types import Keys

__all__ = [
    "FilterSize", "Size", "approximate_error_rate", "best_num_hashes", "blocked_error_rate",
    "blocked_size", "deletability", "error_rate", "estimated_count", "exact_error_rate",
    "filter_size", "floom_error_rate", "partitioned_error_rate", "partitioned_size",
    "split_block_error_rate", "split_block_size", "strict_capacity", "strict_size",
    "textbook_capacity", "textbook_error_rate", "textbook_size",
]  # fmt: skip

Size.__module__ = __name__  # for pickles


class FilterSize(NamedTuple):
    """What :func:`filter_size` finds. ``geometry`` has attributes of the filter, by their names.

    >>> bloomx.sizing.filter_size(bloomx.BloomFilter, 1000).geometry
    {'num_bits': 9664, 'num_hashes': 7}
    """

    capacity: int
    nbytes: int
    geometry: dict[str, float]


def filter_size(
    kind: type[Filter],
    capacity: int | None = None,
    error_rate: float = 0.01,
    *,
    memory: int | None = None,
    keys: Keys | None = None,
    **options: Any,
) -> FilterSize:
    """The size of ``kind(capacity, error_rate, **options)``, without making it.

    The keys decide the exact size of a ribbon or fuse filter. From a million on, it is within 0.2%.

    Parameters
    ----------
    memory : int, optional
        In place of ``capacity``: the most keys that fit in so many bytes.
    keys : array, column, table or iterable, optional
        In place of ``capacity``: room for these, which are counted in one pass in fixed memory.
        That is an estimate of the distinct ones with a margin of up to 2%, or all of them for
        a kind in which a repeat takes room.

    Examples
    --------
    >>> from bloomx.sizing import filter_size
    >>> filter_size(bloomx.BlockedBloomFilter, memory=10**9).capacity // 10**6
    792
    >>> filter_size(bloomx.BloomFilter, keys=(n % 500 for n in range(9000))).capacity
    500
    """
    if not (isinstance(kind, type) and issubclass(kind, Filter) and hasattr(kind, "_KIND")):
        raise TypeError(f"kind must be a class such as bloomx.BloomFilter, not {kind!r}")
    if issubclass(kind, CountMinSketch):
        raise TypeError("a CountMinSketch has no capacity: its size follows from epsilon and delta")
    if issubclass(kind, ExactSet):
        raise TypeError(
            "an ExactSet's size follows from its keys: 12 to 21 bytes for an integer, and 13 to 24 "
            "beyond a text's own"
        )
    if (capacity is not None) + (memory is not None) + (keys is not None) != 1:
        raise TypeError("give exactly one of capacity, memory and keys")
    error_rate = check_error_rate(error_rate)
    spelling, _ = Spelling.named(options.pop("spelling", ())), options.pop("seed", 0)
    if keys is not None:
        plan_for(kind, 1, error_rate, **options)  # the keys may come only once, so refuse first
        capacity = max(count_keys(spelled(keys, spelling)).capacity(counts_repeats(kind)), 1)
    if capacity is not None:
        plan = plan_for(kind, check_capacity(capacity), error_rate, **options)
    else:
        most = check_int("memory", memory, 1, MAX_BYTES)
        if (plan := largest_plan(kind, most, error_rate, **options)).nbytes > most:
            raise ValueError(f"the smallest {kind.__name__} takes {plan.nbytes:,} bytes")
    return FilterSize(plan.spec.capacity or 1, plan.nbytes, plan.geometry)
