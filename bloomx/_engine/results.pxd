cimport cython
cimport numpy as cnp
from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.kernel cimport Op
from bloomx._keys.columns cimport Reader


@cython.final
cdef class Results:
    # The arrays that go with a batch: its answers, and its weights. Any pointer may be NULL,
    # and reserve may move them.
    cdef uint8_t* flags
    cdef uint64_t* values
    cdef const uint64_t* weights

    cdef cnp.ndarray answers
    cdef object out
    cdef object weight_array
    cdef Py_ssize_t expected  # the number of keys, or -1 while the answers grow with them
    cdef str expected_by

    @staticmethod
    cdef Results start(Op op, Reader reader, object out, object weights)
    cdef int reserve(self, Py_ssize_t count) except -1
    cdef object finish(self, Py_ssize_t count)
    cdef int expect(self, Py_ssize_t count, str by) except -1
    cdef void point(self) noexcept
