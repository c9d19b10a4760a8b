"""Plugs the table of hash_set.h into the driver."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport Kernel, Op, Task
from bloomx._engine.probes cimport Probes
from bloomx._primitives cimport bx_load64, bx_store64


cdef extern from "_filters/hash_set/hash_set.h" nogil:
    ctypedef struct bx_hash_set:
        uint8_t* slots
        uint64_t buckets
        int tier

    size_t bx_set_run(bx_hash_set, const uint64_t*, size_t, uint8_t* flags, uint64_t* room)
    uint64_t bx_set_move(bx_hash_set source, bx_hash_set target, uint8_t* used)
    uint64_t bx_set_count(bx_hash_set)


@cython.final
cdef class HashSetKernel(Kernel):
    """It takes up to ``limit`` hashes."""

    cdef bx_hash_set table
    cdef uint8_t* tally
    cdef uint64_t limit

    def __init__(self, Probes probes, slots, tally, uint64_t buckets, uint64_t limit):
        super().__init__(probes)
        self.table = bx_hash_set(self.hold(slots, 64 * buckets), buckets, kernels().tier)
        self.tally, self.limit, self.ignores_repeats = self.hold(tally, 8), limit, True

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
        with nogil:
            bx_store64(self.tally, bx_set_move(old.table, self.table, &used[0]))
        owner._spec, owner._sections, owner._kernel = spec, sections, self

    cdef size_t apply(self, Task* task) noexcept nogil:
        if task.op == Op.CONTAINS:
            return bx_set_run(self.table, task.slots, task.count, task.flags, NULL)
        if task.op != Op.UPDATE and task.op != Op.ADD:
            return 0
        cdef uint64_t held = bx_load64(self.tally), before = self.limit - min(held, self.limit)
        cdef uint64_t room = before
        cdef size_t done = bx_set_run(self.table, task.slots, task.count, task.flags, &room)
        bx_store64(self.tally, held + before - room)
        return done
