"""Two steps around NumPy's sort, both in place."""

from libc.stdint cimport uint64_t


def split_by_bit(uint64_t[::1] values, unsigned bit):
    """Move the values in which a bit is clear to the front, and return their number."""
    cdef size_t front = 0, i
    cdef uint64_t value, mask = <uint64_t>1 << bit % 64
    with nogil:
        for i in range(<size_t>values.shape[0]):
            value = values[i]
            values[i], values[front] = values[front], value
            front += not value & mask
    return front


def drop_repeats(uint64_t[::1] ascending):
    """Move the distinct values to the front, and return their number."""
    cdef size_t count = ascending.shape[0], kept = 1, i
    cdef uint64_t last, value
    if count == 0:
        return 0
    with nogil:
        while kept < count and ascending[kept] != ascending[kept - 1]:
            kept += 1
        last = ascending[kept - 1]
        for i in range(kept, count):
            value = ascending[kept] = ascending[i]
            kept += value != last
            last = value
    return kept
