"""Finds the first point of a ring at or after a key's hash."""

import numpy as np

from libc.stdint cimport UINT64_MAX, int32_t, uint32_t, uint64_t

from bloomx._engine.kernel cimport Kernel, Task
from bloomx._engine.probes cimport Probes


cdef class PointKernel(Kernel):
    """COUNT gives the index of a key's point among the sorted ``points``.

    A binary search would mispredict at every step. Points are spread evenly, so a table by the
    hash's top bits starts the search within a step or two of its end.
    """

    cdef const uint64_t[::1] points  # and a last one that no hash passes
    cdef const uint32_t[::1] starts
    cdef size_t point_count
    cdef unsigned shift

    def __init__(self, Probes probes not None, points):
        super().__init__(probes)
        table_bits = min(len(points).bit_length() + 2, 22)
        self.point_count = len(points)
        self.shift = 64 - table_bits
        edges = np.arange(1 << table_bits, dtype=np.uint64) << np.uint64(self.shift)
        self.starts = np.searchsorted(points, edges).astype(np.uint32)
        self.points = np.append(points, np.uint64(UINT64_MAX))

    cdef size_t apply(self, Task* task) noexcept nogil:
        cdef const uint64_t* points = &self.points[0]
        cdef const uint32_t* starts = &self.starts[0]
        cdef size_t i, at
        cdef uint64_t position
        for i in range(task.count):
            position = task.slots[i]
            at = starts[position >> self.shift]
            at += points[at] < position
            while points[at] < position:
                at += 1
            task.values[i] = at if at < self.point_count else 0
        return task.count


def distinct_followers(const int32_t[::1] owners, Py_ssize_t count):
    """Row i holds the first ``count`` different owners from point i on, round the ring."""
    cdef Py_ssize_t size = owners.shape[0], step, point, following, source, filled
    result = np.full((size, count), -1, np.int32)
    cdef int32_t[:, ::1] rows = result
    cdef int32_t[::1] later = np.empty(count, np.int32)
    with nogil:
        # Each row follows from the next. After one lap row 0 is complete, and after two all are.
        for step in range(2 * size - 1, -1, -1):
            point, following = step % size, (step + 1) % size
            for source in range(count):
                later[source] = rows[following, source]
            rows[point, 0] = owners[point]
            filled = 1
            for source in range(count):
                if filled < count and later[source] != owners[point]:
                    rows[point, filled] = later[source]
                    filled += 1
    return result
