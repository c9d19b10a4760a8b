"""From pairs of rows to clusters, each named by its leader."""

from libc.stdint cimport int64_t

import numpy as np


cdef int require_pairs(const int64_t[:, ::1] pairs, int64_t count) except -1:
    cdef Py_ssize_t i
    if pairs.shape[1] != 2:
        raise ValueError("a pair has two rows")
    for i in range(pairs.shape[0]):
        if not (0 <= pairs[i, 0] < count and 0 <= pairs[i, 1] < count):
            raise ValueError("a pair names a row that does not exist")
    return 0


cdef int64_t find_root(int64_t* parents, int64_t row) noexcept nogil:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


def component_leaders(Py_ssize_t count, const int64_t[:, ::1] pairs not None):
    """For each of ``count`` rows, the first row of its connected component."""
    require_pairs(pairs, count)
    leaders = np.arange(count, dtype=np.int64)
    cdef int64_t[::1] parents = leaders
    cdef int64_t i, one, other
    with nogil:
        for i in range(pairs.shape[0]):
            one, other = find_root(&parents[0], pairs[i, 0]), find_root(&parents[0], pairs[i, 1])
            parents[max(one, other)] = min(one, other)
        for i in range(count):
            parents[i] = parents[parents[i]]
    return leaders


def representative_leaders(Py_ssize_t count, const int64_t[:, ::1] pairs not None):
    """For each row, the first leader that it is paired with, or else itself. Pairs are sorted."""
    require_pairs(pairs, count)
    leaders = np.arange(count, dtype=np.int64)
    cdef int64_t[::1] leader = leaders
    cdef int64_t i, low, high
    with nogil:
        for i in range(pairs.shape[0]):
            low, high = pairs[i, 0], pairs[i, 1]
            if leader[low] == low and leader[high] == high:
                leader[high] = low
    return leaders
