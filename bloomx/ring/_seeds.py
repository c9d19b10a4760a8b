"""Keeps the hash that places a key apart from the hashes of filters.

A node's keys are those with hashes in a few narrow ranges. A filter that used the same hash would
crowd them into a small part of its memory.
"""

# "HashRing" in ASCII. Filters step from their seed by 1 or by SplitMix64's increment, and no such
# steps lead here from a seed that a person would pick.
_MASK = 0x48617368_52696E67


def hash_seed(seed: int) -> int:
    """The seed under which a ring of this seed hashes. It is its own inverse."""
    return seed ^ _MASK
