"""The base of every kernel. kernel.pxd has the contract."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer

from bloomx._engine.cpu cimport kernels
from bloomx._primitives cimport BX_CHUNK_KEYS


cdef extern from "_engine/src/schemes.h":
    enum:
        BX_GUAVA


cdef class Kernel:
    """One kind's work on a chunk of keys."""

    def __init__(self, Probes probes not None):
        self.probes = probes
        self.width = probes.rule.count
        self.locates_ahead = True
        if probes.rule.scheme >= BX_GUAVA:
            self.refusal = (
                "the JVM could not have hashed this key for this filter: its scheme takes only "
                "64-bit signed integers, well-formed text and bytes, and of those only its "
                "key_type, if any"
            )

    cdef uint8_t* hold(self, object section, uint64_t size) except NULL:
        cdef Py_buffer view  # a typed memoryview would take longer than all the rest of a kernel
        PyObject_GetBuffer(section, &view, PyBUF_SIMPLE)
        cdef uint8_t* start = <uint8_t*>view.buf
        cdef uint64_t length = view.len
        PyBuffer_Release(&view)
        self.held = (section, self.held)
        return checked_start(start, length, size)

    cdef int64_t tick_at(self, object reading) except -1:
        return 0

    cdef void expect(self, const uint8_t* data, size_t size) noexcept nogil:
        pass

    cdef void set_time(self, uint64_t tick, bint for_writing) noexcept nogil:
        pass

    cdef size_t accepted(self, const bx_keys* keys) noexcept nogil:
        return self.probes.accepted(keys)

    cdef void locate(self, const bx_keys* keys, uint64_t* slots) noexcept nogil:
        self.probes.fill(keys, 0, self.probes.rule.count, slots)

    cdef size_t apply(self, Task* task) noexcept nogil:
        return 0

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        self.locate(keys, task.slots)
        return self.apply(task)

    cdef void scatter(self, const uint64_t* slots, size_t count) noexcept nogil:
        pass

    cdef int run_one(self, Op op, const uint8_t* data, size_t size, uint8_t tag) noexcept nogil:
        return -1


cdef class HashKernel(Kernel):
    """Answers COUNT with each key's first probe."""

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        if task.op != COUNT:
            return 0
        self.probes.fill(keys, 0, 1, task.values)
        return keys.count


cdef bx_keys keep_keys(const bx_keys* keys, const uint8_t* flags, uint64_t* storage) noexcept nogil:
    cdef bx_keys kept = bx_keys(0, NULL, NULL, NULL, NULL, 0)
    if keys.words:
        kept.count = keep_values(keys.words, flags, keys.count, storage)
        kept.words = storage
    else:
        kept.count = keep_values(<const uint64_t*>keys.data, flags, keys.count, storage)
        keep_values(keys.sizes, flags, keys.count, storage + BX_CHUNK_KEYS)
        kept.data = <const uint8_t**>storage
        kept.sizes = storage + BX_CHUNK_KEYS
    return kept


cdef size_t keep_values(
    const uint64_t* values, const uint8_t* flags, size_t count, uint64_t* kept
) noexcept nogil:
    return kernels().keep(values, flags, count, kept)


cdef uint8_t NO_BYTES[8]


cdef uint8_t* section_start(const uint8_t[::1] section, uint64_t size) except NULL:
    cdef uint64_t length = 0 if section is None else section.shape[0]
    return checked_start(<uint8_t*>&section[0] if length else NULL, length, size)


cdef uint8_t* checked_start(uint8_t* start, uint64_t length, uint64_t size) except NULL:
    if length < size:
        raise ValueError(f"this geometry needs a section of {size} bytes")
    return start if length else NO_BYTES
