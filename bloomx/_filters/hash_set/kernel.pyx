"""Plugs the table of hash_set.h into the driver."""

cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint64_t
from libc.stdlib cimport calloc, free

from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport Kernel, Op, Task
from bloomx._engine.probes cimport Probes
from bloomx._primitives cimport bx_load64, bx_store64


cdef extern from "_filters/hash_set/hash_set.h" nogil:
    ctypedef struct bx_hash_set:
        uint8_t* slots
        uint64_t buckets
        int tier
        uint16_t* hints

    size_t bx_set_run(bx_hash_set, const uint64_t*, size_t, uint8_t* flags, uint64_t* room)
    uint64_t bx_set_move(bx_hash_set source, bx_hash_set target, uint8_t* used, uint64_t* distances)
    uint64_t bx_set_count(bx_hash_set)
    void bx_set_hint_buckets(bx_hash_set, uint64_t start, uint64_t end)


cdef extern from * nogil:
    enum:
        __ATOMIC_ACQUIRE, __ATOMIC_RELEASE

    uint64_t __atomic_load_n(uint64_t* at, int order)
    uint64_t __atomic_exchange_n(uint64_t* at, uint64_t value, int order)
    void __atomic_store_n(uint64_t* at, uint64_t value, int order)


cdef enum:
    LEAST_SIFTED = 16  # keys; fewer gain nothing from hints


@cython.final
cdef class HashSetKernel(Kernel):
    """It takes up to ``limit`` hashes."""

    cdef bx_hash_set table
    cdef uint8_t* tally
    cdef uint64_t limit
    # Lookups make the hints, a bucket for each key, so opening and filling a table pay nothing.
    cdef uint16_t* hints  # NULL until then
    cdef uint64_t hinted  # buckets so far
    cdef uint64_t hinted_tally  # any other tally means that the table was written from outside
    cdef uint64_t is_hinting

    def __init__(self, Probes probes, slots, tally, uint64_t buckets, uint64_t limit):
        super().__init__(probes)
        self.table = bx_hash_set(self.hold(slots, 64 * buckets), buckets, kernels().tier, NULL)
        self.tally, self.limit, self.ignores_repeats = self.hold(tally, 8), limit, True

    def __dealloc__(self):
        free(self.hints)

    def is_sound(self):
        """Whether it has as many hashes as its tally says, each where a lookup finds it."""
        cdef uint64_t count
        with nogil:
            count = bx_set_count(self.table)
        return count == bx_load64(self.tally) <= self.limit

    def take_over(self, owner, spec, tuple sections):
        """Become the kernel of a locked filter with a smaller table, which this uses up.

        No Python code runs in between, so Ctrl-C cannot leave the filter with the spent table.
        """
        cdef HashSetKernel old = <HashSetKernel?>owner._kernel
        if old.table.buckets >= self.table.buckets or bx_load64(self.tally):
            raise ValueError("the new table must be larger, and empty")
        cdef uint8_t[::1] used = bytearray(self.table.buckets)
        cdef uint64_t distances = 0
        with nogil:
            bx_store64(self.tally, bx_set_move(old.table, self.table, &used[0], &distances))
        owner._spec, owner._sections, owner._kernel = spec, sections, self

    cdef bint has_hints(self, size_t work) noexcept nogil:
        """Whether they are complete. If not, one of the threads that ask makes some more."""
        if __atomic_load_n(&self.hinted, __ATOMIC_ACQUIRE) == self.table.buckets:
            return self.hinted_tally == bx_load64(self.tally)
        if __atomic_exchange_n(&self.is_hinting, 1, __ATOMIC_ACQUIRE):
            return False
        cdef bx_hash_set table = self.table
        cdef uint64_t end = min(self.hinted + work, table.buckets)
        if self.hints == NULL:
            self.hints = <uint16_t*>calloc(table.buckets, sizeof(uint16_t))
            self.hinted_tally = bx_load64(self.tally)
        if self.hints:
            table.hints = self.hints
            bx_set_hint_buckets(table, self.hinted, end)
            __atomic_store_n(&self.hinted, end, __ATOMIC_RELEASE)
        __atomic_store_n(&self.is_hinting, 0, __ATOMIC_RELEASE)
        return False

    cdef size_t apply(self, Task* task) noexcept nogil:
        cdef bx_hash_set table = self.table
        if task.op == Op.CONTAINS:
            if task.count >= LEAST_SIFTED and self.has_hints(task.count):
                table.hints = self.hints
            return bx_set_run(table, task.slots, task.count, task.flags, NULL)
        if task.op != Op.UPDATE and task.op != Op.ADD:
            return 0
        cdef uint64_t held = bx_load64(self.tally), before = self.limit - min(held, self.limit)
        cdef uint64_t room = before
        table.hints = self.hints
        cdef size_t done = bx_set_run(table, task.slots, task.count, task.flags, &room)
        bx_store64(self.tally, held + before - room)
        self.hinted_tally += before - room
        return done
