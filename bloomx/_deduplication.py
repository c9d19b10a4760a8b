"""The filter that remembers a stream's keys, where a false match drops a real row."""

from bloomx._filters.chains.scalable import FastScalableFilter, ScalableBloomFilter
from bloomx._filters.exact import ExactSet
from bloomx._filters.expiring import ExpiringBloomFilter
from bloomx._filters.expiring_set import ExpiringHashSetFilter, drop_expired, growing_from
from bloomx._filters.hash_set import HashSetFilter
from bloomx._filters.mutable import MutableFilter
from bloomx._filters.mutable import can_overfill as can_overfill
from bloomx._keys.spelling import Spelling

DEFAULT_ERROR_RATE = 1e-9
_MOST_HASHES = 18_000_000_000  # of 64 bits, at that rate
# Of a scalable filter: the first stage usually takes all keys, so it gets more of the error rate.
_TIGHTENING = 0.7


def new_filter(
    capacity: int, error_rate: float, ttl: float | None, spelling: Spelling
) -> MutableFilter:
    """The fastest kind that grows and keeps this rate."""
    if not error_rate:
        return ExactSet(capacity, spelling=spelling)
    if ttl is not None:
        return ExpiringHashSetFilter(capacity, error_rate, ttl=ttl, spelling=spelling)
    # A higher rate is asked for to save memory, and 64-bit hashes cannot keep a much lower one.
    if error_rate == DEFAULT_ERROR_RATE and capacity <= _MOST_HASHES:
        return HashSetFilter(capacity, error_rate, spelling=spelling)
    return FastScalableFilter(capacity, error_rate, tightening=_TIGHTENING, spelling=spelling)


def resumed(loaded: MutableFilter) -> MutableFilter:
    """In a form that grows fast, if there is one. It may take over the other's memory."""
    if isinstance(loaded, ScalableBloomFilter):
        return FastScalableFilter.taking_over(loaded)
    return growing_from(loaded) if isinstance(loaded, ExpiringBloomFilter) else loaded


def highest_rate(seen: MutableFilter) -> float:
    """The most that the chance of a false match will be."""
    rate = seen.error_rate or seen.estimated_error_rate()
    if isinstance(seen, HashSetFilter | ExpiringHashSetFilter):
        # Its rate is only a limit on growth, and far away.
        return min(rate, max(seen.estimated_error_rate(), DEFAULT_ERROR_RATE))
    return rate


def compacted(seen: MutableFilter) -> MutableFilter:
    if isinstance(seen, ExpiringHashSetFilter):
        drop_expired(seen)
    return seen
