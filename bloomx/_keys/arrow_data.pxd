from libc.stdint cimport int64_t


cdef extern from "_keys/src/arrow.h" nogil:
    cdef struct ArrowSchema:
        const char* format
        const char* name
        const char* metadata
        int64_t n_children
        ArrowSchema** children
        ArrowSchema* dictionary
        void (*release)(ArrowSchema*) noexcept nogil

    cdef struct ArrowArray:
        int64_t length
        int64_t null_count
        int64_t offset
        int64_t n_buffers
        int64_t n_children
        const void** buffers
        ArrowArray** children
        ArrowArray* dictionary
        void (*release)(ArrowArray*) noexcept nogil

    cdef struct ArrowArrayStream:
        int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept nogil
        int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept nogil
        const char* (*get_last_error)(ArrowArrayStream*) noexcept nogil
        void (*release)(ArrowArrayStream*) noexcept nogil


cdef class Array:
    # Consecutive slots of an ArrowArray or of one of its descendants, which it keeps alive.
    cdef object owner
    cdef const ArrowArray* raw
    cdef readonly Py_ssize_t offset  # of its first slot in the buffers
    cdef readonly Py_ssize_t length

    cdef const void* address(self, Py_ssize_t buffer, Py_ssize_t size) except NULL
