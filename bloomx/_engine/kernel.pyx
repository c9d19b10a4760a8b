"""The base of every kernel, and early exit inside a batch."""

from libc.string cimport memset

from bloomx._engine.cpu cimport kernels
from bloomx._primitives cimport BX_CHUNK_KEYS


cdef extern from "_engine/src/schemes.h":
    enum:
        BX_GUAVA


cdef class Kernel:
    """One kind's work on a chunk of keys."""

    def __init__(self, Probes probes not None):
        self.probes = probes
        self.width = probes.spec.count
        self.staged = True
        self.picky = probes.spec.scheme >= BX_GUAVA

    cdef void locate(self, const bx_keys* keys, uint64_t* slots) noexcept nogil:
        self.probes.fill(keys, 0, self.probes.spec.count, slots)

    cdef size_t apply(self, Task* task) noexcept nogil:
        return 0

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        self.locate(keys, task.slots)
        return self.apply(task)

    cdef void scatter(self, const uint64_t* slots, size_t count) noexcept nogil:
        pass

    cdef int run_one(self, Op op, const uint8_t* data, size_t size) noexcept nogil:
        return -1


cdef class HashKernel(Kernel):
    """Answers COUNT with each key's first probe."""

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        if task.op != COUNT:
            return 0
        self.probes.fill(keys, 0, 1, task.values)
        return keys.count


cdef class ProbedKernel(Kernel):
    """A kind whose lookup needs every probe to pass."""

    cdef void test(self, const uint64_t* slots, size_t count, uint8_t* passed) noexcept nogil:
        memset(passed, 1, count)

    cdef void probe(
        self, const bx_keys* keys, size_t first, size_t count, uint64_t* slots, uint8_t* passed
    ) noexcept nogil:
        self.probes.fill(keys, first, count, slots)
        self.test(slots, keys.count * count, passed)

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        if task.op != CONTAINS:
            return Kernel.run(self, keys, task)
        sift(self, keys, task)
        return keys.count


cdef void sift(ProbedKernel kernel, const bx_keys* keys, Task* task) noexcept nogil:
    """Probe in rounds, each over the keys that have passed so far."""
    cdef uint64_t* origins = task.sift + 2 * BX_CHUNK_KEYS
    cdef uint8_t* passed = <uint8_t*>(origins + BX_CHUNK_KEYS)
    cdef uint8_t* flags = task.flags
    cdef const uint64_t* places = COUNTING_UP
    cdef bx_keys left = keys[0]
    cdef size_t probes = kernel.probes.spec.count, done = 0, before, strangers, i, j
    # A round of longer keys must read and mix them again, which costs as much as a probe or two.
    cdef size_t step = 1 if keys.words else 2, round_cost = 1 if keys.words else 6  # in quarters
    if left.count * probes <= FEW_PROBES:
        step = probes
    while left.count and done < probes:
        before, step = left.count, min(step, probes - done)
        kernel.probe(&left, done, step, task.slots, passed)
        for j in range(1, step):
            for i in range(before):
                passed[i] &= passed[j * before + i]
        done += step
        if done < probes:
            left = keep_keys(&left, passed, task.sift)
        left.count = keep_values(places, passed, before, origins)
        places = origins
        if done < probes:
            # A probe stops about half of the absent keys, so those that failed tell how many are
            # left. Once probing them to the end wastes less than a round costs, do just that.
            strangers = (before - left.count) // ((1 << step) - 1) + 1
            if 4 * strangers * (probes - done - 1) <= round_cost * left.count + FEW_PROBES:
                step = probes - done
    memset(flags, 0, keys.count)
    for i in range(left.count):
        flags[origins[i]] = 1


cdef enum:
    FEW_PROBES = 128  # cost less than further rounds


cdef uint64_t COUNTING_UP[BX_CHUNK_KEYS]
for _index in range(<int>BX_CHUNK_KEYS):
    COUNTING_UP[_index] = _index


cdef bx_keys keep_keys(const bx_keys* keys, const uint8_t* flags, uint64_t* storage) noexcept nogil:
    cdef bx_keys kept = bx_keys(0, NULL, NULL, NULL, NULL)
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
    if section is None or <uint64_t>section.shape[0] < size:
        raise ValueError(f"this geometry needs a section of {size} bytes")
    return <uint8_t*>&section[0] if section.shape[0] else NO_BYTES
